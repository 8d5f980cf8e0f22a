{{- define "stepwarden.runRecordColumns" -}}
- { name: Template, type: string, jsonPath: .spec.template }
- { name: Verdict, type: string, jsonPath: .spec.verdict }
- { name: Cause, type: string, jsonPath: .spec.reason }
- { name: Step, type: string, jsonPath: .spec.step }
- { name: Seconds, type: integer, jsonPath: .spec.seconds }
- { name: Finished, type: date, jsonPath: .spec.finishedAt }
- { name: Kind, type: string, jsonPath: .spec.kind, priority: 1 }
- { name: Run, type: string, jsonPath: .spec.name, priority: 1 }
- { name: Summary, type: string, jsonPath: .spec.summary, priority: 1 }
{{- end -}}

{{- if (include "stepwarden.features" . | fromJson).history }}
{{- $description := "One finished run, as stepwarden's recorder saw it. Read it with `stepwarden explain`." }}
{{- $columns := include "stepwarden.runRecordColumns" . }}
{{- include "stepwarden.crd" (dict "root" . "kind" "RunRecord" "description" $description "columns" $columns "keep" true) }}
{{- end }}
