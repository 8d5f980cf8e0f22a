{{/* `config.notify` as JSON, after the recorder's checks that a schema cannot express. No message quotes a URL. */}}
{{- define "stepwarden.routes" -}}
{{- $routes := deepCopy ((.Values.config | default dict).notify | default list) -}}
{{- if and $routes (not (include "stepwarden.features" . | fromJson).history) -}}
  {{- fail "config.notify needs the recorder, which config.history.enabled=false leaves out" -}}
{{- end -}}
{{- range $index, $route := $routes -}}
  {{- /* Helm reads a bare `on` as true. */ -}}
  {{- if hasKey $route "true" }}{{ $_ := set $route "on" (get $route "true") }}{{ $_ := unset $route "true" }}{{ end -}}
  {{- $webhook := $route.webhook | default dict -}}
  {{- if or (ne (len (compact (list $route.slack $webhook.url $webhook.secret))) 1) (and $route.slack (hasKey $route "webhook")) -}}
    {{- fail (printf "config.notify.%d needs exactly one of slack.secret, webhook.url and webhook.secret" $index) -}}
  {{- end -}}
  {{- if and $webhook.url (not (regexMatch `^(?i)https?://[^\s/]\S*$` (trim $webhook.url))) -}}
    {{- fail (printf "config.notify.%d.webhook.url must be a URL that starts with https:// or http://" $index) -}}
  {{- end -}}
  {{- if and $route.on (not (without $route.on "recovered")) -}}
    {{- fail (printf "config.notify.%d.on needs failed or stuck too, since recovered only follows one of those" $index) -}}
  {{- end -}}
{{- end -}}
{{- toJson $routes -}}
{{- end -}}

{{/* The agents' configuration, with the routes if there are any. */}}
{{- define "stepwarden.recorderConfig" -}}
{{- $config := include "stepwarden.config" . | fromJson -}}
{{- with include "stepwarden.routes" . | fromJsonArray }}{{ $_ := set $config "notify" . }}{{ end -}}
{{- toJson $config -}}
{{- end -}}
