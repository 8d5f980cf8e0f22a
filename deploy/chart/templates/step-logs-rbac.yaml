{{- define "stepwarden.logRoomRules" -}}
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [{{ include "stepwarden.recorder" . }}-logs]
  verbs: [get, patch]
{{- end -}}

{{- $on := include "stepwarden.features" . | fromJson }}
{{- if and $on.history .Values.rbac.create }}
{{- $name := include "stepwarden.globalName" . }}
{{- if $on.keepsLogs }}
{{- $agent := dict "root" . "account" (include "stepwarden.serviceAccount" .) "rules" (include "stepwarden.logRoomRules" .) }}
{{- include "stepwarden.grant" (merge (dict "name" (print $name "-log-room") "namespaces" (list .Release.Namespace)) $agent) }}
{{- end }}
{{- /* `view` may read pods' logs, and `edit` may delete pods. */}}
{{- range $role, $verbs := dict "view" "get, list, watch" "edit" "delete, deletecollection" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}-{{ $role }}-logs
  labels:
    {{- include "stepwarden.labels" $ | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-{{ $role }}: "true"
rules:
  - apiGroups: [history.stepwarden]
    resources: [steplogs]
    verbs: [{{ $verbs }}]
{{- end }}
{{- end }}
