{{/* The agent's configuration, as compact JSON: the agent then needs no YAML parser in memory. */}}
{{- define "stepwarden.config" -}}
{{- $config := deepCopy (.Values.config | default dict) -}}
{{- $rules := $config.rules | default dict -}}
{{- range $reason, $default := .Files.Get "files/default-actions.json" | fromJson -}}
  {{- $rule := get $rules $reason | default dict -}}
  {{- /* Helm reads a bare `off` as false. */ -}}
  {{- if eq (toString $rule.action) "false" }}{{ $_ := set $rule "action" "off" }}{{ end -}}
  {{- /* `after` goes too: it was meant to delay the ending, and would now delay the report. */ -}}
  {{- if and $.Values.reportOnly (has ($rule.action | default $default) (list "end" "raise")) -}}
    {{- $_ := set $rules $reason (dict "action" "report") -}}
  {{- end -}}
{{- end -}}
{{- if $rules }}{{ $_ := set $config "rules" $rules }}{{ end -}}
{{- toJson $config -}}
{{- end -}}

{{/* What is switched on, as JSON. Rights and policies follow from this alone. */}}
{{- define "stepwarden.features" -}}
{{- $config := include "stepwarden.config" . | fromJson -}}
{{- $ends := false -}}
{{- $raises := false -}}
{{- range $reason, $default := .Files.Get "files/default-actions.json" | fromJson -}}
  {{- $rule := get ($config.rules | default dict) $reason | default dict -}}
  {{- if eq ($rule.action | default $default) "end" }}{{ $ends = true }}{{ end -}}
  {{- if eq ($rule.action | default $default) "raise" }}{{ $raises = true }}{{ end -}}
{{- end -}}
{{- $hold := ($config.hold | default dict).enabled | default false -}}
{{- $policies := and .Values.admissionPolicies.enabled (semverCompare ">=1.30.0-0" .Capabilities.KubeVersion.Version) -}}
{{- $patchPods := or $ends $policies .Values.rbac.unguardedPodPatch -}}
{{- if and $hold (not $patchPods) -}}
  {{- fail "config.hold needs the right to patch pods, which without admission policies lets this report-only install end them. Set rbac.unguardedPodPatch=true to accept that, or switch the hold off." -}}
{{- end -}}
{{- toJson (dict
  "ends" $ends
  "raises" $raises
  "hold" $hold
  "policies" $policies
  "patchPods" $patchPods
  "readWorkflows" ($config.readWorkflows | default false)
  "kernelLog" ($config.kernelLog | default false)
  "namespaces" ($config.namespaces | default list | uniq | sortAlpha)
) -}}
{{- end -}}
