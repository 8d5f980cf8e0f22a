{{- define "stepwarden.sweeperPolicy" -}}
matchConstraints:
  resourceRules:
    - apiGroups: [""]
      apiVersions: [v1]
      operations: [UPDATE]
      resources: [pods]
variables:
  {{- include "stepwarden.changes" (dict "metadata" ".metadata") | trim | nindent 2 }}
validations:
  - message: stepwarden's sweeper may only remove the finalizer stepwarden/hold
    reason: Forbidden
    expression: >-
      object.spec == oldObject.spec && variables.metadata.all(k, k in ['finalizers', 'managedFields']) &&
      object.metadata.?finalizers.orValue([]) == oldObject.metadata.?finalizers.orValue([]).filter(f, f != 'stepwarden/hold')
{{- end -}}

{{/*
A sweeper's service account, rights and policy. Takes a dict of `root`, `suffix`, `namespaces` and optional
`annotations`, `logs` (it deletes kept logs) and `onlyLogs`.
*/}}
{{- define "stepwarden.sweeperAccount" -}}
{{- $account := print (include "stepwarden.fullname" .root) .suffix }}
{{- $common := dict "root" .root "account" $account "name" (print (include "stepwarden.globalName" .root) .suffix) "annotations" .annotations }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $account }}
  namespace: {{ .root.Release.Namespace | quote }}
  labels:
    {{- include "stepwarden.labels" .root | nindent 4 }}
  {{- with .annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
{{- if .root.Values.rbac.create }}
{{- $rules := ternary "" (include "stepwarden.rule" (dict "resource" "pods" "verbs" "list, patch")) (.onlyLogs | default false) }}
{{- if .logs }}{{ $rules = print $rules "\n- { apiGroups: [history.stepwarden], resources: [steplogs], verbs: [list, deletecollection] }" }}{{ end }}
{{- include "stepwarden.grant" (merge (dict "namespaces" .namespaces "rules" $rules) $common) }}
{{- end }}
{{- if (include "stepwarden.features" .root | fromJson).policies }}
{{- include "stepwarden.policy" (merge (dict "spec" (include "stepwarden.sweeperPolicy" .)) $common) }}
{{- end }}
{{- end -}}

{{/* A Job's spec. Takes a dict of `root`, `suffix`, `args` and `namespaces`. */}}
{{- define "stepwarden.sweeperJob" -}}
{{- $values := .root.Values -}}
{{- $account := print (include "stepwarden.fullname" .root) .suffix -}}
backoffLimit: 3
activeDeadlineSeconds: 240
template:
  metadata:
    labels:
      {{- include "stepwarden.labels" .root | nindent 6 }}
      app.kubernetes.io/component: sweeper
  spec:
    serviceAccountName: {{ $account }}
    restartPolicy: Never
    enableServiceLinks: false
    {{- range $key, $value := merge (pick $values "imagePullSecrets") (pick $values.sweeper "nodeSelector" "tolerations") }}
    {{- if $value }}
    {{- toYaml (dict $key $value) | nindent 4 }}
    {{- end }}
    {{- end }}
    securityContext:
      runAsNonRoot: true
      runAsUser: 65532
      runAsGroup: 65532
      seccompProfile:
        type: RuntimeDefault
    containers:
      - name: sweeper
        image: {{ include "stepwarden.image" .root | quote }}
        imagePullPolicy: {{ $values.image.pullPolicy }}
        args:
          - sweep
          {{- range .args }}
          - {{ quote . }}
          {{- end }}
          {{- with .namespaces }}
          - --namespace={{ join "," . }}
          {{- end }}
        {{- if (include "stepwarden.features" .root | fromJson).policies }}
        env:
          {{- include "stepwarden.guardedAccount" (dict "root" .root "account" $account) | nindent 10 }}
        {{- end }}
        terminationMessagePolicy: FallbackToLogsOnError
        resources:
          {{- toYaml $values.sweeper.resources | nindent 10 }}
        securityContext:
          allowPrivilegeEscalation: false
          readOnlyRootFilesystem: true
          capabilities:
            drop: [ALL]
{{- end -}}
