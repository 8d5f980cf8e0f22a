{{- define "stepwarden.monitoringMetadata" -}}
namespace: {{ .root.Release.Namespace | quote }}
labels:
  {{- toYaml (merge (dict) (.labels | default dict) (include "stepwarden.labels" .root | fromYaml)) | nindent 2 }}
{{- end -}}

{{- if .Values.podMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "stepwarden.fullname" . }}
  {{- include "stepwarden.monitoringMetadata" (dict "root" . "labels" .Values.podMonitor.labels) | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "stepwarden.selector" . | nindent 6 }}
      app.kubernetes.io/component: agent
  podMetricsEndpoints:
    - port: http
      path: /metrics
      interval: {{ .Values.podMonitor.interval }}
      # The alerts and the dashboard rely on these two labels.
      relabelings:
        - action: replace
          sourceLabels: [__meta_kubernetes_pod_node_name]
          targetLabel: node
        - action: replace
          replacement: stepwarden
          targetLabel: job
{{- if (include "stepwarden.features" . | fromJson).history }}
---
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: {{ include "stepwarden.recorder" . }}
  {{- include "stepwarden.monitoringMetadata" (dict "root" . "labels" .Values.podMonitor.labels) | nindent 2 }}
spec:
  selector:
    matchLabels:
      {{- include "stepwarden.selector" . | nindent 6 }}
      app.kubernetes.io/component: recorder
  podMetricsEndpoints:
    - port: http
      path: /metrics
      interval: {{ .Values.podMonitor.interval }}
      relabelings:
        - action: replace
          replacement: stepwarden-recorder
          targetLabel: job
{{- end }}
{{- end }}
{{- if .Values.prometheusRule.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ include "stepwarden.fullname" . }}
  {{- include "stepwarden.monitoringMetadata" (dict "root" . "labels" .Values.prometheusRule.labels) | nindent 2 }}
spec:
  {{- $alerts := .Files.Get "files/alerts.yaml" }}
  {{- /* An install that may not patch pods goes without annotations on purpose. */}}
  {{- if not (include "stepwarden.features" . | fromJson).patchPods }}
  {{- $alerts = replace `part!~"api"` `part!~"api|annotation"` $alerts }}
  {{- end }}
  {{- $alerts | trim | nindent 2 }}
{{- end }}
{{- if .Values.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ include "stepwarden.fullname" . }}-dashboard
  {{- include "stepwarden.monitoringMetadata" (dict "root" . "labels" .Values.dashboard.labels) | nindent 2 }}
  {{- with .Values.dashboard.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
data:
  stepwarden.json: {{ .Files.Get "files/dashboard.json" | fromJson | toJson | quote }}
{{- end }}
