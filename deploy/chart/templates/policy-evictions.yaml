{{- /*
Admission sees the Eviction and not its pod, so the second policy takes every pod of the namespace as a parameter.
The API server gathers parameters before it asks who is calling. A label on the Eviction, which the first policy
demands of the agent, keeps that work and its failures away from everyone else's evictions.
*/}}
{{- define "stepwarden.evictionFormPolicy" -}}
matchConstraints:
  resourceRules:
    - apiGroups: [""]
      apiVersions: [v1]
      operations: [CREATE]
      resources: [pods/eviction]
validations:
  {{- include "stepwarden.notExcluded" (dict "root" .) | nindent 2 }}
  {{- include "stepwarden.inScope" (dict "root" . "power" "ending" "verb" "end pods") | nindent 2 }}
  - message: stepwarden must label its evictions stepwarden/eviction=true
    reason: Forbidden
    expression: dyn(object).metadata.?labels[?'stepwarden/eviction'].orValue('') == 'true'
  - message: stepwarden may set no grace period but 0
    reason: Forbidden
    expression: dyn(object).?deleteOptions.?gracePeriodSeconds.orValue(0) == 0
{{- end -}}

{{- define "stepwarden.evictionTargetPolicy" -}}
paramKind:
  apiVersion: v1
  kind: Pod
matchConstraints:
  objectSelector:
    matchLabels:
      stepwarden/eviction: "true"
  resourceRules:
    - apiGroups: [""]
      apiVersions: [v1]
      operations: [CREATE]
      resources: [pods/eviction]
variables:
  - name: node
    expression: {{ include "stepwarden.cel.node" . }}
validations:
  - message: stepwarden may evict only pods on the node that its token is bound to
    reason: Forbidden
    expression: >-
      variables.node != '' &&
      (params.metadata.name != request.name || params.spec.?nodeName.orValue('') == variables.node)
  - message: stepwarden may end only pods that it watches and that are not kept
    reason: Forbidden
    expression: >-
      params.metadata.name != request.name || !({{ include "stepwarden.cel.kept" "params" }}) &&
      {{- include "stepwarden.cel.watched" (dict "root" . "pod" "params" "act" "evict") | nindent 6 }}
  - message: stepwarden may skip the grace period only of a Workflow's Pending pod in which nothing runs
    reason: Forbidden
    expression: >-
      params.metadata.name != request.name || !dyn(object).?deleteOptions.?gracePeriodSeconds.hasValue() ||
      params.metadata.?ownerReferences.orValue([]).exists(o, o.kind == 'Workflow') &&
      params.status.phase == 'Pending' &&
      !params.status.?initContainerStatuses.orValue([]).exists(c, has(c.state.running)) &&
      !params.status.?containerStatuses.orValue([]).exists(c, has(c.state.running))
{{- end -}}

{{- $on := include "stepwarden.features" . | fromJson }}
{{- if and $on.policies $on.ends }}
{{- $name := include "stepwarden.globalName" . }}
{{- $account := include "stepwarden.serviceAccount" . }}
{{- include "stepwarden.policy" (dict
  "root" .
  "account" $account
  "name" (print $name "-eviction-form")
  "spec" (include "stepwarden.evictionFormPolicy" .)
) }}
{{- include "stepwarden.policy" (dict
  "root" .
  "account" $account
  "name" (print $name "-eviction-target")
  "spec" (include "stepwarden.evictionTargetPolicy" .)
  "binding" (dict "paramRef" (dict "selector" dict "parameterNotFoundAction" "Allow"))
) }}
{{- end }}
