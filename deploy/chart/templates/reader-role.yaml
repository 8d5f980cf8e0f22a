{{- /* After `helm upgrade --reuse-values` from 0.1.0, rbac.reader is absent. */ -}}
{{- if and .Values.rbac.create (dig "reader" true .Values.rbac) }}
# What `stepwarden explain`, `stuck`, `runs` and `usage` read. It is bound to nobody, and joins no other role,
# since task results hold steps' outputs.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "stepwarden.globalName" . }}-reader
  labels:
    {{- include "stepwarden.labels" . | nindent 4 }}
rules:
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list]
  - apiGroups: [""]
    resources: [pods/log, namespaces]
    verbs: [get]
  - apiGroups: [""]
    resources: [events, limitranges, resourcequotas]
    verbs: [list]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get, list]
  - apiGroups: [batch]
    resources: [cronjobs]
    verbs: [get, list]
  - apiGroups: [argoproj.io]
    resources: [workflows]
    verbs: [get, list]
  - apiGroups: [argoproj.io]
    resources: [cronworkflows]
    verbs: [get, list]
  - apiGroups: [argoproj.io]
    resources: [workflowtaskresults, workflowtemplates, clusterworkflowtemplates]
    verbs: [list]
  - apiGroups: [tekton.dev]
    resources: [pipelineruns, taskruns]
    verbs: [get, list]
  - apiGroups: [tekton.dev]
    resources: [customruns, pipelines]
    verbs: [list]
  - apiGroups: [history.stepwarden]
    resources: [steplogs]
    verbs: [list]
  - apiGroups: [kueue.x-k8s.io]
    resources: [workloads]
    verbs: [list]
  - apiGroups: [history.stepwarden]
    resources: [runrecords, templaterecords]
    verbs: [list]
{{- end }}
