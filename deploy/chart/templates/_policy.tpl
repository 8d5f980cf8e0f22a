{{/*
A policy that concerns the service account `account` alone, and its binding. Takes a dict of that, `root`, `name`,
`spec` (YAML) and optional `binding` (more of the binding's spec) and `annotations`.
*/}}
{{- define "stepwarden.policy" -}}
{{- $metadata := dict "name" .name "labels" (include "stepwarden.labels" .root | fromYaml) }}
{{- with .annotations }}{{ $_ := set $metadata "annotations" . }}{{ end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  {{- toYaml $metadata | nindent 2 }}
spec:
  failurePolicy: Fail
  matchConditions:
    - name: only-this-account
      expression: request.userInfo.username == '{{ include "stepwarden.username" . }}'
  {{- .spec | trim | nindent 2 }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  {{- toYaml $metadata | nindent 2 }}
spec:
  policyName: {{ .name }}
  validationActions: [Deny]
  {{- with .binding }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
{{- end -}}

{{/* How the API server names the service account `account`. Takes a dict of that and `root`. */}}
{{- define "stepwarden.username" -}}
system:serviceaccount:{{ .root.Release.Namespace }}:{{ .account }}
{{- end -}}

{{/* A variable with which a container refuses to run as any account but the one that the policies name. Takes the same. */}}
{{- define "stepwarden.guardedAccount" -}}
- name: STEPWARDEN_GUARDED_ACCOUNT
  value: {{ include "stepwarden.username" . | quote }}
{{- end -}}

{{/* CEL: the node that the token is bound to, or '' for a token that is bound to none. */}}
{{- define "stepwarden.cel.node" -}}
request.userInfo.?extra[?'authentication.kubernetes.io/node-name'][?0].orValue('')
{{- end -}}

{{/*
CEL: the keys that differ between `object` and `oldObject` at the given path. Listing what changed, rather than what
must not, covers fields that Kubernetes adds later.
*/}}
{{- define "stepwarden.cel.changed" -}}
[[dyn(object){{ . }}, dyn(oldObject){{ . }}]].map(p,
  p[0].filter(k, !(k in p[1]) || p[0][k] != p[1][k]) + p[1].filter(k, !(k in p[0])))[0]
{{- end -}}

{{/*
CEL: whether the agent may do `act` to `pod`: `resize`, `evict` or `fail` (the default). Takes a dict of those and `root`.
As in the agent, a pod's controller decides first, then the first of `config.engines` that matches, then our label.
*/}}
{{- define "stepwarden.cel.watched" -}}
{{- $watched := .root.Files.Get "files/watched-pods.json" | fromJson -}}
{{- $shipped := .root.Files.Get "files/engines.json" | fromJson -}}
{{- $act := .act | default "fail" -}}
({{ .pod }}.metadata.?ownerReferences.orValue([]).exists(o, o.?controller.orValue(false) &&
  o.apiVersion.split('/')[0] + '/' + o.kind in ['{{ join "', '" $watched.ownerKinds }}']) || (
{{- range (.root.Values.config | default dict).engines }}
  {{- $own := ternary (dict "name" .) . (kindIs "string" .) }}
  {{- $match := $own.match | default (get $shipped $own.name | default dict).match }}
  {{ include "stepwarden.cel.hasLabels" (dict "pod" $.pod "match" $match) }} ? {{ has $act (list "resize" $own.remedy) }} :
{{- end }}
  {{ range $n, $label := $watched.labels }}{{ if $n }} || {{ end }}{{ $.pod }}.metadata.?labels[?'{{ $label }}'].orValue('') == 'true'{{ end }}))
{{- end -}}

{{/* CEL: whether `pod` has all the labels of one of the sets in `match`. Takes a dict of those. */}}
{{- define "stepwarden.cel.hasLabels" -}}
{{- $sets := list -}}
{{- range .match -}}
  {{- $terms := list -}}
  {{- range $key, $value := . -}}
    {{- $test := ternary "hasValue()" (printf "orValue('') == '%s'" $value) (eq $value "*") -}}
    {{- $terms = append $terms (printf "%s.metadata.?labels[?'%s'].%s" $.pod $key $test) -}}
  {{- end -}}
  {{- $sets = append $sets (join " && " $terms) -}}
{{- end -}}
({{ join " || " $sets }})
{{- end -}}

{{/* CEL: as the agent reads it, an annotation or a label with any value but a denial. */}}
{{- define "stepwarden.cel.kept" -}}
!{{ . }}.metadata.?annotations[?'stepwarden/keep'].or({{ . }}.metadata.?labels[?'stepwarden/keep']).orValue('false').matches(r'(?i)^\s*(false|no|off|0)\s*$')
{{- end -}}

{{/* Variables for a policy on updates: which keys change in each part of the object. */}}
{{- define "stepwarden.changes" -}}
{{- range $name, $path := . }}
- name: {{ $name }}
  expression: >-
    {{- include "stepwarden.cel.changed" $path | nindent 4 }}
{{- end }}
{{- end -}}

{{/* A validation: the namespace is not excluded, unless the CEL `unless` holds. Takes a dict of that and `root`. */}}
{{- define "stepwarden.notExcluded" -}}
{{- with (include "stepwarden.features" .root | fromJson).excludeNamespaces -}}
- message: stepwarden may write nothing in a namespace that it excludes
  reason: Forbidden
  expression: {{ printf "!request.namespace.matches('%s') || %s" (include "stepwarden.namespaceRegex" .) ($.unless | default "false") | quote }}
{{- end -}}
{{- end -}}

{{/* A validation: the `stepwarden.scope` called `power` takes in the namespace. Takes a dict of that, `root`, `verb` and `unless`. */}}
{{- define "stepwarden.inScope" -}}
{{- $cel := (get (include "stepwarden.features" .root | fromJson) .power).cel -}}
{{- if ne $cel "true" -}}
- message: stepwarden may not {{ .verb }} in this namespace, since no rule does so there
  reason: Forbidden
  expression: {{ printf "(%s) || %s" $cel (.unless | default "false") | quote }}
{{- end -}}
{{- end -}}
