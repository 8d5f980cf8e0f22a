{{/* The agent's checks of `config.engines` that a schema cannot express. */}}
{{- define "stepwarden.checkEngines" -}}
{{- $shipped := .Files.Get "files/engines.json" | fromJson -}}
{{- $reserved := (.Files.Get "files/watched-pods.json" | fromJson).reservedNames -}}
{{- $seen := list -}}
{{- range (.Values.config | default dict).engines -}}
  {{- $own := ternary (dict "name" .) . (kindIs "string" .) -}}
  {{- if has $own.name $reserved }}{{ fail (printf "config.engines: %q is the name of a built-in engine or kind" $own.name) }}{{ end -}}
  {{- if has $own.name $seen }}{{ fail (printf "config.engines: %q is listed twice" $own.name) }}{{ end -}}
  {{- if not (or (hasKey $shipped $own.name) (and $own.match $own.run)) -}}
    {{- fail (printf "config.engines: %q needs the keys match and run, since it is none of %s" $own.name (keys $shipped | sortAlpha | join ", ")) -}}
  {{- end -}}
  {{- $seen = append $seen $own.name -}}
{{- end -}}
{{- end -}}

{{/* The agent's configuration, as compact JSON: the agent then needs no YAML parser in memory. */}}
{{- define "stepwarden.config" -}}
{{- include "stepwarden.checkEngines" . -}}
{{- $config := omit (deepCopy (.Values.config | default dict)) "notify" -}}
{{- $top := $config.rules | default dict -}}
{{- $sets := list $top -}}
{{- range $config.policies }}{{ $sets = append $sets (.rules | default dict) }}{{ end -}}
{{- range $reason, $default := .Files.Get "files/default-actions.json" | fromJson -}}
  {{- /* Helm reads a bare `off` as false. */ -}}
  {{- range $sets -}}
    {{- $rule := get . $reason | default dict -}}
    {{- if eq (toString $rule.action) "false" }}{{ $_ := set $rule "action" "off" }}{{ end -}}
  {{- end -}}
  {{- $inherited := (get $top $reason | default dict).action | default $default -}}
  {{- range $index, $rules := $sets -}}
    {{- $rule := get $rules $reason | default dict -}}
    {{- /* `after` goes too: it was meant to delay the ending, and would now delay the report. */ -}}
    {{- if and $.Values.reportOnly (or $rule (eq $index 0)) (not (has ($rule.action | default $inherited) (list "off" "report"))) -}}
      {{- $_ := set $rules $reason (dict "action" "report") -}}
    {{- end -}}
  {{- end -}}
{{- end -}}
{{- if $top }}{{ $_ := set $config "rules" $top }}{{ end -}}
{{- if eq (toString .Values.mountKubeletDir) "false" }}{{ $_ := set $config "readKubeletDir" false }}{{ end -}}
{{- $mountPodLogs := ternary .Values.mountPodLogs .Values.mountKubeletDir (kindIs "bool" .Values.mountPodLogs) -}}
{{- if eq (toString $mountPodLogs) "false" }}{{ $_ := set $config "readPodLogs" false }}{{ end -}}
{{- toJson $config -}}
{{- end -}}

{{/* What is switched on, as JSON. Rights and policies follow from this alone. */}}
{{- define "stepwarden.features" -}}
{{- $config := include "stepwarden.config" . | fromJson -}}
{{- $ending := include "stepwarden.scope" (dict "root" . "config" $config "actions" (list "end" "fail")) | fromJson -}}
{{- $raising := include "stepwarden.scope" (dict "root" . "config" $config "actions" (list "raise")) | fromJson -}}
{{- $hold := ($config.hold | default dict).enabled | default false -}}
{{- $policies := and .Values.admissionPolicies.enabled (semverCompare ">=1.30.0-0" .Capabilities.KubeVersion.Version) -}}
{{- $patchPods := or $ending.everywhere $policies .Values.rbac.unguardedPodPatch -}}
{{- if and $hold (not $patchPods) -}}
  {{- fail "config.hold needs the right to patch pods, which without admission policies lets this install end them where it should only report. Set rbac.unguardedPodPatch=true to accept that, or switch the hold off." -}}
{{- end -}}
{{- $kubeletDir := ne (toString $config.readKubeletDir) "false" -}}
{{- if and $config.kernelLog (not $kubeletDir) -}}
  {{- fail "config.kernelLog makes the agent privileged, and so able to read every volume, which mountKubeletDir=false is meant to prevent. Choose one of them." -}}
{{- end -}}
{{- $history := ne (toString ($config.history | default dict).enabled) "false" -}}
{{- $podLogs := ne (toString $config.readPodLogs) "false" -}}
{{- range append ($config.policies | default list) $config -}}
  {{- if and $history (.history | default dict).logs (not $podLogs) -}}
    {{- fail "history.logs needs the node's log files. Set mountPodLogs=true, or switch it off." -}}
  {{- end -}}
{{- end -}}
{{- toJson (dict
  "ends" $ending.anywhere
  "raises" $raising.anywhere
  "ending" $ending
  "raising" $raising
  "hold" $hold
  "history" $history
  "podLogs" $podLogs
  "keepsLogs" (and $history $podLogs)
  "policies" $policies
  "patchPods" $patchPods
  "kubeletDir" $kubeletDir
  "readWorkflows" ($config.readWorkflows | default false)
  "kernelLog" ($config.kernelLog | default false)
  "namespaces" ($config.namespaces | default list | uniq | sortAlpha)
  "excludeNamespaces" ($config.excludeNamespaces | default list)
) -}}
{{- end -}}
