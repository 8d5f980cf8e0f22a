# Generated from deploy/chart by `npm run generate`. It needs Kubernetes 1.30 or later.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/instance: stepwarden
    app.kubernetes.io/name: stepwarden
    app.kubernetes.io/version: 0.3.0
  name: stepwarden
rules:
  - apiGroups:
      - ""
    resources:
      - pods
    verbs:
      - get
      - list
      - watch
      - patch
  - apiGroups:
      - ""
    resources:
      - events
    verbs:
      - list
      - create
  - apiGroups:
      - argoproj.io
    resources:
      - workflowtaskresults
    verbs:
      - get
      - create
      - patch
  - apiGroups:
      - ""
    resources:
      - resourcequotas
    verbs:
      - list
  - apiGroups:
      - tekton.dev
    resources:
      - taskruns
    verbs:
      - get
  - apiGroups:
      - history.stepwarden
    resources:
      - steplogs
    verbs:
      - create
  - apiGroups:
      - batch
    resources:
      - jobs
    verbs:
      - get
  - apiGroups:
      - ""
    resources:
      - pods/eviction
    verbs:
      - create
  - apiGroups:
      - ""
    resources:
      - pods/status
    verbs:
      - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: stepwarden-edit-logs
  labels:
    app.kubernetes.io/name: stepwarden
    app.kubernetes.io/instance: stepwarden
    app.kubernetes.io/version: 0.3.0
    rbac.authorization.k8s.io/aggregate-to-edit: "true"
rules:
  - apiGroups:
      - history.stepwarden
    resources:
      - steplogs
    verbs:
      - delete
      - deletecollection
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/instance: stepwarden
    app.kubernetes.io/name: stepwarden
    app.kubernetes.io/version: 0.3.0
  name: stepwarden-nodes
rules:
  - apiGroups:
      - ""
    resources:
      - nodes
    verbs:
      - get
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: stepwarden-reader
  labels:
    app.kubernetes.io/name: stepwarden
    app.kubernetes.io/instance: stepwarden
    app.kubernetes.io/version: 0.3.0
rules:
  - apiGroups:
      - ""
    resources:
      - pods
    verbs:
      - get
      - list
  - apiGroups:
      - ""
    resources:
      - pods/log
      - namespaces
    verbs:
      - get
  - apiGroups:
      - ""
    resources:
      - events
      - limitranges
      - resourcequotas
    verbs:
      - list
  - apiGroups:
      - batch
    resources:
      - jobs
    verbs:
      - get
      - list
  - apiGroups:
      - batch
    resources:
      - cronjobs
    verbs:
      - get
      - list
  - apiGroups:
      - argoproj.io
    resources:
      - workflows
    verbs:
      - get
      - list
  - apiGroups:
      - argoproj.io
    resources:
      - cronworkflows
    verbs:
      - get
      - list
  - apiGroups:
      - argoproj.io
    resources:
      - workflowtaskresults
      - workflowtemplates
      - clusterworkflowtemplates
    verbs:
      - list
  - apiGroups:
      - tekton.dev
    resources:
      - pipelineruns
      - taskruns
    verbs:
      - get
      - list
  - apiGroups:
      - tekton.dev
    resources:
      - customruns
      - pipelines
    verbs:
      - list
  - apiGroups:
      - history.stepwarden
    resources:
      - steplogs
    verbs:
      - list
  - apiGroups:
      - kueue.x-k8s.io
    resources:
      - workloads
    verbs:
      - list
  - apiGroups:
      - history.stepwarden
    resources:
      - runrecords
      - templaterecords
    verbs:
      - list
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  labels:
    app.kubernetes.io/instance: stepwarden
    app.kubernetes.io/name: stepwarden
    app.kubernetes.io/version: 0.3.0
  name: stepwarden-recorder
rules:
  - apiGroups:
      - ""
    resources:
      - pods
      - events
    verbs:
      - list
      - watch
  - apiGroups:
      - batch
    resources:
      - jobs
      - cronjobs
    verbs:
      - get
      - list
      - watch
  - apiGroups:
      - argoproj.io
    resources:
      - workflows
      - cronworkflows
    verbs:
      - get
      - list
      - watch
  - apiGroups:
      - argoproj.io
    resources:
      - workflowtaskresults
    verbs:
      - list
      - watch
  - apiGroups:
      - tekton.dev
    resources:
      - pipelineruns
      - taskruns
    verbs:
      - get
      - list
      - watch
  - apiGroups:
      - tekton.dev
    resources:
      - customruns
    verbs:
      - list
  - apiGroups:
      - kueue.x-k8s.io
    resources:
      - workloads
    verbs:
      - list
  - apiGroups:
      - history.stepwarden
    resources:
      - runrecords
      - templaterecords
    verbs:
      - get
      - list
      - watch
      - create
      - patch
      - delete
  - apiGroups:
      - history.stepwarden
    resources:
      - steplogs
    verbs:
      - list
      - watch
      - delete
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: stepwarden-view-logs
  labels:
    app.kubernetes.io/name: stepwarden
    app.kubernetes.io/instance: stepwarden
    app.kubernetes.io/version: 0.3.0
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups:
      - history.stepwarden
    resources:
      - steplogs
    verbs:
      - get
      - list
      - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: stepwarden-view-records
  labels:
    app.kubernetes.io/name: stepwarden
    app.kubernetes.io/instance: stepwarden
    app.kubernetes.io/version: 0.3.0
    rbac.authorization.k8s.io/aggregate-to-view: "true"
