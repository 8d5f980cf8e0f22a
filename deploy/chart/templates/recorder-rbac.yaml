{{- define "stepwarden.leaseRules" -}}
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [{{ include "stepwarden.recorder" . }}, {{ include "stepwarden.recorder" . }}-logs]
  verbs: [get, patch]
- apiGroups: [""]
  resources: [secrets]
  resourceNames: [{{ include "stepwarden.recorder" . }}]
  verbs: [get, patch]
{{- with include "stepwarden.routes" . | fromJsonArray }}
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [{{ include "stepwarden.recorder" $ }}-notify]
  verbs: [get, patch]
{{- $secrets := list }}
{{- range . }}{{ $secrets = append $secrets (.slack | default .webhook).secret }}{{ end }}
{{- /* With no names, the rule would allow every Secret. */}}
{{- with compact $secrets }}
- apiGroups: [""]
  resources: [secrets]
  resourceNames: {{ uniq . | toJson }}
  verbs: [get]
{{- end }}
{{- end }}
{{- end -}}

{{- define "stepwarden.doctorRules" -}}
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [{{ include "stepwarden.recorder" . }}]
  verbs: [get]
{{- end -}}

{{- $on := include "stepwarden.features" . | fromJson }}
{{- if and $on.history .Values.rbac.create }}
{{- $name := print (include "stepwarden.globalName" .) "-recorder" }}
{{- $recorder := dict "root" . "account" (include "stepwarden.recorder" .) }}
{{- $rules := include "stepwarden.recorderRules" . }}
{{- include "stepwarden.grant" (merge (dict "name" $name "namespaces" $on.namespaces "rules" $rules) $recorder) }}
{{- $rules = include "stepwarden.leaseRules" . }}
{{- include "stepwarden.grant" (merge (dict "name" (print $name "-lease") "namespaces" (list .Release.Namespace) "rules" $rules) $recorder) }}
{{- $agent := dict "root" . "account" (include "stepwarden.serviceAccount" .) "rules" (include "stepwarden.doctorRules" .) }}
{{- include "stepwarden.grant" (merge (dict "name" (print (include "stepwarden.globalName" .) "-doctor") "namespaces" (list .Release.Namespace)) $agent) }}
---
# `edit` and `admin` include `view`. None of them may write a record.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "stepwarden.globalName" . }}-view-records
  labels:
    {{- include "stepwarden.labels" . | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups: [history.stepwarden]
    resources: [runrecords, templaterecords]
    verbs: [get, list, watch]
{{- end }}
