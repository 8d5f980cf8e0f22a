{{- /*
The hooks run once the agents have lost the right to hold, so nothing is held again behind them. Their rights are
cluster-wide, for as long as they run: a Role could not be made in a namespace that has been deleted since.
*/}}
{{- define "stepwarden.sweeperHook" -}}
{{- $hook := dict "helm.sh/hook" .hook "helm.sh/hook-delete-policy" "before-hook-creation,hook-succeeded" }}
{{- include "stepwarden.sweeperAccount" (dict "root" .root "suffix" .suffix "annotations" $hook "logs" .logs "onlyLogs" .onlyLogs) }}
---
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ include "stepwarden.fullname" .root }}{{ .suffix }}
  namespace: {{ .root.Release.Namespace | quote }}
  labels:
    {{- include "stepwarden.labels" .root | nindent 4 }}
    app.kubernetes.io/component: sweeper
  annotations:
    {{- toYaml $hook | nindent 4 }}
    helm.sh/hook-weight: "1"
spec:
  {{- $args := ternary list (list "--all") (.onlyLogs | default false) }}
  {{- if .logs }}{{ $args = append $args (printf "--logs=%s/%s" .root.Release.Namespace (include "stepwarden.recorder" .root)) }}{{ end }}
  {{- include "stepwarden.sweeperJob" (set . "args" $args) | nindent 2 }}
{{- end -}}

{{- if .Values.sweeper.hooks }}
{{- $on := include "stepwarden.features" . | fromJson }}
{{- /* With the hold off this is a precaution, which must neither fail for want of rights nor bring the right to end pods. */}}
{{- $releases := or $on.hold (and .Values.rbac.create $on.patchPods) }}
{{- $logs := and .Values.rbac.create $on.history }}
{{- if or $releases $logs }}
{{- include "stepwarden.sweeperHook" (dict "root" . "hook" "post-delete" "suffix" "-uninstall" "namespaces" $on.namespaces "logs" $logs "onlyLogs" (not $releases)) }}
{{- end }}

{{- if .Release.IsUpgrade }}
{{- $installed := lookup "v1" "ConfigMap" .Release.Namespace (include "stepwarden.fullname" .) }}
{{- $before := dig "data" "config.json" "{}" $installed | fromJson }}
{{- $namespaces := $before.namespaces | default list | uniq | sortAlpha }}
{{- if and ($before.hold | default dict).enabled (not (and $on.hold (eq (toJson $namespaces) (toJson $on.namespaces)))) }}
{{- include "stepwarden.sweeperHook" (dict "root" . "hook" "post-upgrade" "suffix" "-upgrade" "namespaces" $namespaces) }}
{{- end }}
{{- end }}
{{- end }}
