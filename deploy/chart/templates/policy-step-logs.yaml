{{- /* The schema bounds a StepLog's spec, and this its metadata. */}}
{{- define "stepwarden.stepLogPolicy" -}}
matchConstraints:
  resourceRules:
    - apiGroups: [history.stepwarden]
      apiVersions: [v1]
      operations: [CREATE]
      resources: [steplogs]
variables:
  - name: node
    expression: {{ include "stepwarden.cel.node" . }}
  - name: metadata
    expression: dyn(object).metadata
validations:
  {{- include "stepwarden.notExcluded" (dict "root" .) | nindent 2 }}
  - message: stepwarden may keep only the logs of its own node
    reason: Forbidden
    expression: variables.node != '' && dyn(object).spec.node == variables.node
  - message: a StepLog may have no metadata but its name and stepwarden's labels
    reason: Forbidden
    expression: >-
      variables.metadata.all(k, k in ['name', 'namespace', 'uid', 'generation', 'creationTimestamp', 'labels', 'managedFields']) &&
      variables.metadata.?managedFields.orValue([]).size() <= 1 &&
      variables.metadata.?labels.orValue({}).all(k,
        k in ['run', 'template', 'cause', 'pod', 'recorder'].map(name, 'history.stepwarden/' + name))
{{- end -}}

{{- define "stepwarden.logRoomPolicy" -}}
matchConstraints:
  resourceRules:
    - apiGroups: [coordination.k8s.io]
      apiVersions: [v1]
      operations: [UPDATE]
      resources: [leases]
variables:
  {{- include "stepwarden.changes" (dict "metadata" ".metadata" "annotations" ".metadata.?annotations.orValue({})") | trim | nindent 2 }}
  - name: rooms
    expression: "[object, oldObject].map(lease, lease.metadata.?annotations[?'history.stepwarden/log-room'].orValue(''))"
validations:
  - message: stepwarden's agent may only lower the room for logs
    reason: Forbidden
    expression: >-
      dyn(object).?spec == dyn(oldObject).?spec && variables.metadata.all(k, k in ['annotations', 'managedFields']) &&
      variables.annotations.all(k, k == 'history.stepwarden/log-room') &&
      variables.rooms.all(room, room.matches('^[0-9]{1,9}$')) && int(variables.rooms[0]) <= int(variables.rooms[1])
{{- end -}}

{{- $on := include "stepwarden.features" . | fromJson }}
{{- if and $on.policies $on.keepsLogs }}
{{- $agent := dict "root" . "account" (include "stepwarden.serviceAccount" .) }}
{{- $name := include "stepwarden.globalName" . }}
{{- include "stepwarden.policy" (merge (dict "name" (print $name "-step-logs") "spec" (include "stepwarden.stepLogPolicy" .)) $agent) }}
{{- include "stepwarden.policy" (merge (dict "name" (print $name "-log-room") "spec" (include "stepwarden.logRoomPolicy" .)) $agent) }}
{{- end }}
