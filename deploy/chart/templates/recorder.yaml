{{- $routes := include "stepwarden.routes" . | fromJsonArray }}
{{- if (include "stepwarden.features" . | fromJson).history }}
{{- $recorder := include "stepwarden.recorderValues" . | fromJson }}
{{- $name := include "stepwarden.recorder" . }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "stepwarden.labels" . | nindent 4 }}
{{- if $routes }}
---
# A route may hold a URL, so the agents' ConfigMap has no routes.
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}-config
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "stepwarden.labels" . | nindent 4 }}
data:
  config.json: {{ include "stepwarden.recorderConfig" . | b64enc }}
{{- end }}
---
# The recorder puts the key of its fingerprints here. No upgrade touches that, since this manifest has no data.
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "stepwarden.labels" . | nindent 4 }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels:
    {{- include "stepwarden.labels" . | nindent 4 }}
    app.kubernetes.io/component: recorder
spec:
  replicas: {{ $recorder.replicas }}
  # The new copy stands by until the old one hands over the Lease.
  strategy:
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  selector:
    matchLabels:
      {{- include "stepwarden.selector" . | nindent 6 }}
      app.kubernetes.io/component: recorder
  template:
    metadata:
      labels:
        {{- $labels := include "stepwarden.labels" . | fromYaml }}
        {{- toYaml (merge (dict "app.kubernetes.io/component" "recorder") $labels ($recorder.podLabels | default dict)) | nindent 8 }}
      annotations:
        checksum/config: {{ include "stepwarden.recorderConfig" . | sha256sum | quote }}
        {{- with $recorder.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      serviceAccountName: {{ $name }}
      automountServiceAccountToken: true
      enableServiceLinks: false
      terminationGracePeriodSeconds: 15
      {{- if or .Values.priorityClassName .Values.priorityClass.create }}
      priorityClassName: {{ .Values.priorityClassName | default (include "stepwarden.globalName" .) }}
      {{- end }}
      {{- range $key, $value := merge (pick .Values "imagePullSecrets") (pick $recorder "nodeSelector" "tolerations" "affinity") }}
      {{- if $value }}
      {{- toYaml (dict $key $value) | nindent 6 }}
      {{- end }}
      {{- end }}
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: recorder
          image: {{ include "stepwarden.image" . | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          args:
            - recorder
            - --config=/etc/stepwarden/config.json
            - --lease={{ $name }}
            - --listen=:{{ .Values.port }}
          env:
            - name: POD_NAME
              valueFrom:
                fieldRef:
                  fieldPath: metadata.name
            {{- with concat (.Values.extraEnv | default list) ($recorder.extraEnv | default list) }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          ports:
            - name: http
              containerPort: {{ .Values.port }}
          terminationMessagePolicy: FallbackToLogsOnError
          {{- range $key, $value := merge (pick .Values "startupProbe" "livenessProbe" "readinessProbe") (pick $recorder "resources") }}
          {{- if $value }}
          {{- toYaml (dict $key $value) | nindent 10 }}
          {{- end }}
          {{- end }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: config
              mountPath: /etc/stepwarden
              readOnly: true
      volumes:
        - name: config
          {{- if $routes }}
          secret:
            secretName: {{ $name }}-config
          {{- else }}
          configMap:
            name: {{ include "stepwarden.fullname" . }}
          {{- end }}
{{- end }}
