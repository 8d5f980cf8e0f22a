{{- define "stepwarden.stepLogColumns" -}}
- { name: Pod, type: string, jsonPath: .spec.pod }
- { name: Container, type: string, jsonPath: .spec.container }
- { name: Ending, type: string, jsonPath: .spec.ending }
- { name: Exit, type: integer, jsonPath: .spec.exitCode }
- { name: Kept, type: date, jsonPath: .spec.keptAt }
- { name: Node, type: string, jsonPath: .spec.node, priority: 1 }
{{- end -}}

{{- /* The recorder counts each StepLog as 14 KiB. `maxLength` counts characters, so the patterns admit only ASCII. */}}
{{- define "stepwarden.stepLogSpec" -}}
type: object
required: [version, node, pod, podUid, container, restarts, ending, keptAt, log]
properties:
  version: { type: integer, format: int32 }
  {{- range $field, $length := dict "node" 253 "pod" 253 "podUid" 64 "container" 63 "ending" 32 "keptAt" 32 }}
  {{ $field }}: { type: string, maxLength: {{ $length }}, pattern: "^[-A-Za-z0-9.:]+$" }
  {{- end }}
  restarts: { type: integer, format: int32 }
  exitCode: { type: integer, format: int32 }
  errorLines: { type: integer, format: int32 }
  endLost: { type: boolean }
  log: { type: string, maxLength: 11000, pattern: "^[A-Za-z0-9+/=]*$" }
{{- end -}}

{{- $on := include "stepwarden.features" . | fromJson }}
{{- if $on.history }}
{{- /* Deleting the CRD deletes every release's logs. It goes only if no hook deletes ours, and no namespace is left for another release. */}}
{{- $keep := or (and .Values.sweeper.hooks .Values.rbac.create) $on.namespaces $on.excludeNamespaces }}
{{- $description := "The end of the output of a container that did not succeed. Read it with `stepwarden logs`." }}
{{- $columns := include "stepwarden.stepLogColumns" . }}
{{- $spec := include "stepwarden.stepLogSpec" . }}
{{- include "stepwarden.crd" (dict "root" . "kind" "StepLog" "description" $description "columns" $columns "spec" $spec "keep" $keep) }}
{{- end }}
