{{- /* Agents take the kubelet's Events as evidence, so one node's token must not be able to forge them for another. */}}
{{- define "stepwarden.eventPolicy" -}}
matchConstraints:
  resourceRules:
    - apiGroups: [""]
      apiVersions: [v1]
      operations: [CREATE]
      resources: [events]
variables:
  - name: node
    expression: {{ include "stepwarden.cel.node" . }}
validations:
  - message: stepwarden's Events must name stepwarden and its own node as their source
    reason: Forbidden
    expression: >-
      variables.node != '' && dyn(object).?source.?host.orValue('') == variables.node &&
      dyn(object).?source.?component.orValue('') == 'stepwarden' &&
      dyn(object).?reportingComponent.orValue('') in ['', 'stepwarden']
{{- end -}}

{{- if (include "stepwarden.features" . | fromJson).policies }}
{{- include "stepwarden.policy" (dict
  "root" .
  "account" (include "stepwarden.serviceAccount" .)
  "name" (print (include "stepwarden.globalName" .) "-events")
  "spec" (include "stepwarden.eventPolicy" .)
) }}
{{- end }}
