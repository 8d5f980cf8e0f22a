{{- define "stepwarden.taskResultPolicy" -}}
matchConstraints:
  resourceRules:
    - apiGroups: [argoproj.io]
      apiVersions: ["*"]
      operations: [CREATE, UPDATE]
      resources: [workflowtaskresults]
variables:
  # A Workflow's own name may end in -stepwarden, so the name alone does not make a result ours.
  - name: ours
    expression: >-
      oldObject == null ||
      oldObject.metadata.name.endsWith('-stepwarden') && oldObject.metadata.?labels[?'stepwarden/workflow'].hasValue()
  - name: owners
    expression: object.metadata.?ownerReferences.orValue([])
  {{- include "stepwarden.changes" (dict "fields" "" "metadata" ".metadata" "annotations" ".metadata.?annotations.orValue({})") | trim | nindent 2 }}
validations:
  {{- include "stepwarden.notExcluded" (dict "root" .) | nindent 2 }}
  - message: stepwarden's own task result must be named <node id>-stepwarden, and be owned by one Workflow
    reason: Forbidden
    expression: >-
      !variables.ours || object.metadata.name.endsWith('-stepwarden') && variables.owners.size() == 1 &&
      variables.owners.all(o, o.kind == 'Workflow' && o.apiVersion.startsWith('argoproj.io/'))
  - message: stepwarden's own task result may hold only a message, its label and its annotations
    reason: Forbidden
    expression: >-
      !variables.ours ||
      dyn(object).all(k, k in ['apiVersion', 'kind', 'metadata', 'message']) &&
      (oldObject == null ? !has(object.metadata.finalizers) : !('finalizers' in variables.metadata)) &&
      object.metadata.?labels.orValue({}).map(k, k) == ['stepwarden/workflow'] &&
      object.metadata.?annotations.orValue({}).all(k, k.startsWith('stepwarden/pod-') || k.startsWith('stepwarden/evicted-'))
  - message: stepwarden may change only the progress and its wake annotation in an executor's task result
    reason: Forbidden
    expression: >-
      variables.ours ||
      variables.fields.all(k, k in ['metadata', 'progress']) &&
      variables.metadata.all(k, k in ['annotations', 'generation', 'managedFields']) &&
      variables.annotations.all(k, k == 'stepwarden/wake')
  # Any other form can crash Argo's controller.
  - message: stepwarden may write progress only as N/M
    reason: Forbidden
    expression: variables.ours || !('progress' in variables.fields) || dyn(object).?progress.orValue('').matches('^[0-9]+/[0-9]+$')
{{- end -}}

{{- if (include "stepwarden.features" . | fromJson).policies }}
{{- include "stepwarden.policy" (dict
  "root" .
  "account" (include "stepwarden.serviceAccount" .)
  "name" (print (include "stepwarden.globalName" .) "-task-results")
  "spec" (include "stepwarden.taskResultPolicy" .)
) }}
{{- end }}
