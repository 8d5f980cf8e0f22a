{{- if .Values.rbac.create }}
{{- $on := include "stepwarden.features" . | fromJson }}
{{- $name := include "stepwarden.globalName" . }}
{{- $agent := dict "root" . "account" (include "stepwarden.serviceAccount" .) }}

{{- $rules := include "stepwarden.agentRules" $on }}
{{- include "stepwarden.grant" (merge (dict "name" $name "namespaces" $on.namespaces "rules" $rules) $agent) }}

{{- $rules = include "stepwarden.rule" (dict "resource" "nodes" "verbs" "get") }}
{{- include "stepwarden.grant" (merge (dict "name" (print $name "-nodes") "rules" $rules) $agent) }}

{{- /* A Node's Events live in `default`. */}}
{{- if and $on.namespaces (not (has "default" $on.namespaces)) }}
{{- $rules = include "stepwarden.rule" (dict "resource" "events" "verbs" "create") }}
{{- include "stepwarden.grant" (merge (dict "name" (print $name "-node-events") "namespaces" (list "default") "rules" $rules) $agent) }}
{{- end }}
{{- end }}
