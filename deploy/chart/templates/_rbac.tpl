{{/*
Grants `rules` to the service account `account`, in each of `namespaces` or, with none, in the whole cluster.
Takes a dict of those three, `root`, `name` and optional `annotations`.
*/}}
{{- define "stepwarden.grant" -}}
{{- $kind := ternary "ClusterRole" "Role" (empty .namespaces) -}}
{{- range $namespace := .namespaces | default (list "") }}
{{- $metadata := dict "name" $.name "labels" (include "stepwarden.labels" $.root | fromYaml) }}
{{- with $namespace }}{{ $_ := set $metadata "namespace" . }}{{ end }}
{{- with $.annotations }}{{ $_ := set $metadata "annotations" . }}{{ end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  {{- toYaml $metadata | nindent 2 }}
rules:
  {{- $.rules | trim | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  {{- toYaml $metadata | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ $.name }}
subjects:
  - kind: ServiceAccount
    name: {{ $.account }}
    namespace: {{ $.root.Release.Namespace | quote }}
{{- end }}
{{- end -}}

{{- define "stepwarden.agentRules" -}}
- apiGroups: [""]
  resources: [pods]
  verbs: [get, list, watch{{ if .patchPods }}, patch{{ end }}]
- apiGroups: [""]
  resources: [events]
  verbs: [list, create]
- apiGroups: [argoproj.io]
  resources: [workflowtaskresults]
  verbs: [get, create, patch]
- apiGroups: [""]
  resources: [resourcequotas]
  verbs: [list]
- apiGroups: [tekton.dev]
  resources: [taskruns]
  verbs: [get]
{{- if .keepsLogs }}
- apiGroups: [history.stepwarden]
  resources: [steplogs]
  verbs: [create]
{{- end }}
{{- if .readWorkflows }}
- apiGroups: [argoproj.io]
  resources: [workflows]
  verbs: [get]
{{- end }}
{{- if .raising.everywhere }}
{{ include "stepwarden.raisingRules" . }}
{{- end }}
{{- if .ending.everywhere }}
{{ include "stepwarden.endingRules" . }}
{{- end }}
{{- end -}}

{{- define "stepwarden.raisingRules" -}}
- apiGroups: [""]
  resources: [pods/resize]
  verbs: [patch]
- apiGroups: [batch]
  resources: [jobs]
  verbs: [get]
{{- end -}}

{{- define "stepwarden.endingRules" -}}
- apiGroups: [batch]
  resources: [jobs]
  verbs: [get]
- apiGroups: [""]
  resources: [pods/eviction]
  verbs: [create]
- apiGroups: [""]
  resources: [pods/status]
  verbs: [patch]
{{- if not .patchPods }}
- apiGroups: [""]
  resources: [pods]
  verbs: [patch]
{{- end }}
{{- end -}}

{{- define "stepwarden.rule" -}}
- apiGroups: [""]
  resources: [{{ .resource }}]
  verbs: [{{ .verbs }}]
{{- end -}}
