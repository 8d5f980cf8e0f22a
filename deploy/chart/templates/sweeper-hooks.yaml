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
  {{- if and .logs .keepLogsIn }}{{ $args = append $args (printf "--keep-logs-in=%s" (join "," .keepLogsIn)) }}{{ end }}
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
{{- $releases := and ($before.hold | default dict).enabled (not (and $on.hold (eq (toJson $namespaces) (toJson $on.namespaces)))) }}
{{- /* The recorder cannot prune logs where it has lost its rights. Records stay, as after an uninstall. */}}
{{- $version := dig "metadata" "labels" "app.kubernetes.io/version" "0.0.0" $installed }}
{{- $hadHistory := and (semverCompare ">=0.3.0-0" $version) (ne (toString ($before.history | default dict).enabled) "false") }}
{{- $left := $namespaces }}
{{- range $on.namespaces }}{{ $left = without $left . }}{{ end }}
{{- $isNarrower := and $on.namespaces (or $left (not $namespaces)) }}
{{- $logs := and .Values.rbac.create $hadHistory (or $isNarrower (not $on.history)) }}
{{- if or $releases $logs }}
{{- $what := dict "namespaces" $namespaces "logs" $logs "onlyLogs" (not $releases) "keepLogsIn" (ternary $on.namespaces list $on.history) }}
{{- include "stepwarden.sweeperHook" (merge (dict "root" . "hook" "post-upgrade" "suffix" "-upgrade") $what) }}
{{- end }}
{{- end }}
{{- end }}
