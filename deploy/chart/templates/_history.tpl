{{/* The values under `recorder`, as JSON. After `helm upgrade --reuse-values` from 0.1.0 they are absent. */}}
{{- define "stepwarden.recorderValues" -}}
{{- $defaults := dict
  "replicas" 1
  "crds" true
  "resources" (dict "requests" (dict "cpu" "20m" "memory" "128Mi") "limits" (dict "memory" "512Mi"))
  "nodeSelector" (dict "kubernetes.io/os" "linux")
-}}
{{- range $key, $value := .Values.recorder }}{{ $_ := set $defaults $key $value }}{{ end -}}
{{- toJson $defaults -}}
{{- end -}}

{{/* The name of the recorder's Deployment, service account and Lease. */}}
{{- define "stepwarden.recorder" -}}
{{ include "stepwarden.fullname" . }}-recorder
{{- end -}}

{{/*
One kind of `history.stepwarden`. Takes a dict of `root`, `kind`, `description`, `columns` (YAML), `keep` and optional `spec` (a schema).

Releases share these. Helm refuses to adopt what another release has made, so a definition is left out if it exists
and is not this release's. The default schema is open, and so suits every version of the recorder.
*/}}
{{- define "stepwarden.crd" -}}
{{- $plural := print (lower .kind) "s" }}
{{- $name := print $plural ".history.stepwarden" }}
{{- $release := .root.Release }}
{{- if (include "stepwarden.recorderValues" .root | fromJson).crds }}
{{- $found := lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" $name }}
{{- $owner := dig "metadata" "annotations" dict $found }}
{{- $isOwn := and (eq (get $owner "meta.helm.sh/release-name") $release.Name) (eq (get $owner "meta.helm.sh/release-namespace") $release.Namespace) }}
{{- if or (not $found) $isOwn }}
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: {{ $name }}
  labels:
    {{- include "stepwarden.labels" .root | nindent 4 }}
    {{- if .keep }}
    app.kubernetes.io/component: records
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
    {{- end }}
spec:
  group: history.stepwarden
  scope: Namespaced
  names:
    kind: {{ .kind }}
    listKind: {{ .kind }}List
    plural: {{ $plural }}
    singular: {{ lower .kind }}
  versions:
    - name: v1
      served: true
      storage: true
      additionalPrinterColumns:
        {{- .columns | trim | nindent 8 }}
      schema:
        openAPIV3Schema:
          description: {{ quote .description }}
          type: object
          required: [spec]
          properties:
            spec:
              {{- .spec | default "type: object\nx-kubernetes-preserve-unknown-fields: true" | trim | nindent 14 }}
{{- end }}
{{- end }}
{{- end -}}

{{/* What the recorder may do in the namespaces that it watches. */}}
{{- define "stepwarden.recorderRules" -}}
- apiGroups: [""]
  resources: [pods, events]
  verbs: [list, watch]
{{- if (.Values.config | default dict).notify }}
- apiGroups: [""]
  resources: [namespaces]
  verbs: [get]
- apiGroups: [""]
  resources: [limitranges, resourcequotas]
  verbs: [list]
{{- end }}
- apiGroups: [batch]
  resources: [jobs, cronjobs]
  verbs: [get, list, watch]
- apiGroups: [argoproj.io]
  resources: [workflows, cronworkflows]
  verbs: [get, list, watch]
- apiGroups: [argoproj.io]
  resources: [workflowtaskresults]
  verbs: [list, watch]
- apiGroups: [tekton.dev]
  resources: [pipelineruns, taskruns]
  verbs: [get, list, watch]
- apiGroups: [tekton.dev]
  resources: [customruns]
  verbs: [list]
- apiGroups: [kueue.x-k8s.io]
  resources: [workloads]
  verbs: [list]
- apiGroups: [history.stepwarden]
  resources: [runrecords, templaterecords]
  verbs: [get, list, watch, create, patch, delete]
- apiGroups: [history.stepwarden]
  resources: [steplogs]
  verbs: [list, watch, delete]
{{- end -}}