rules:
  - apiGroups:
      - history.stepwarden
    resources:
      - runrecords
      - templaterecords
    verbs:
      - get
      - list
      - watch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: stepwarden
    app.kubernetes.io/name: stepwarden
    app.kubernetes.io/version: 0.3.0
  name: stepwarden
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: stepwarden
subjects:
  - kind: ServiceAccount
    name: stepwarden
    namespace: stepwarden
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: stepwarden
    app.kubernetes.io/name: stepwarden
    app.kubernetes.io/version: 0.3.0
  name: stepwarden-nodes
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: stepwarden-nodes
subjects:
  - kind: ServiceAccount
    name: stepwarden
    namespace: stepwarden
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: stepwarden
    app.kubernetes.io/name: stepwarden
    app.kubernetes.io/version: 0.3.0
  name: stepwarden-recorder
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: stepwarden-recorder
subjects:
  - kind: ServiceAccount
    name: stepwarden-recorder
    namespace: stepwarden
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: stepwarden
  namespace: stepwarden
  labels:
    app.kubernetes.io/name: stepwarden
    app.kubernetes.io/instance: stepwarden
    app.kubernetes.io/version: 0.3.0
data:
  config.json: "{}"
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: runrecords.history.stepwarden
  labels:
    app.kubernetes.io/name: stepwarden
    app.kubernetes.io/instance: stepwarden
    app.kubernetes.io/version: 0.3.0
    app.kubernetes.io/component: records
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  group: history.stepwarden
  scope: Namespaced
  names:
    kind: RunRecord
    listKind: RunRecordList
    plural: runrecords
    singular: runrecord
  versions:
    - name: v1
      served: true
      storage: true
      additionalPrinterColumns:
        - name: Template
          type: string
          jsonPath: .spec.template
        - name: Verdict
          type: string
          jsonPath: .spec.verdict
        - name: Cause
          type: string
          jsonPath: .spec.reason
        - name: Step
          type: string
          jsonPath: .spec.step
        - name: Seconds
          type: integer
          jsonPath: .spec.seconds
        - name: Finished
          type: date
          jsonPath: .spec.finishedAt
        - name: Kind
          type: string
          jsonPath: .spec.kind
          priority: 1
        - name: Run
          type: string
          jsonPath: .spec.name
          priority: 1
        - name: Summary
          type: string
          jsonPath: .spec.summary
          priority: 1
      schema:
        openAPIV3Schema:
          description: One finished run, as stepwarden's recorder saw it. Read it with `stepwarden explain`.
          type: object
          required:
            - spec
          properties:
            spec:
              type: object
              x-kubernetes-preserve-unknown-fields: true
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: steplogs.history.stepwarden
  labels:
    app.kubernetes.io/name: stepwarden
    app.kubernetes.io/instance: stepwarden
    app.kubernetes.io/version: 0.3.0
spec:
  group: history.stepwarden
  scope: Namespaced
  names:
    kind: StepLog
    listKind: StepLogList
    plural: steplogs
    singular: steplog
  versions:
    - name: v1
      served: true
      storage: true
      additionalPrinterColumns:
        - name: Pod
          type: string
          jsonPath: .spec.pod
        - name: Container
          type: string
          jsonPath: .spec.container
        - name: Ending
          type: string
          jsonPath: .spec.ending
        - name: Exit
          type: integer
          jsonPath: .spec.exitCode
        - name: Kept
          type: date
          jsonPath: .spec.keptAt
        - name: Node
          type: string
          jsonPath: .spec.node
          priority: 1
      schema:
        openAPIV3Schema:
          description: The end of the output of a container that did not succeed. Read it with `stepwarden logs`.
          type: object
          required:
            - spec
          properties:
            spec:
              type: object
              required:
                - version
                - node
                - pod
                - podUid
                - container
                - restarts
                - ending
                - keptAt
                - log
              properties:
                version:
                  type: integer
                  format: int32
                container:
                  type: string
                  maxLength: 63
                  pattern: ^[-A-Za-z0-9.:]+$
                ending:
                  type: string
                  maxLength: 32
                  pattern: ^[-A-Za-z0-9.:]+$
                keptAt:
                  type: string
                  maxLength: 32
                  pattern: ^[-A-Za-z0-9.:]+$
                node:
                  type: string
                  maxLength: 253
                  pattern: ^[-A-Za-z0-9.:]+$
                pod:
                  type: string
                  maxLength: 253
                  pattern: ^[-A-Za-z0-9.:]+$
                podUid:
                  type: string
                  maxLength: 64
                  pattern: ^[-A-Za-z0-9.:]+$
                restarts:
                  type: integer
                  format: int32
                exitCode:
                  type: integer
                  format: int32
                errorLines:
                  type: integer
                  format: int32
                endLost:
                  type: boolean
                log:
                  type: string
                  maxLength: 11000
                  pattern: ^[A-Za-z0-9+/=]*$
