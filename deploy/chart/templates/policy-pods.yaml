{{- define "stepwarden.podPolicy" -}}
matchConstraints:
  resourceRules:
    - apiGroups: [""]
      apiVersions: [v1]
      operations: [UPDATE]
      resources: [pods, pods/status]
variables:
  - name: node
    expression: {{ include "stepwarden.cel.node" . }}
  - name: watched
    expression: >-
      {{- include "stepwarden.cel.watched" (dict "root" .root "pod" "oldObject") | nindent 6 }}
  {{- include "stepwarden.changes" (dict "metadata" ".metadata" "annotations" ".metadata.?annotations.orValue({})" "spec" ".spec" "status" ".status") | trim | nindent 2 }}
validations:
  {{- include "stepwarden.notExcluded" (dict "root" .root) | nindent 2 }}
  - message: stepwarden may change only pods on the node that its token is bound to
    reason: Forbidden
    expression: variables.node != '' && oldObject.spec.?nodeName.orValue('') == variables.node
  - message: stepwarden may change no metadata but its annotations and its finalizer
    reason: Forbidden
    expression: >-
      variables.metadata.all(k, k in ['annotations', 'finalizers', 'generation', 'managedFields']) &&
      variables.annotations.all(k, k in ['stepwarden/finding', 'stepwarden/progress', 'stepwarden/usage', 'stepwarden/wake', 'workflows.argoproj.io/progress']{{ if .ends }} ||
        k == 'stepwarden/cause-' + oldObject.metadata.uid && variables.watched && object.spec.?activeDeadlineSeconds.orValue(0) == 1{{ end }}) &&
      object.metadata.?finalizers.orValue([]).filter(f, f != 'stepwarden/hold') ==
        oldObject.metadata.?finalizers.orValue([]).filter(f, f != 'stepwarden/hold')
  # The policy on resizes takes a container's declared memory from these.
  - message: stepwarden may not change its record of a raise
    reason: Forbidden
    expression: >-
      [[dyn(object), dyn(oldObject)].map(p, p.metadata.?managedFields.orValue([]).map(f, string(f.?manager.orValue('')))
        .filter(m, m.startsWith('stepwarden/')))].all(m, m[0] == m[1])
  # Any other form can crash Argo's controller.
  - message: stepwarden may write progress only as N/M
    reason: Forbidden
    expression: >-
      !('workflows.argoproj.io/progress' in variables.annotations) ||
      object.metadata.?annotations[?'workflows.argoproj.io/progress'].orValue('0/1').matches('^[0-9]+/[0-9]+$')
  - message: {{ ternary "stepwarden may hold only pods that it watches" "stepwarden may hold no pod, since the hold is off" .hold }}
    reason: Forbidden
    expression: >-
      !('stepwarden/hold' in object.metadata.?finalizers.orValue([])) ||
      'stepwarden/hold' in oldObject.metadata.?finalizers.orValue([]){{ if .hold }} || variables.watched{{ end }}
  {{- if .ends }}
  {{- include "stepwarden.inScope" (dict "root" .root "power" "ending" "verb" "end pods" "unless" "variables.spec.size() == 0 && variables.status.size() == 0") | nindent 2 }}
  - message: stepwarden may change nothing in a pod's spec but the deadline, to 1
    reason: Forbidden
    expression: variables.spec.all(k, k == 'activeDeadlineSeconds' && object.spec.activeDeadlineSeconds == 1)
  - message: stepwarden may change nothing in a pod's status but the message
    reason: Forbidden
    expression: variables.status.all(k, k == 'message')
  - message: stepwarden may end only pods that it watches and that are not kept
    reason: Forbidden
    expression: >-
      (variables.status.size() == 0 || variables.watched) &&
      (variables.spec.size() == 0 || variables.watched && !({{ include "stepwarden.cel.kept" "oldObject" }}))
  {{- else }}
  - message: stepwarden only reports, so it may change no pod's spec or status
    reason: Forbidden
    expression: variables.spec.size() == 0 && variables.status.size() == 0
  {{- end }}
{{- end -}}

{{- $on := include "stepwarden.features" . | fromJson }}
{{- if $on.policies }}
{{- include "stepwarden.policy" (dict
  "root" .
  "account" (include "stepwarden.serviceAccount" .)
  "name" (print (include "stepwarden.globalName" .) "-pods")
  "spec" (include "stepwarden.podPolicy" (merge (dict "root" .) $on))
) }}
{{- end }}
