{{- $on := include "stepwarden.features" . | fromJson }}
{{- if $on.hold }}
{{- $sweeper := dict "root" . "suffix" "-sweeper" "namespaces" $on.namespaces "args" list }}
{{- with .Values.config.hold.for }}{{ $_ := set $sweeper "args" (list (print "--after=" .)) }}{{ end }}
{{- include "stepwarden.sweeperAccount" $sweeper }}
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: {{ include "stepwarden.fullname" . }}-sweeper
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "stepwarden.labels" . | nindent 4 }}
    app.kubernetes.io/component: sweeper
spec:
  schedule: {{ .Values.sweeper.schedule | quote }}
  # A run that is stuck on a lost node must not keep the next from starting.
  concurrencyPolicy: Replace
  successfulJobsHistoryLimit: 1
  failedJobsHistoryLimit: 1
  jobTemplate:
    spec:
      {{- include "stepwarden.sweeperJob" $sweeper | nindent 6 }}
{{- end }}