---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: templaterecords.history.stepwarden
  labels:
    app.kubernetes.io/name: stepwarden
    app.kubernetes.io/instance: stepwarden
    app.kubernetes.io/version: 0.3.0
    app.kubernetes.io/component: records
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
    kustomize.toolkit.fluxcd.io/prune: disabled
spec:
  group: history.stepwarden
  scope: Namespaced
  names:
    kind: TemplateRecord
    listKind: TemplateRecordList
    plural: templaterecords
    singular: templaterecord
  versions:
    - name: v1
      served: true
      storage: true
      additionalPrinterColumns:
        - name: Template
          type: string
          jsonPath: .spec.template
        - name: Runs
          type: integer
          jsonPath: .spec.runs
        - name: Failed
          type: integer
          jsonPath: .spec.failed
        - name: Last run
          type: date
          jsonPath: .spec.lastRunAt
        - name: Last failure
          type: date
          jsonPath: .spec.lastFailedAt
      schema:
        openAPIV3Schema:
          description: The totals of one template's runs. Read them with `stepwarden usage`.
          type: object
          required:
            - spec
          properties:
            spec:
              type: object
              x-kubernetes-preserve-unknown-fields: true
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: stepwarden
  namespace: stepwarden
  labels:
    app.kubernetes.io/name: stepwarden
    app.kubernetes.io/instance: stepwarden
    app.kubernetes.io/version: 0.3.0
    app.kubernetes.io/component: agent
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: stepwarden
      app.kubernetes.io/instance: stepwarden
      app.kubernetes.io/component: agent
  updateStrategy:
    type: RollingUpdate
    rollingUpdate:
      maxUnavailable: 10%
  template:
    metadata:
      labels:
        app.kubernetes.io/component: agent
        app.kubernetes.io/instance: stepwarden
        app.kubernetes.io/name: stepwarden
        app.kubernetes.io/version: 0.3.0
      annotations:
        checksum/config: 44136fa355b3678a1146ad16f7e8649e94fb4fc21fe77e8310c060f61caaff8a
        stepwarden/watches: '{"excludeNamespaces":[],"namespaces":[]}'
    spec:
      serviceAccountName: stepwarden
      automountServiceAccountToken: true
      enableServiceLinks: false
      terminationGracePeriodSeconds: 10
      priorityClassName: stepwarden
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - operator: Exists
      securityContext:
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: agent
          image: stepwarden:dev
          imagePullPolicy: IfNotPresent
          args:
            - run
            - --config=/etc/stepwarden/config.json
            - --listen=:9753
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
            - name: STEPWARDEN_CONFIG
              value: /etc/stepwarden/config.json
            - name: STEPWARDEN_RECORDER_LEASE
              value: stepwarden-recorder
            - name: STEPWARDEN_GUARDED_ACCOUNT
              value: system:serviceaccount:stepwarden:stepwarden
          ports:
            - name: http
              containerPort: 9753
          terminationMessagePolicy: FallbackToLogsOnError
          livenessProbe:
            failureThreshold: 4
            httpGet:
              path: /healthz
              port: http
            periodSeconds: 30
            timeoutSeconds: 10
          readinessProbe:
            httpGet:
              path: /readyz
              port: http
            periodSeconds: 10
            timeoutSeconds: 5
          resources:
            limits:
              memory: 256Mi
            requests:
              cpu: 20m
              memory: 80Mi
          startupProbe:
            failureThreshold: 60
            httpGet:
              path: /healthz
              port: http
            periodSeconds: 2
            timeoutSeconds: 5
          securityContext:
            allowPrivilegeEscalation: false
            capabilities:
              add:
                - DAC_READ_SEARCH
              drop:
                - ALL
            readOnlyRootFilesystem: true
            runAsUser: 0
          volumeMounts:
            - name: config
              mountPath: /etc/stepwarden
              readOnly: true
            - name: pods
              mountPath: /var/lib/kubelet/pods
              readOnly: true
              mountPropagation: HostToContainer
            - name: logs
              mountPath: /var/log/pods
              readOnly: true
            - name: cgroups
              mountPath: /sys/fs/cgroup
              readOnly: true
              mountPropagation: HostToContainer
            - name: state
              mountPath: /var/lib/stepwarden
      volumes:
        - name: config
          configMap:
            name: stepwarden
        - name: pods
          hostPath:
            path: /var/lib/kubelet/pods
            type: Directory
        - name: logs
          hostPath:
            path: /var/log/pods
            type: DirectoryOrCreate
        - name: cgroups
          hostPath:
            path: /sys/fs/cgroup
            type: Directory
        - name: state
          hostPath:
            path: /var/lib/stepwarden
            type: DirectoryOrCreate
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: stepwarden-recorder
  namespace: stepwarden
  labels:
    app.kubernetes.io/name: stepwarden
    app.kubernetes.io/instance: stepwarden
    app.kubernetes.io/version: 0.3.0
    app.kubernetes.io/component: recorder
