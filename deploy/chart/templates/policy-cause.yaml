{{- /*
The kubelet gives a pod that the agent fails a message of its own, which an engine can read before the agent has replaced
it. This replaces it within the kubelet's write. The annotation's name holds the pod's UID, so no template or copy has it.
*/}}
{{- $on := include "stepwarden.features" . | fromJson }}
{{- $version := "" }}
{{- range list "v1beta1" "v1" }}
{{- if $.Capabilities.APIVersions.Has (printf "admissionregistration.k8s.io/%s/MutatingAdmissionPolicy" .) }}{{ $version = . }}{{ end }}
{{- end }}
{{- if and $on.policies $on.ends $version }}
{{- $name := print (include "stepwarden.globalName" .) "-cause" }}
{{- $metadata := dict "name" $name "labels" (include "stepwarden.labels" . | fromYaml) }}
---
apiVersion: admissionregistration.k8s.io/{{ $version }}
kind: MutatingAdmissionPolicy
metadata:
  {{- toYaml $metadata | nindent 2 }}
spec:
  # No fault of this policy may keep a kubelet from writing a status.
  failurePolicy: Ignore
  reinvocationPolicy: Never
  matchConstraints:
    {{- with $on.ending.namespaces }}
    namespaceSelector:
      matchExpressions:
        - key: kubernetes.io/metadata.name
          operator: In
          values: {{ toJson . }}
    {{- end }}
    resourceRules:
      - apiGroups: [""]
        apiVersions: [v1]
        operations: [UPDATE]
        resources: [pods/status]
  matchConditions:
    - name: failed-by-stepwarden
      expression: >-
        oldObject.spec.?activeDeadlineSeconds.orValue(0) == 1 &&
        oldObject.metadata.?annotations[?('stepwarden/cause-' + oldObject.metadata.uid)].hasValue() &&
        object.status.?phase.orValue('') == 'Failed' && object.status.?reason.orValue('') == 'DeadlineExceeded'
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          [JSONPatch{op: 'add', path: '/status/message',
            value: oldObject.metadata.annotations['stepwarden/cause-' + oldObject.metadata.uid]}]
---
apiVersion: admissionregistration.k8s.io/{{ $version }}
kind: MutatingAdmissionPolicyBinding
metadata:
  {{- toYaml $metadata | nindent 2 }}
spec:
  policyName: {{ $name }}
{{- end }}
