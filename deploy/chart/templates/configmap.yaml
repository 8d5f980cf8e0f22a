apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "stepwarden.fullname" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "stepwarden.labels" . | nindent 4 }}
data:
  config.json: {{ include "stepwarden.config" . | quote }}