spec:
  replicas: 1
  strategy:
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  selector:
    matchLabels:
      app.kubernetes.io/name: stepwarden
      app.kubernetes.io/instance: stepwarden
      app.kubernetes.io/component: recorder
  template:
    metadata:
      labels:
        app.kubernetes.io/component: recorder
        app.kubernetes.io/instance: stepwarden
        app.kubernetes.io/name: stepwarden
        app.kubernetes.io/version: 0.3.0
      annotations:
        checksum/config: 44136fa355b3678a1146ad16f7e8649e94fb4fc21fe77e8310c060f61caaff8a
    spec:
      serviceAccountName: stepwarden-recorder
      automountServiceAccountToken: true
      enableServiceLinks: false
      terminationGracePeriodSeconds: 15
      priorityClassName: stepwarden
      nodeSelector:
        kubernetes.io/os: linux
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: recorder
          image: stepwarden:dev
          imagePullPolicy: IfNotPresent
          args:
            - recorder
            - --config=/etc/stepwarden/config.json
            - --lease=stepwarden-recorder
            - --listen=:9753
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef:
                  fieldPath: metadata.name
          ports:
            - name: http
              containerPort: 9753
          terminationMessagePolicy: FallbackToLogsOnError
          livenessProbe:
            failureThreshold: 4
            httpGet:
              path: /healthz
              port: http
            periodSeconds: 30
            timeoutSeconds: 10
          readinessProbe:
            httpGet:
              path: /readyz
              port: http
            periodSeconds: 10
            timeoutSeconds: 5
          resources:
            limits:
              memory: 512Mi
            requests:
              cpu: 20m
              memory: 128Mi
          startupProbe:
            failureThreshold: 60
            httpGet:
              path: /healthz
              port: http
            periodSeconds: 2
            timeoutSeconds: 5
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop:
                - ALL
          volumeMounts:
            - name: config
              mountPath: /etc/stepwarden
              readOnly: true
      volumes:
        - name: config
          configMap:
            name: stepwarden
---
apiVersion: scheduling.k8s.io/v1
kind: PriorityClass
metadata:
  name: stepwarden
  labels:
    app.kubernetes.io/name: stepwarden
    app.kubernetes.io/instance: stepwarden
    app.kubernetes.io/version: 0.3.0
value: 1000000
preemptionPolicy: Never
description: Keeps stepwarden on a node under pressure, and never displaces a workload for it.
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/instance: stepwarden
    app.kubernetes.io/name: stepwarden
    app.kubernetes.io/version: 0.3.0
  name: stepwarden-doctor
  namespace: stepwarden
rules:
  - apiGroups:
      - coordination.k8s.io
    resources:
      - leases
    resourceNames:
      - stepwarden-recorder
    verbs:
      - get
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/instance: stepwarden
    app.kubernetes.io/name: stepwarden
    app.kubernetes.io/version: 0.3.0
  name: stepwarden-log-room
  namespace: stepwarden
rules:
  - apiGroups:
      - coordination.k8s.io
    resources:
      - leases
    resourceNames:
      - stepwarden-recorder-logs
    verbs:
      - get
      - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  labels:
    app.kubernetes.io/instance: stepwarden
    app.kubernetes.io/name: stepwarden
    app.kubernetes.io/version: 0.3.0
  name: stepwarden-recorder-lease
  namespace: stepwarden
rules:
  - apiGroups:
      - coordination.k8s.io
    resources:
      - leases
    verbs:
      - create
  - apiGroups:
      - coordination.k8s.io
    resources:
      - leases
    resourceNames:
      - stepwarden-recorder
      - stepwarden-recorder-logs
    verbs:
      - get
      - patch
  - apiGroups:
      - ""
    resources:
      - secrets
    resourceNames:
      - stepwarden-recorder
    verbs:
      - get
      - patch
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: stepwarden
    app.kubernetes.io/name: stepwarden
    app.kubernetes.io/version: 0.3.0
  name: stepwarden-doctor
  namespace: stepwarden
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: stepwarden-doctor
subjects:
  - kind: ServiceAccount
    name: stepwarden
    namespace: stepwarden
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: stepwarden
    app.kubernetes.io/name: stepwarden
    app.kubernetes.io/version: 0.3.0
  name: stepwarden-log-room
  namespace: stepwarden
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: stepwarden-log-room
subjects:
  - kind: ServiceAccount
    name: stepwarden
    namespace: stepwarden
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  labels:
    app.kubernetes.io/instance: stepwarden
    app.kubernetes.io/name: stepwarden
    app.kubernetes.io/version: 0.3.0
  name: stepwarden-recorder-lease
  namespace: stepwarden
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: stepwarden-recorder-lease
subjects:
  - kind: ServiceAccount
    name: stepwarden-recorder
    namespace: stepwarden
