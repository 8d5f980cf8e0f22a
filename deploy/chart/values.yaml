image:
  # -- The agent's image, in a repository that your nodes can pull from.
  repository: stepwarden
  tag: dev
  # -- A `sha256:...` digest, which is used instead of the tag.
  digest: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

nameOverride: ""
fullnameOverride: ""

# -- The agent's configuration file; docs/configuration.md lists the keys. Rights follow what is switched on here.
config: {}
#  rules:
#    SandboxFailed: {action: end, after: 10m}
#  namespaces: [batch, ci]

# -- Makes every rule that would end or resize a pod only report, under every policy, and takes those rights away.
reportOnly: false

# -- With false, the agent can read no pod's volumes or Secrets, and has no capability. It then reports no progress.
mountKubeletDir: true
# -- The kubelet's root folder on the nodes. k0s: /var/lib/k0s/kubelet. MicroK8s: /var/snap/microk8s/common/var/lib/kubelet.
kubeletDir: /var/lib/kubelet
# -- With false, the agent can read no pod's log, and keeps none. The default is the value of `mountKubeletDir`.
mountPodLogs: null
# -- The kubelet's `podLogsDir` on the nodes.
podLogsDir: /var/log/pods
# -- With true, the agent reads the node's /proc, and says what an idle step waits for. See docs/security.md.
mountProc: false
# -- The cgroup tree on the nodes.
cgroupDir: /sys/fs/cgroup
# -- Where the journal is kept on the nodes. The default is a folder for each release: /var/lib/<full name>-<namespace>,
# or /var/lib/<full name> where the two are the same.
stateDir: ""

# -- Serves /metrics, /healthz and /readyz on the pod's address.
port: 9753
# -- More arguments for `stepwarden run`, such as --dry-run.
extraArgs: []
extraEnv: []

serviceAccount:
  create: true
  # -- The default is the release's full name.
  name: ""
  annotations: {}

rbac:
  create: true
  # -- Without admission policies, the right to annotate a pod is also the right to end it, so a report-only
  # install goes without. This grants it all the same.
  unguardedPodPatch: false
  # -- A ClusterRole with what `explain` and `stuck` read, for you to bind.
  reader: true

admissionPolicies:
  # -- Has the API server confine the agent's token to its own node and its own fields. Skipped before Kubernetes 1.30.
  enabled: true

priorityClass:
  # -- Makes a class that outlasts workloads under node pressure, and never preempts one.
  create: true
  value: 1000000
# -- An existing class to use instead, such as system-node-critical.
priorityClassName: ""

# -- Sized by docs/performance.md. There is no CPU limit, since throttling would delay findings.
resources:
  requests:
    cpu: 20m
    memory: 80Mi
  limits:
    memory: 256Mi

updateStrategy:
  type: RollingUpdate
  rollingUpdate:
    maxUnavailable: 10%
minReadySeconds: 0

nodeSelector:
  kubernetes.io/os: linux
# -- Batch nodes are often tainted, and a node in trouble always is.
tolerations:
  - operator: Exists
affinity: {}
podLabels: {}
podAnnotations: {}

podSecurityContext:
  seccompProfile:
    type: RuntimeDefault
# -- `config.kernelLog` makes the container privileged instead, since nothing less may read /dev/kmsg.
securityContext:
  # The kubelet's folders admit only root.
  runAsUser: 0
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
    # Reads progress files that a workload keeps to its own user.
    add: [DAC_READ_SEARCH]

startupProbe:
  httpGet: { path: /healthz, port: http }
  periodSeconds: 2
  timeoutSeconds: 5
  failureThreshold: 60
livenessProbe:
  httpGet: { path: /healthz, port: http }
  periodSeconds: 30
  timeoutSeconds: 10
  failureThreshold: 4
readinessProbe:
  httpGet: { path: /readyz, port: http }
  periodSeconds: 10
  timeoutSeconds: 5

# Keeps the history of runs, unless `config.history.enabled` is false.
recorder:
  # -- Only one copy writes. A second takes over within 20 s if the first one's node is lost.
  replicas: 1
  # -- Installs the definitions of history's kinds, unless another release has.
  crds: true
  resources:
    requests:
      cpu: 20m
      memory: 128Mi
    limits:
      memory: 512Mi
  nodeSelector:
    kubernetes.io/os: linux
  tolerations: []
  affinity: {}
  podLabels: {}
  podAnnotations: {}
  # -- Besides `extraEnv`, such as HTTPS_PROXY for notifications.
  extraEnv: []

# Releases the pods that `config.hold` keeps, when their agent or their node is gone.
sweeper:
  # -- When overdue holds are released. The CronJob exists only while the hold is on.
  schedule: "*/5 * * * *"
  # -- Releases holds and deletes kept logs, after an uninstall or an upgrade that leaves them with nobody to remove them.
  hooks: true
  resources:
    requests:
      cpu: 20m
      memory: 64Mi
    limits:
      memory: 256Mi
  nodeSelector:
    kubernetes.io/os: linux
  tolerations: []

podMonitor:
  # -- Needs the Prometheus Operator.
  enabled: false
  interval: 30s
  labels: {}

prometheusRule:
  # -- The alerts in files/alerts.yaml. Needs the Prometheus Operator.
  enabled: false
  labels: {}

dashboard:
  # -- Puts files/dashboard.json in a ConfigMap, for Grafana's sidecar.
  enabled: false
  labels:
    grafana_dashboard: "1"
  annotations: {}
