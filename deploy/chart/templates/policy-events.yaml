{{- /* Agents know the kubelet's Events by their reason, and end pods on that evidence, so no token may forge one. */}}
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
  {{- include "stepwarden.notExcluded" (dict "root" . "unless" "dyn(object).?involvedObject.?kind.orValue('') == 'Node'") | nindent 2 }}
  - message: stepwarden's Events must name stepwarden and its own node as their source
    reason: Forbidden
    expression: >-
      variables.node != '' && dyn(object).?source.?host.orValue('') == variables.node &&
      dyn(object).?source.?component.orValue('') == 'stepwarden' &&
      dyn(object).?reportingComponent.orValue('') in ['', 'stepwarden']
  - message: stepwarden's Events must give one of its findings as their reason, or StepUsage
    reason: Forbidden
    expression: >-
      dyn(object).?reason.orValue('') in
      ['StepUsage', '{{ .Files.Get "files/default-actions.json" | fromJson | keys | sortAlpha | join "', '" }}']
{{- end -}}

{{- if (include "stepwarden.features" . | fromJson).policies }}
{{- include "stepwarden.policy" (dict
  "root" .
  "account" (include "stepwarden.serviceAccount" .)
  "name" (print (include "stepwarden.globalName" .) "-events")
  "spec" (include "stepwarden.eventPolicy" .)
) }}
{{- end }}