---
apiVersion: v1
kind: Secret
metadata:
  name: stepwarden-recorder
  namespace: stepwarden
  labels:
    app.kubernetes.io/name: stepwarden
    app.kubernetes.io/instance: stepwarden
    app.kubernetes.io/version: 0.3.0
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: stepwarden
  namespace: stepwarden
  labels:
    app.kubernetes.io/name: stepwarden
    app.kubernetes.io/instance: stepwarden
    app.kubernetes.io/version: 0.3.0
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: stepwarden-recorder
  namespace: stepwarden
  labels:
    app.kubernetes.io/name: stepwarden
    app.kubernetes.io/instance: stepwarden
    app.kubernetes.io/version: 0.3.0
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  labels:
    app.kubernetes.io/instance: stepwarden
    app.kubernetes.io/name: stepwarden
    app.kubernetes.io/version: 0.3.0
  name: stepwarden-events
spec:
  failurePolicy: Fail
  matchConditions:
    - name: only-this-account
      expression: request.userInfo.username == 'system:serviceaccount:stepwarden:stepwarden'
  matchConstraints:
    resourceRules:
      - apiGroups:
          - ""
        apiVersions:
          - v1
        operations:
          - CREATE
        resources:
          - events
  variables:
    - name: node
      expression: request.userInfo.?extra[?'authentication.kubernetes.io/node-name'][?0].orValue('')
  validations:
    - message: stepwarden's Events must name stepwarden and its own node as their source
      reason: Forbidden
      expression: variables.node != '' && dyn(object).?source.?host.orValue('') == variables.node &&
        dyn(object).?source.?component.orValue('') == 'stepwarden' && dyn(object).?reportingComponent.orValue('') in
        ['', 'stepwarden']
    - message: stepwarden's Events must give one of its findings as their reason, or StepUsage
      reason: Forbidden
      expression: dyn(object).?reason.orValue('') in ['StepUsage', 'ContainerNotStarted', 'ContainerOOMKilled', 'CpuStarved',
        'CpuThrottled', 'DiskNearLimit', 'ExecutorHung', 'ExecutorSkew', 'ImagePullFailed', 'InitContainerOOMKilled',
        'MemoryNearLimit', 'MemoryThrashing', 'NodeUnhealthy', 'PodDeletedWhileRunning', 'PodEvicted',
        'PodMetadataMissing', 'ProcessOOMKilled', 'ProgressInvalid', 'ProgressStalled', 'SandboxFailed', 'SandboxLost',
        'SidecarOutlivesStep', 'StartupBlocked', 'StepIdle', 'StuckTerminating', 'SupersededAttempt', 'VolumeStuck']
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  labels:
    app.kubernetes.io/instance: stepwarden
    app.kubernetes.io/name: stepwarden
    app.kubernetes.io/version: 0.3.0
  name: stepwarden-eviction-form
spec:
  failurePolicy: Fail
  matchConditions:
    - name: only-this-account
      expression: request.userInfo.username == 'system:serviceaccount:stepwarden:stepwarden'
  matchConstraints:
    resourceRules:
      - apiGroups:
          - ""
        apiVersions:
          - v1
        operations:
          - CREATE
        resources:
          - pods/eviction
  validations:
    - message: stepwarden must label its evictions stepwarden/eviction=true
      reason: Forbidden
      expression: dyn(object).metadata.?labels[?'stepwarden/eviction'].orValue('') == 'true'
    - message: stepwarden may set no grace period but 0
      reason: Forbidden
      expression: dyn(object).?deleteOptions.?gracePeriodSeconds.orValue(0) == 0
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  labels:
    app.kubernetes.io/instance: stepwarden
    app.kubernetes.io/name: stepwarden
    app.kubernetes.io/version: 0.3.0
  name: stepwarden-eviction-target
