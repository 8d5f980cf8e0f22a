{{/* A regular expression for a list of namespaces' names, in which `*` stands for any text. */}}
{{- define "stepwarden.namespaceRegex" -}}
^({{ join "|" . | replace "*" ".*" }})$
{{- end -}}

{{/*
Where some rule has one of `actions`, as JSON. Takes a dict of that, `root` and `config`.

  anywhere, everywhere: in any, or in all, of the namespaces that the agent has rights in.
  namespaces: where RBAC must grant it. RBAC has neither patterns nor exceptions, so either makes this empty, for all.
  cel: whether it holds in the namespace of an admission request.

The agent's `scopesWhere` works out the same.
*/}}
{{- define "stepwarden.scope" -}}
{{- $defaults := .root.Files.Get "files/default-actions.json" | fromJson -}}
{{- $top := .config.rules | default dict -}}
{{- $watched := .config.namespaces | default list | uniq | sortAlpha -}}
{{- $excluded := include "stepwarden.namespaceRegex" (.config.excludeNamespaces | default list) -}}

{{- /* The last case has the rules that apply outside every policy. */ -}}
{{- $cases := list -}}
{{- $named := list -}}
{{- range append (.config.policies | default list) (dict "namespaces" (list "*")) -}}
  {{- $own := .rules | default dict -}}
  {{- $holds := false -}}
  {{- range $reason, $default := $defaults -}}
    {{- $action := (get $own $reason | default dict).action | default (get $top $reason | default dict).action | default $default -}}
    {{- if has $action $.actions }}{{ $holds = true }}{{ end -}}
  {{- end -}}
  {{- $cases = append $cases (dict "regex" (include "stepwarden.namespaceRegex" .namespaces) "holds" $holds) -}}
  {{- if $holds }}{{ $named = concat $named .namespaces }}{{ end -}}
{{- end -}}

{{- $isClusterWide := and (not $watched) (contains "*" (join "" $named)) -}}
{{- $namespaces := list -}}
{{- range $namespace := ternary list ($watched | default $named | uniq | sortAlpha) $isClusterWide -}}
  {{- $holds := false -}}
  {{- range reverse $cases }}{{ if regexMatch .regex $namespace }}{{ $holds = .holds }}{{ end }}{{ end -}}
  {{- if and $holds (not (regexMatch $excluded $namespace)) }}{{ $namespaces = append $namespaces $namespace }}{{ end -}}
{{- end -}}

{{- $cel := toString (last $cases).holds -}}
{{- range reverse (initial $cases) -}}
  {{- if ne (toString .holds) $cel }}{{ $cel = printf "request.namespace.matches('%s') ? %t : %s" .regex .holds $cel }}{{ end -}}
{{- end -}}
{{- toJson (dict
  "anywhere" (or $isClusterWide (not (empty $namespaces)))
  "everywhere" (or $isClusterWide (and (not (empty $watched)) (eq (len $namespaces) (len $watched))))
  "namespaces" $namespaces
  "cel" $cel
) -}}
{{- end -}}
