import { afterAll, expect, test } from "bun:test";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { PODS } from "../../../agent/base/resources.ts";
import { DECLARATIONS } from "../../../agent/engines/catalog.ts";
import { ENGINES } from "../../../agent/engines/index.ts";
import { findPodLayout } from "../../../agent/engines/pod-layout.ts";
import { Metrics } from "../../../agent/node/sinks/metrics/metrics.ts";
import { UsageMetrics } from "../../../agent/node/sinks/metrics/usage-metrics.ts";
import { RecorderMetrics } from "../../../agent/recorder/metrics.ts";
import alerts from "../../../deploy/chart/files/alerts.yaml";
import dashboard from "../../../deploy/chart/files/dashboard.json";
import { type Json, lacks, run, tool } from "../../harness/index.ts";
import { podUsage } from "../advice/runs.ts";
import { VirtualClock } from "../virtual-clock.ts";
import { chart } from "./render.ts";

const promTest = test.skipIf(await lacks("promtool"));
const rulesFile = join(chart, "files/alerts.yaml");
const rules: Json[] = alerts.groups.flatMap((group: Json) => group.rules);
const panelQueries = dashboard.panels.flatMap(({ targets = [] }) => targets.map(({ expr }) => expr));
const dir = mkdtempSync(join(tmpdir(), "stepwarden-alerts-"));
afterAll(() => rmSync(dir, { recursive: true }));

async function promtool(verb: string, name: string, content: object) {
  const file = join(dir, `${name}.yaml`);
  writeFileSync(file, JSON.stringify(content));
  return run([await tool("promtool"), verb, "rules", file]);
}

const lag = (node: string, fast: string) => ({
  [`stepwarden_report_lag_seconds_bucket{node="${node}",kind="finding",le="1"}`]: fast,
  [`stepwarden_report_lag_seconds_bucket{node="${node}",kind="finding",le="30"}`]: "0+5x60",
  [`stepwarden_report_lag_seconds_bucket{node="${node}",kind="finding",le="+Inf"}`]: "0+5x60",
});