spec:
  failurePolicy: Fail
  matchConditions:
    - name: only-this-account
      expression: request.userInfo.username == 'system:serviceaccount:stepwarden:stepwarden'
  paramKind:
    apiVersion: v1
    kind: Pod
  matchConstraints:
    objectSelector:
      matchLabels:
        stepwarden/eviction: "true"
    resourceRules:
      - apiGroups:
          - ""
        apiVersions:
          - v1
        operations:
          - CREATE
        resources:
          - pods/eviction
  variables:
    - name: node
      expression: request.userInfo.?extra[?'authentication.kubernetes.io/node-name'][?0].orValue('')
  validations:
    - message: stepwarden may evict only pods on the node that its token is bound to
      reason: Forbidden
      expression: variables.node != '' && (params.metadata.name != request.name || params.spec.?nodeName.orValue('') ==
        variables.node)
    - message: stepwarden may end only pods that it watches and that are not kept
      reason: Forbidden
      expression: |-
        params.metadata.name != request.name || !(!params.metadata.?annotations[?'stepwarden/keep'].or(params.metadata.?labels[?'stepwarden/keep']).orValue('false').matches(r'(?i)^\s*(false|no|off|0)\s*$')) && (params.metadata.?ownerReferences.orValue([]).exists(o, o.?controller.orValue(false) &&
          o.apiVersion.split('/')[0] + '/' + o.kind in ['argoproj.io/Workflow', 'tekton.dev/TaskRun', 'batch/Job']) || (
          params.metadata.?labels[?'stepwarden/watch'].orValue('') == 'true'))
    - message: stepwarden may skip the grace period only of a Workflow's Pending pod in which nothing runs
      reason: Forbidden
      expression: params.metadata.name != request.name || !dyn(object).?deleteOptions.?gracePeriodSeconds.hasValue() ||
        params.metadata.?ownerReferences.orValue([]).exists(o, o.kind == 'Workflow') && params.status.phase == 'Pending'
        && !params.status.?initContainerStatuses.orValue([]).exists(c, has(c.state.running)) &&
        !params.status.?containerStatuses.orValue([]).exists(c, has(c.state.running))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  labels:
    app.kubernetes.io/instance: stepwarden
    app.kubernetes.io/name: stepwarden
    app.kubernetes.io/version: 0.3.0
  name: stepwarden-log-room
spec:
  failurePolicy: Fail
  matchConditions:
    - name: only-this-account
      expression: request.userInfo.username == 'system:serviceaccount:stepwarden:stepwarden'
  matchConstraints:
    resourceRules:
      - apiGroups:
          - coordination.k8s.io
        apiVersions:
          - v1
        operations:
          - UPDATE
        resources:
          - leases
  variables:
    - name: annotations
      expression: |-
        [[dyn(object).metadata.?annotations.orValue({}), dyn(oldObject).metadata.?annotations.orValue({})]].map(p,
          p[0].filter(k, !(k in p[1]) || p[0][k] != p[1][k]) + p[1].filter(k, !(k in p[0])))[0]
    - name: metadata
      expression: |-
        [[dyn(object).metadata, dyn(oldObject).metadata]].map(p,
          p[0].filter(k, !(k in p[1]) || p[0][k] != p[1][k]) + p[1].filter(k, !(k in p[0])))[0]
    - name: rooms
      expression: "[object, oldObject].map(lease, lease.metadata.?annotations[?'history.stepwarden/log-room'].orValue(''))"
  validations:
    - message: stepwarden's agent may only lower the room for logs
      reason: Forbidden
      expression: dyn(object).?spec == dyn(oldObject).?spec && variables.metadata.all(k, k in ['annotations',
        'managedFields']) && variables.annotations.all(k, k == 'history.stepwarden/log-room') &&
        variables.rooms.all(room, room.matches('^[0-9]{1,9}$')) && int(variables.rooms[0]) <= int(variables.rooms[1])
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  labels:
    app.kubernetes.io/instance: stepwarden
    app.kubernetes.io/name: stepwarden
    app.kubernetes.io/version: 0.3.0
  name: stepwarden-pods
