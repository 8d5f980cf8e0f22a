# These expect the agents' series to carry job="stepwarden" and a `node` label, as the chart's PodMonitor arranges.
groups:
  - name: stepwarden-steps
    rules:
      - alert: StepwardenNodeUnhealthy
        expr: max by (node) (stepwarden_breaker_open) == 1
        for: 1m
        labels:
          severity: warning
        annotations:
          summary: Many pods fail on {{ $labels.node }} for one cause on the node.
          description: The NodeUnhealthy Event in `kubectl describe node {{ $labels.node }}` names the cause.
      # An install that ends dead pods does so within about a minute, unless something forbids it.
      - alert: StepwardenDeadPod
        expr: sum by (node) (stepwarden_dead_pods) > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: A pod on {{ $labels.node }} can never start, and nothing has ended it.
          description: Its run waits for ever. `kubectl stepwarden stuck -A` names the run and the cause.
      # `npm run generate` writes these reasons.
      - alert: StepwardenStepsStuck
        expr: >-
          sum by (reason) (stepwarden_findings_standing{reason=~"SandboxLost|SupersededAttempt|SandboxFailed|VolumeStuck|ImagePullFailed|ContainerNotStarted|StartupBlocked|ExecutorHung|SidecarOutlivesStep|StuckTerminating|ProgressStalled"})
          > 0
        for: 30m
        labels:
          severity: info
        annotations:
          summary: Steps have been stuck with {{ $labels.reason }} for 30 minutes.
          description: "`kubectl get events -A --field-selector reason={{ $labels.reason }}` lists them."
      - alert: StepwardenEndsManyPods
        expr: sum by (reason) (increase(stepwarden_actions_total{outcome="done"}[15m])) > 20
        labels:
          severity: warning
        annotations:
          summary: Over 20 pods were ended for {{ $labels.reason }} in 15 minutes.
          description: "`kubectl stepwarden explain` on one of their workflows gives the cause and the fix."

  - name: stepwarden-agents
    rules:
      - alert: StepwardenAgentDown
        expr: max by (node) (up{job="stepwarden"}) == 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: The agent on {{ $labels.node }} does not answer.
          description: Steps there get no findings and no progress. Look at the agent's pod.
      - alert: StepwardenAbsent
        expr: absent(stepwarden_build_info)
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: No stepwarden agent is scraped.
          description: Check the DaemonSet, and that Prometheus selects the PodMonitor.
      - alert: StepwardenWatchDown
        expr: max by (node) (stepwarden_watch_up) == 0 or min by (node) (stepwarden_watch_age_seconds) > 300
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: The agent on {{ $labels.node }} cannot watch its pods.
          description: It ends no pod until it can. Its log gives the API server's answer.
      # The part `api` has the alert above.
      - alert: StepwardenDegraded
        expr: max by (node, part) (stepwarden_degraded{part!~"api"}) == 1
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: The agent on {{ $labels.node }} is degraded ({{ $labels.part }}).
          description: "`stepwarden doctor` in its pod says what is lost and how to fix it."
      - alert: StepwardenMayNotEndPods
        expr: sum by (node) (increase(stepwarden_actions_total{outcome="forbidden"}[15m])) > 0
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: The API server does not let the agent on {{ $labels.node }} end a pod.
          description: Its rules ask for more than its rights or an admission policy allow. Its log gives the refusal.
      - alert: StepwardenReportsLate
        expr: >-
          histogram_quantile(0.9, sum by (node, le) (rate(stepwarden_report_lag_seconds_bucket{kind="finding"}[10m])))
          > 10
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: Findings from {{ $labels.node }} take over 10 seconds to reach the API server.
          description: The server may be throttling the agent. See its API calls by result on the dashboard.

  - name: stepwarden-recorder
    rules:
      # A copy that stands by watches nothing.
      - alert: StepwardenHistoryIncomplete
        expr: max(stepwarden_recorder_watching) == 0 or max(up{job="stepwarden-recorder"}) == 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: No recorder watches every kind of run, so history will have a gap.
          description: "`stepwarden doctor` in an agent's pod says why."
      # With `usage.metrics` the runs have the label `run_namespace`, by which Alertmanager can route this.
      - alert: StepwardenRunsStuck
        expr: sum by (reason, run_namespace) (stepwarden_recorder_runs_stuck) > 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "{{ $value }} runs are stuck with {{ $labels.reason }}."
          description: "`kubectl stepwarden stuck -A` names them, with the cause and the fix."
      - alert: StepwardenNotificationsFail
        expr: >-
          sum by (receiver) (increase(stepwarden_recorder_notifications_dropped_total[30m])) > 0
          or (sum by (receiver) (stepwarden_recorder_notifications_queued) > 0
          unless sum by (receiver) (increase(stepwarden_recorder_notifications_sent_total[10m])) > 0)
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: Notifications to {{ $labels.receiver }} are dropped, or cannot be delivered.
          description: "`stepwarden doctor` in an agent's pod says why."
