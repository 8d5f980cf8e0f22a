{{- if .Values.rbac.create }}
{{- $on := include "stepwarden.features" . | fromJson }}
{{- $name := include "stepwarden.globalName" . }}
{{- $agent := dict "root" . "account" (include "stepwarden.serviceAccount" .) }}

{{- $rules := include "stepwarden.agentRules" $on }}
{{- include "stepwarden.grant" (merge (dict "name" $name "namespaces" $on.namespaces "rules" $rules) $agent) }}

{{- range $power := list "ending" "raising" }}
{{- $scope := get $on $power }}
{{- if and $scope.anywhere (not $scope.everywhere) }}
{{- $rules = include (print "stepwarden." $power "Rules") $on }}
{{- include "stepwarden.grant" (merge (dict "name" (print $name "-" $power) "namespaces" $scope.namespaces "rules" $rules) $agent) }}
{{- end }}
{{- end }}

{{- $rules = include "stepwarden.rule" (dict "resource" "nodes" "verbs" "get") }}
{{- include "stepwarden.grant" (merge (dict "name" (print $name "-nodes") "rules" $rules) $agent) }}

{{- /* A Node's Events live in `default`. */}}
{{- if and $on.namespaces (not (has "default" $on.namespaces)) }}
{{- $rules = include "stepwarden.rule" (dict "resource" "events" "verbs" "create") }}
{{- include "stepwarden.grant" (merge (dict "name" (print $name "-node-events") "namespaces" (list "default") "rules" $rules) $agent) }}
{{- end }}
{{- end }}