spec:
  failurePolicy: Fail
  matchConditions:
    - name: only-this-account
      expression: request.userInfo.username == 'system:serviceaccount:stepwarden:stepwarden'
  matchConstraints:
    resourceRules:
      - apiGroups:
          - ""
        apiVersions:
          - v1
        operations:
          - UPDATE
        resources:
          - pods
          - pods/status
  variables:
    - name: node
      expression: request.userInfo.?extra[?'authentication.kubernetes.io/node-name'][?0].orValue('')
    - name: watched
      expression: |-
        (oldObject.metadata.?ownerReferences.orValue([]).exists(o, o.?controller.orValue(false) &&
          o.apiVersion.split('/')[0] + '/' + o.kind in ['argoproj.io/Workflow', 'tekton.dev/TaskRun', 'batch/Job']) || (
          oldObject.metadata.?labels[?'stepwarden/watch'].orValue('') == 'true'))
    - name: annotations
      expression: |-
        [[dyn(object).metadata.?annotations.orValue({}), dyn(oldObject).metadata.?annotations.orValue({})]].map(p,
          p[0].filter(k, !(k in p[1]) || p[0][k] != p[1][k]) + p[1].filter(k, !(k in p[0])))[0]
    - name: metadata
      expression: |-
        [[dyn(object).metadata, dyn(oldObject).metadata]].map(p,
          p[0].filter(k, !(k in p[1]) || p[0][k] != p[1][k]) + p[1].filter(k, !(k in p[0])))[0]
    - name: spec
      expression: |-
        [[dyn(object).spec, dyn(oldObject).spec]].map(p,
          p[0].filter(k, !(k in p[1]) || p[0][k] != p[1][k]) + p[1].filter(k, !(k in p[0])))[0]
    - name: status
      expression: |-
        [[dyn(object).status, dyn(oldObject).status]].map(p,
          p[0].filter(k, !(k in p[1]) || p[0][k] != p[1][k]) + p[1].filter(k, !(k in p[0])))[0]
  validations:
    - message: stepwarden may change only pods on the node that its token is bound to
      reason: Forbidden
      expression: variables.node != '' && oldObject.spec.?nodeName.orValue('') == variables.node
    - message: stepwarden may change no metadata but its annotations and its finalizer
      reason: Forbidden
      expression: >-
        variables.metadata.all(k, k in ['annotations', 'finalizers', 'generation', 'managedFields']) &&
        variables.annotations.all(k, k in ['stepwarden/finding', 'stepwarden/progress', 'stepwarden/usage',
        'stepwarden/wake', 'workflows.argoproj.io/progress'] ||
          k == 'stepwarden/cause-' + oldObject.metadata.uid && variables.watched && object.spec.?activeDeadlineSeconds.orValue(0) == 1) &&
        object.metadata.?finalizers.orValue([]).filter(f, f != 'stepwarden/hold') ==
          oldObject.metadata.?finalizers.orValue([]).filter(f, f != 'stepwarden/hold')
    - message: stepwarden may not change its record of a raise
      reason: Forbidden
      expression: >-
        [[dyn(object), dyn(oldObject)].map(p, p.metadata.?managedFields.orValue([]).map(f,
        string(f.?manager.orValue('')))
          .filter(m, m.startsWith('stepwarden/')))].all(m, m[0] == m[1])
    - message: stepwarden may write progress only as N/M
      reason: Forbidden
      expression: "!('workflows.argoproj.io/progress' in variables.annotations) ||
        object.metadata.?annotations[?'workflows.argoproj.io/progress'].orValue('0/1').matches('^[0-9]+/[0-9]+$')"
    - message: stepwarden may hold no pod, since the hold is off
      reason: Forbidden
      expression: "!('stepwarden/hold' in object.metadata.?finalizers.orValue([])) || 'stepwarden/hold' in
        oldObject.metadata.?finalizers.orValue([])"
    - message: stepwarden may change nothing in a pod's spec but the deadline, to 1
      reason: Forbidden
      expression: variables.spec.all(k, k == 'activeDeadlineSeconds' && object.spec.activeDeadlineSeconds == 1)
    - message: stepwarden may change nothing in a pod's status but the message
      reason: Forbidden
      expression: variables.status.all(k, k == 'message')
    - message: stepwarden may end only pods that it watches and that are not kept
      reason: Forbidden
      expression: (variables.status.size() == 0 || variables.watched) && (variables.spec.size() == 0 || variables.watched &&
        !(!oldObject.metadata.?annotations[?'stepwarden/keep'].or(oldObject.metadata.?labels[?'stepwarden/keep']).orValue('false').matches(r'(?i)^\s*(false|no|off|0)\s*$')))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  labels:
    app.kubernetes.io/instance: stepwarden
    app.kubernetes.io/name: stepwarden
    app.kubernetes.io/version: 0.3.0
  name: stepwarden-step-logs
spec:
  failurePolicy: Fail
  matchConditions:
    - name: only-this-account
      expression: request.userInfo.username == 'system:serviceaccount:stepwarden:stepwarden'
  matchConstraints:
    resourceRules:
      - apiGroups:
          - history.stepwarden
        apiVersions:
          - v1
        operations:
          - CREATE
        resources:
          - steplogs
  variables:
    - name: node
      expression: request.userInfo.?extra[?'authentication.kubernetes.io/node-name'][?0].orValue('')
    - name: metadata
      expression: dyn(object).metadata
  validations:
    - message: stepwarden may keep only the logs of its own node
      reason: Forbidden
      expression: variables.node != '' && dyn(object).spec.node == variables.node
    - message: a StepLog may have no metadata but its name and stepwarden's labels
      reason: Forbidden
      expression: >-
        variables.metadata.all(k, k in ['name', 'namespace', 'uid', 'generation', 'creationTimestamp', 'labels',
        'managedFields']) && variables.metadata.?managedFields.orValue([]).size() <= 1 &&
        variables.metadata.?labels.orValue({}).all(k,
          k in ['run', 'template', 'cause', 'pod', 'recorder'].map(name, 'history.stepwarden/' + name))
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  labels:
    app.kubernetes.io/instance: stepwarden
    app.kubernetes.io/name: stepwarden
    app.kubernetes.io/version: 0.3.0
  name: stepwarden-task-results