/** A sample a minute. Each holds a fault, which is the one alert at minute 40 and none at the start, and its twins. */
const cases: Record<string, { fires: string; more?: string[]; series: Record<string, string> }> = {
  StepwardenNodeUnhealthy: {
    fires: 'node="bad"',
    series: { 'stepwarden_breaker_open{node="bad"}': "0x5 1x55", 'stepwarden_breaker_open{node="well"}': "0x60" },
  },
  StepwardenDeadPod: {
    fires: 'node="bad"',
    series: { 'stepwarden_dead_pods{node="bad"}': "1x60", 'stepwarden_dead_pods{node="ended"}': "0x37 1x2 0x20" },
  },
  StepwardenStepsStuck: {
    fires: 'reason="VolumeStuck"',
    series: {
      'stepwarden_findings_standing{node="a",reason="VolumeStuck"}': "2x60",
      'stepwarden_findings_standing{node="a",reason="ImagePullFailed"}': "1x20 0x2 1x38",
      'stepwarden_findings_standing{node="a",reason="ExecutorSkew"}': "1x60",
    },
  },
  StepwardenEndsManyPods: {
    fires: 'reason="SandboxLost"',
    series: {
      'stepwarden_actions_total{node="a",reason="SandboxLost",outcome="done"}': "0+1x60",
      'stepwarden_actions_total{node="b",reason="SandboxLost",outcome="done"}': "0+1x60",
      'stepwarden_actions_total{node="a",reason="VolumeStuck",outcome="done"}': "0+1x60",
      'stepwarden_actions_total{node="a",reason="VolumeStuck",outcome="abandoned"}': "0+9x60",
    },
  },
  StepwardenAgentDown: {
    fires: 'node="bad"',
    series: {
      'up{job="stepwarden",node="bad"}': "0x60",
      'up{job="stepwarden",node="restarted"}': "1x35 0x25",
      'up{job="other",node="well"}': "0x60",
    },
  },
  StepwardenAbsent: { fires: "", series: { 'stepwarden_build_info{node="a"}': "1x15" } },
  StepwardenWatchDown: {
    fires: 'node="bad"',
    series: {
      'stepwarden_watch_up{node="bad"}': "0x60",
      'stepwarden_watch_age_seconds{node="bad"}': "0+60x60",
      'stepwarden_watch_up{node="well"}': "1x37 0x23",
      'stepwarden_watch_age_seconds{node="well"}': "60x60",
    },
  },
  StepwardenDegraded: {
    fires: 'node="a",part="journal"',
    series: {
      'stepwarden_degraded{node="a",part="journal"}': "1x60",
      'stepwarden_degraded{node="a",part="oom"}': "1x20 0x40",
      'stepwarden_degraded{node="a",part="api"}': "1x60",
    },
  },
  StepwardenMayNotEndPods: {
    fires: 'node="bad"',
    series: {
      'stepwarden_actions_total{node="bad",outcome="forbidden"}': "0+1x60",
      'stepwarden_actions_total{node="well",outcome="disruption-budget"}': "0+1x60",
    },
  },
  StepwardenHistoryIncomplete: {
    fires: "",
    series: {
      'stepwarden_recorder_watching{pod="leader"}': "1x20 0x40",
      'stepwarden_recorder_watching{pod="standby"}': "0x60",
    },
  },
  StepwardenRunsStuck: {
    fires: 'reason="Unschedulable"',
    series: {
      'stepwarden_recorder_runs_stuck{reason="Unschedulable"}': "3x60",
      'stepwarden_recorder_runs_stuck{reason="CrashLoop"}': "0x35 1x25",
      'stepwarden_recorder_runs_stuck{reason="VolumeStuck"}': "0x60",
    },
  },
  StepwardenNotificationsFail: {
    fires: 'receiver="down"',
    more: ['receiver="refuses"'],
    series: {
      'stepwarden_recorder_notifications_queued{receiver="down"}': "0x10 4x50",
      'stepwarden_recorder_notifications_sent_total{receiver="down"}': "7x60",
      'stepwarden_recorder_notifications_dropped_total{receiver="refuses"}': "0x20 1x40",
      'stepwarden_recorder_notifications_queued{receiver="busy"}': "2x60",
      'stepwarden_recorder_notifications_sent_total{receiver="busy"}': "0+9x60",
      'stepwarden_recorder_notifications_dropped_total{receiver="busy"}': "1x60",
    },
  },
  StepwardenReportsLate: { fires: 'node="bad"', series: { ...lag("bad", "0x60"), ...lag("well", "0+5x60") } },
};

promTest("promtool accepts the alert rules", async () => {
  expect(await run([await tool("promtool"), "check", "rules", rulesFile])).toContain(`${rules.length} rules found`);
});

promTest.concurrent.each(rules.map(({ alert }) => alert))("%s fires for its fault and for no twin", async (alert) => {
  const { fires, more = [], series } = cases[alert];
  const expr = `count without (alertname, alertstate, severity) (ALERTS{alertname="${alert}",alertstate="firing"})`;
  const scenario = {
    interval: "1m",
    input_series: Object.entries(series).map(([name, values]) => ({ series: name, values })),
    promql_expr_test: [
      { expr, eval_time: "4m", exp_samples: [] },
      { expr, eval_time: "40m", exp_samples: [fires, ...more].map((labels) => ({ labels: `{${labels}}`, value: 1 })) },
    ],
  };
  expect(await promtool("test", alert, { rule_files: [rulesFile], tests: [scenario] })).toContain("SUCCESS");
});

promTest("every query of the dashboard is valid PromQL", async () => {
  const records = panelQueries.map((expr, index) => ({
    record: `panel:${index}`,
    expr: expr.replace(/\$__\w+/g, "5m"),
  }));
  expect(records.length).toBeGreaterThan(20);
  const output = await promtool("check", "dashboard", { groups: [{ name: "dashboard", rules: records }] });
  expect(output).toContain(`${records.length} rules found`);
});

