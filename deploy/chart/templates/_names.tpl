{{- define "stepwarden.name" -}}
{{- default .Chart.Name .Values.nameOverride | trunc 63 | trimSuffix "-" -}}
{{- end -}}

{{/* A CronJob's name has at most 52 characters, and "-sweeper" takes 8. */}}
{{- define "stepwarden.fullname" -}}
{{- $name := include "stepwarden.name" . -}}
{{- $full := ternary .Release.Name (printf "%s-%s" .Release.Name $name) (contains $name .Release.Name) -}}
{{- $full = default $full .Values.fullnameOverride -}}
{{- if gt (len $full) 44 -}}
{{- printf "%s-%s" (trunc 37 $full | trimSuffix "-") (sha256sum $full | trunc 6) -}}
{{- else -}}
{{- $full -}}
{{- end -}}
{{- end -}}

{{/* For objects outside the release's namespace, where two releases of one name would collide. */}}
{{- define "stepwarden.globalName" -}}
{{- $full := include "stepwarden.fullname" . -}}
{{- ternary $full (printf "%s-%s" $full .Release.Namespace) (eq $full .Release.Namespace) -}}
{{- end -}}

{{- define "stepwarden.serviceAccount" -}}
{{- if .Values.serviceAccount.create -}}
{{- default (include "stepwarden.fullname" .) .Values.serviceAccount.name -}}
{{- else -}}
{{- required "serviceAccount.name must be set when serviceAccount.create is false" .Values.serviceAccount.name -}}
{{- end -}}
{{- end -}}

{{/* Helm would print a tag such as 20250101 as 2.0250101e+07. */}}
{{- define "stepwarden.image" -}}
{{- with .Values.image -}}
{{- if .digest }}{{ .repository }}@{{ .digest }}{{ else }}{{ .repository }}:{{ .tag | default $.Chart.AppVersion | toJson | trimAll "\"" }}{{ end -}}
{{- end -}}
{{- end -}}

{{- define "stepwarden.selector" -}}
app.kubernetes.io/name: {{ include "stepwarden.name" . | quote }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "stepwarden.labels" -}}
{{ include "stepwarden.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
helm.sh/chart: {{ printf "%s-%s" .Chart.Name .Chart.Version | replace "+" "_" }}
{{- end -}}