spec:
  failurePolicy: Fail
  matchConditions:
    - name: only-this-account
      expression: request.userInfo.username == 'system:serviceaccount:stepwarden:stepwarden'
  matchConstraints:
    resourceRules:
      - apiGroups:
          - argoproj.io
        apiVersions:
          - "*"
        operations:
          - CREATE
          - UPDATE
        resources:
          - workflowtaskresults
  variables:
    - name: ours
      expression: oldObject == null || oldObject.metadata.name.endsWith('-stepwarden') &&
        oldObject.metadata.?labels[?'stepwarden/workflow'].hasValue()
    - name: owners
      expression: object.metadata.?ownerReferences.orValue([])
    - name: annotations
      expression: |-
        [[dyn(object).metadata.?annotations.orValue({}), dyn(oldObject).metadata.?annotations.orValue({})]].map(p,
          p[0].filter(k, !(k in p[1]) || p[0][k] != p[1][k]) + p[1].filter(k, !(k in p[0])))[0]
    - name: fields
      expression: |-
        [[dyn(object), dyn(oldObject)]].map(p,
          p[0].filter(k, !(k in p[1]) || p[0][k] != p[1][k]) + p[1].filter(k, !(k in p[0])))[0]
    - name: metadata
      expression: |-
        [[dyn(object).metadata, dyn(oldObject).metadata]].map(p,
          p[0].filter(k, !(k in p[1]) || p[0][k] != p[1][k]) + p[1].filter(k, !(k in p[0])))[0]
  validations:
    - message: stepwarden's own task result must be named <node id>-stepwarden, and be owned by one Workflow
      reason: Forbidden
      expression: "!variables.ours || object.metadata.name.endsWith('-stepwarden') && variables.owners.size() == 1 &&
        variables.owners.all(o, o.kind == 'Workflow' && o.apiVersion.startsWith('argoproj.io/'))"
    - message: stepwarden's own task result may hold only a message, its label and its annotations
      reason: Forbidden
      expression: "!variables.ours || dyn(object).all(k, k in ['apiVersion', 'kind', 'metadata', 'message']) && (oldObject ==
        null ? !has(object.metadata.finalizers) : !('finalizers' in variables.metadata)) &&
        object.metadata.?labels.orValue({}).map(k, k) == ['stepwarden/workflow'] &&
        object.metadata.?annotations.orValue({}).all(k, k.startsWith('stepwarden/pod-') ||
        k.startsWith('stepwarden/evicted-'))"
    - message: stepwarden may change only the progress and its wake annotation in an executor's task result
      reason: Forbidden
      expression: variables.ours || variables.fields.all(k, k in ['metadata', 'progress']) && variables.metadata.all(k, k in
        ['annotations', 'generation', 'managedFields']) && variables.annotations.all(k, k == 'stepwarden/wake')
    - message: stepwarden may write progress only as N/M
      reason: Forbidden
      expression: variables.ours || !('progress' in variables.fields) ||
        dyn(object).?progress.orValue('').matches('^[0-9]+/[0-9]+$')
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  labels:
    app.kubernetes.io/instance: stepwarden
    app.kubernetes.io/name: stepwarden
    app.kubernetes.io/version: 0.3.0
  name: stepwarden-events
spec:
  policyName: stepwarden-events
  validationActions:
    - Deny
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  labels:
    app.kubernetes.io/instance: stepwarden
    app.kubernetes.io/name: stepwarden
    app.kubernetes.io/version: 0.3.0
  name: stepwarden-eviction-form
spec:
  policyName: stepwarden-eviction-form
  validationActions:
    - Deny
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  labels:
    app.kubernetes.io/instance: stepwarden
    app.kubernetes.io/name: stepwarden
    app.kubernetes.io/version: 0.3.0
  name: stepwarden-eviction-target
spec:
  policyName: stepwarden-eviction-target
  validationActions:
    - Deny
  paramRef:
    parameterNotFoundAction: Allow
    selector: {}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  labels:
    app.kubernetes.io/instance: stepwarden
    app.kubernetes.io/name: stepwarden
    app.kubernetes.io/version: 0.3.0
  name: stepwarden-log-room
spec:
  policyName: stepwarden-log-room
  validationActions:
    - Deny
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  labels:
    app.kubernetes.io/instance: stepwarden
    app.kubernetes.io/name: stepwarden
    app.kubernetes.io/version: 0.3.0
  name: stepwarden-pods
spec:
  policyName: stepwarden-pods
  validationActions:
    - Deny
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  labels:
    app.kubernetes.io/instance: stepwarden
    app.kubernetes.io/name: stepwarden
    app.kubernetes.io/version: 0.3.0
  name: stepwarden-step-logs
spec:
  policyName: stepwarden-step-logs
  validationActions:
    - Deny
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  labels:
    app.kubernetes.io/instance: stepwarden
    app.kubernetes.io/name: stepwarden
    app.kubernetes.io/version: 0.3.0
  name: stepwarden-task-results
spec:
  policyName: stepwarden-task-results
  validationActions:
    - Deny
