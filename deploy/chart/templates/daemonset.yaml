{{- $on := include "stepwarden.features" . | fromJson -}}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ include "stepwarden.fullname" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "stepwarden.labels" . | nindent 4 }}
    app.kubernetes.io/component: agent
spec:
  selector:
    matchLabels:
      {{- include "stepwarden.selector" . | nindent 6 }}
      app.kubernetes.io/component: agent
  {{- with .Values.minReadySeconds }}
  minReadySeconds: {{ . }}
  {{- end }}
  updateStrategy:
    type: {{ .Values.updateStrategy.type }}
    {{- if eq .Values.updateStrategy.type "RollingUpdate" }}
    rollingUpdate:
      {{- toYaml .Values.updateStrategy.rollingUpdate | nindent 6 }}
    {{- end }}
  template:
    metadata:
      labels:
        {{- $labels := include "stepwarden.labels" . | fromYaml }}
        {{- toYaml (merge (dict "app.kubernetes.io/component" "agent") $labels (.Values.podLabels | default dict)) | nindent 8 }}
      annotations:
        checksum/config: {{ include "stepwarden.config" . | sha256sum | quote }}
        # For `doctor`, which warns when two releases watch the same pods.
        stepwarden/watches: {{ pick $on "namespaces" "excludeNamespaces" | toJson | quote }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      serviceAccountName: {{ include "stepwarden.serviceAccount" . }}
      automountServiceAccountToken: true
      enableServiceLinks: false
      terminationGracePeriodSeconds: 10
      {{- if or .Values.priorityClassName .Values.priorityClass.create }}
      priorityClassName: {{ .Values.priorityClassName | default (include "stepwarden.globalName" .) }}
      {{- end }}
      {{- range $key, $value := pick .Values "imagePullSecrets" "nodeSelector" "tolerations" "affinity" }}
      {{- if $value }}
      {{- toYaml (dict $key $value) | nindent 6 }}
      {{- end }}
      {{- end }}
      {{- with .Values.podSecurityContext }}
      securityContext:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      containers:
        - name: agent
          image: {{ include "stepwarden.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - run
            - --config=/etc/stepwarden/config.json
            - --listen=:{{ .Values.port }}
            {{- if .Values.mountProc }}
            - --proc-dir=/host/proc
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef:
                  fieldPath: spec.nodeName
            - name: STEPWARDEN_CONFIG
              value: /etc/stepwarden/config.json
            {{- if $on.history }}
            - name: STEPWARDEN_RECORDER_LEASE
              value: {{ include "stepwarden.recorder" . }}
            {{- end }}
            {{- if $on.policies }}
            {{- include "stepwarden.guardedAccount" (dict "root" . "account" (include "stepwarden.serviceAccount" .)) | nindent 12 }}
            {{- end }}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - name: http
              containerPort: {{ .Values.port }}
          terminationMessagePolicy: FallbackToLogsOnError
          {{- range $key, $value := pick .Values "startupProbe" "livenessProbe" "readinessProbe" "resources" }}
          {{- if $value }}
          {{- toYaml (dict $key $value) | nindent 10 }}
          {{- end }}
          {{- end }}
          securityContext:
            {{- $context := .Values.securityContext | default dict }}
            {{- if $on.kernelLog }}
            {{- $context = set (omit $context "allowPrivilegeEscalation" "capabilities") "privileged" true }}
            {{- end }}
            {{- if and (not $on.kubeletDir) $context.capabilities }}
            {{- $context = set (deepCopy $context) "capabilities" (omit $context.capabilities "add") }}
            {{- end }}
            {{- toYaml $context | nindent 12 }}
          # Everything is at the commands' default paths, so that `kubectl exec` needs no flags.
          volumeMounts:
            - name: config
              mountPath: /etc/stepwarden
              readOnly: true
            {{- if $on.kubeletDir }}
            # Without propagation, a private copy of a pod's mounts would keep the kubelet from removing them.
            - name: pods
              mountPath: /var/lib/kubelet/pods
              readOnly: true
              mountPropagation: HostToContainer
            {{- end }}
            {{- if $on.podLogs }}
            - name: logs
              mountPath: /var/log/pods
              readOnly: true
            {{- end }}
            {{- if .Values.mountProc }}
            - name: proc
              mountPath: /host/proc
              readOnly: true
            # It hides binfmt_misc, which is mounted below /proc/sys and would stay writable.
            - name: proc-sys
              mountPath: /host/proc/sys
              readOnly: true
            {{- end }}
            - name: cgroups
              mountPath: /sys/fs/cgroup
              readOnly: true
              mountPropagation: HostToContainer
            - name: state
              mountPath: /var/lib/stepwarden
      volumes:
        - name: config
          configMap:
            name: {{ include "stepwarden.fullname" . }}
        {{- if $on.kubeletDir }}
        - name: pods
          hostPath:
            path: {{ printf "%s/pods" .Values.kubeletDir | clean | quote }}
            type: Directory
        {{- end }}
        {{- if $on.podLogs }}
        - name: logs
          hostPath:
            path: {{ .Values.podLogsDir | default "/var/log/pods" | clean | quote }}
            # A kubelet that keeps logs elsewhere must not keep the agent from starting. `doctor` tells of it.
            type: DirectoryOrCreate
        {{- end }}
        {{- if .Values.mountProc }}
        - name: proc
          hostPath:
            path: /proc
            type: Directory
        - name: proc-sys
          emptyDir: {}
        {{- end }}
        - name: cgroups
          hostPath:
            path: {{ clean .Values.cgroupDir | quote }}
            type: Directory
        - name: state
          hostPath:
            path: {{ .Values.stateDir | default (print "/var/lib/" (include "stepwarden.globalName" .)) | clean | quote }}
            type: DirectoryOrCreate