promTest("the hours lost count a series' first run, and nothing from before the range", async () => {
  const { expr } = dashboard.panels.find(({ title }) => title === "Hours lost").targets[0];
  const series = {
    'failed_seconds_total{run_namespace="new"}': "_x40 7200x20",
    'retried_seconds_total{run_namespace="new"}': "_x50 3600x10",
    'failed_seconds_total{run_namespace="old"}': "9000x60",
  };
  const scenario = {
    interval: "1m",
    input_series: Object.entries(series).map(([name, values]) => ({ series: `stepwarden_recorder_${name}`, values })),
    promql_expr_test: [
      {
        expr: expr.replaceAll("$__range", "30m"),
        eval_time: "60m",
        exp_samples: [{ labels: '{run_namespace="new"}', value: 3 }],
      },
    ],
  };
  expect(await promtool("test", "lost", { tests: [scenario] })).toContain("SUCCESS");
});

test("the alerts name only reasons that exist", () => {
  const named = rules.flatMap(({ expr }) => /reason=~"(.*?)"/.exec(expr)?.[1].split("|") ?? []);
  expect(named).toContain("VolumeStuck");
  expect(DECLARATIONS.map(({ reason }) => reason)).toEqual(expect.arrayContaining(named));
});

/** Each metric, and each label that a query selects or groups by, as `metric` and `metric label`. */
function namesIn(query: string): string[] {
  const grouped = [...query.matchAll(/by \((.*?)\)/g)].flatMap(([, labels]) => labels.split(", "));
  return [...query.matchAll(/((?:stepwarden|process)_\w+)(\{.*?\})?/g)].flatMap(([, metric, selector = ""]) => {
    const labels = [...grouped, ...(selector.match(/\w+(?==)/g) ?? [])];
    return [metric, ...labels.filter((name) => name !== "node" && name !== "job").map((name) => `${metric} ${name}`)];
  });
}

function namesServed(text: string): string[] {
  return [...text.matchAll(/^(\w+)(\{.*\})? /gm)].flatMap(([, metric, labels = ""]) => [
    metric,
    ...(labels.match(/\w+(?==")/g) ?? []).map((name) => `${metric} ${name}`),
  ]);
}

test("every metric and label that the alerts and the dashboard name is one that the agent serves", async () => {
  const metrics = new Metrics(DECLARATIONS, ENGINES);
  metrics.actions.inc({ reason: "SandboxLost", remedy: "fail", outcome: "done" });
  metrics.refusals.inc({ reason: "SandboxLost", code: "kept" });
  new UsageMetrics(metrics.registry, new VirtualClock(), findPodLayout).observe("ci", podUsage());
  metrics.countRequest({ verb: "get", resource: PODS }, 200);
  const text = await metrics.render({
    reasons: [],
    engines: [],
    degraded: ["journal"],
    deadPods: 0,
    fallbacks: { finding: 0, progress: 0 },
    breakerOpen: false,
    watchUp: true,
    watchAgeMs: 0,
    writesQueued: 0,
  });
  const recorder = new RecorderMetrics(true);
  const sums = new Proxy({}, { get: () => 1 });
  recorder.runs.observe("ci", { endings: [["step", "TimedOut", 1]], durations: [[5, 1]], steps: [{ cured: 1 }], sums });
  recorder.addReceiver("slack/data");
  recorder.queued.set({ receiver: "slack/data" }, 0);
  recorder.setStuck([{ reason: "CrashLoop", namespace: "ci" }]);
  const served = namesServed(text + (await recorder.registry.metrics()));
  const wanted = [...panelQueries, ...rules.map(({ expr }) => expr)].flatMap(namesIn);
  expect(wanted).toContain("stepwarden_actions_total outcome");
  expect(wanted.filter((name) => !served.includes(name))).toEqual([]);
});

test("a node's first ended pod counts as an increase, since its series starts at zero", async () => {
  const { values } = await new Metrics(DECLARATIONS, ENGINES).actions.get();
  expect(values).toContainEqual({ labels: { reason: "SandboxLost", remedy: "evict", outcome: "done" }, value: 0 });
});
