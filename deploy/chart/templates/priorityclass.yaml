{{- if and .Values.priorityClass.create (not .Values.priorityClassName) }}
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: {{ include "stepwarden.globalName" . }}
  labels:
    {{- include "stepwarden.labels" . | nindent 4 }}
value: {{ .Values.priorityClass.value | int }}
preemptionPolicy: Never
description: Keeps stepwarden on a node under pressure, and never displaces a workload for it.
{{- end }}
