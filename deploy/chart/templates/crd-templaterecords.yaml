{{- define "stepwarden.templateRecordColumns" -}}
- { name: Template, type: string, jsonPath: .spec.template }
- { name: Runs, type: integer, jsonPath: .spec.runs }
- { name: Failed, type: integer, jsonPath: .spec.failed }
- { name: Last run, type: date, jsonPath: .spec.lastRunAt }
- { name: Last failure, type: date, jsonPath: .spec.lastFailedAt }
{{- end -}}

{{- if (include "stepwarden.features" . | fromJson).history }}
{{- $description := "The totals of one template's runs. Read them with `stepwarden usage`." }}
{{- $columns := include "stepwarden.templateRecordColumns" . }}
{{- include "stepwarden.crd" (dict "root" . "kind" "TemplateRecord" "description" $description "columns" $columns "keep" true) }}
{{- end }}
