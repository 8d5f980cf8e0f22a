{{- define "stepwarden.resizePolicy" -}}
matchConstraints:
  resourceRules:
    - apiGroups: [""]
      apiVersions: [v1]
      operations: [UPDATE]
      resources: [pods/resize]
variables:
  - name: node
    expression: {{ include "stepwarden.cel.node" . }}
  {{- range $name, $pod := dict "before" "oldObject" "after" "object" }}
  - name: {{ $name }}
    expression: dyn({{ $pod }}).spec.containers + dyn({{ $pod }}).spec.?initContainers.orValue([])
  {{- end }}
  # The agent resizes as the field manager stepwarden/CONTAINER/REQUEST/LIMIT, which records the declared memory.
  {{- range $name, $pod := dict "oldRecords" "oldObject" "records" "object" }}
  - name: {{ $name }}
    expression: >-
      dyn({{ $pod }}).metadata.?managedFields.orValue([]).map(f, string(f.?manager.orValue('')))
        .filter(m, m.startsWith('stepwarden/')).map(m, m.split('/'))
  {{- end }}
  - name: statuses
    expression: dyn(oldObject).status.?containerStatuses.orValue([]) + dyn(oldObject).status.?initContainerStatuses.orValue([])
  # Each container that changes: as it is asked for, as it was, and with what the kubelet has granted it.
  - name: changes
    expression: >-
      variables.after.filter(c, !(c in variables.before)).map(c, [c, variables.before.filter(b, b.name == c.name)[0],
        (variables.statuses.filter(s, s.name == c.name && s.?resources.?limits.?memory.hasValue()) +
          variables.before.filter(b, b.name == c.name))[0]])
validations:
  {{- include "stepwarden.notExcluded" (dict "root" .) | nindent 2 }}
  {{- include "stepwarden.inScope" (dict "root" . "power" "raising" "verb" "raise memory") | nindent 2 }}
  - message: stepwarden may resize only pods that it watches, on the node that its token is bound to
    reason: Forbidden
    expression: >-
      variables.node != '' && oldObject.spec.?nodeName.orValue('') == variables.node &&
      {{- include "stepwarden.cel.watched" (dict "root" . "pod" "oldObject" "act" "resize") | nindent 6 }}
  - message: stepwarden may resize nothing but the memory of a container that has a limit, and restart nothing
    reason: Forbidden
    expression: >-
      dyn(object).spec.?resources == dyn(oldObject).spec.?resources &&
      variables.changes.all(c, c[0].?resizePolicy == c[1].?resizePolicy &&
        !c[0].?resizePolicy.orValue([]).exists(p, p.resourceName == 'memory' && p.restartPolicy == 'RestartContainer') &&
        ['limits', 'requests'].all(k, c[0].resources[?k].?memory.hasValue() && c[1].resources[?k].?memory.hasValue() &&
          size(c[0].resources[k]) == size(c[1].resources[k]) &&
          c[0].resources[k].all(r, r == 'memory' || c[0].resources[k][?r] == c[1].resources[k][?r])))
  # A size such as 1.1Gi has a fraction of a byte, which the agent rounds up. So sizes within a byte count as equal.
  - message: stepwarden may record as declared only the memory that a container has before its first raise
    reason: Forbidden
    expression: >-
      variables.oldRecords.all(r, r in variables.records) &&
      variables.records.all(r, r in variables.oldRecords || !variables.oldRecords.exists(o, o[1] == r[1]) &&
        variables.changes.exists(c, c[1].name == r[1] &&
          [quantity(r[2]).sub(quantity(c[1].resources.requests.memory)), quantity(r[3]).sub(quantity(c[1].resources.limits.memory))]
            .all(gap, gap.isGreaterThan(quantity('-1')) && gap.isLessThan(quantity('1')))))
  # With no record, only a raise that the kubelet has not granted may be cut down, as far as the limit that is in force.
  - message: stepwarden may not lower a memory limit below what was declared
    reason: Forbidden
    expression: >-
      variables.changes.all(c, !quantity(c[0].resources.limits.memory).isLessThan(quantity(
        (variables.records.filter(r, r[1] == c[0].name).map(r, r[3]) + [string(c[2].resources.limits.memory)])[0])))
  # The kubelet lowers no limit below a container's page cache, so the request alone may go back to what was declared.
  - message: stepwarden must move a memory request by as much as the limit
    reason: Forbidden
    expression: >-
      variables.changes.all(c, (variables.records.filter(r, r[1] == c[0].name) +
        [['', '', string(c[1].resources.requests.memory), string(c[1].resources.limits.memory)]]).map(r,
          [quantity(c[0].resources.limits.memory).sub(quantity(r[3])).sub(quantity(c[0].resources.requests.memory).sub(quantity(r[2])))]
            .all(gap, gap.isGreaterThan(quantity('-1')) && gap.isLessThan(quantity('1'))) ||
          r[0] != '' && quantity(c[0].resources.requests.memory).compareTo(quantity(r[2])) == 0 &&
            !quantity(c[0].resources.limits.memory).isGreaterThan(quantity(c[2].resources.limits.memory)))[0])
{{- end -}}

{{- $on := include "stepwarden.features" . | fromJson }}
{{- if and $on.policies $on.raises }}
{{- include "stepwarden.policy" (dict
  "root" .
  "account" (include "stepwarden.serviceAccount" .)
  "name" (print (include "stepwarden.globalName" .) "-resizes")
  "spec" (include "stepwarden.resizePolicy" .)
) }}
{{- end }}
