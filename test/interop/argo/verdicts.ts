import { expect } from "bun:test";
import { gzipSync } from "node:zlib";
import { ref } from "../../harness/api.ts";
import { cause, Explainer, emptyRegistry } from "../../harness/explainer.ts";
import { type Case, type Side, times } from "../case.ts";
import { isAtLeast } from "../dist.ts";
import { ALWAYS, dying } from "./dead-pods.ts";
import { IDLE, isFinished, oneStep, running, settled, shell, submit } from "./workflows.ts";

const explainerOf = ({ cluster, namespace }: Side) => new Explainer(cluster.node, namespace);
const ended = ({ api }: Side, name: string) => api.waitFor(ref("Workflow", name), isFinished, { timeoutMs: 300_000 });

/** A DAG whose tasks each have a template of their own name. */
function dag(tasks: Record<string, { template: object; task?: object }>, more = {}) {
  const entries = Object.entries(tasks);
  const main = { name: "main", dag: { tasks: entries.map(([name, { task }]) => ({ name, template: name, ...task })) } };
  return {
    entrypoint: "main",
    templates: [main, ...entries.map(([name, { template }]) => ({ name, ...template }))],
    ...more,
  };
}

const runs = (script: string, more = {}) => ({ container: shell(script), ...more });

async function waits(side: Side) {
  const { api, release } = side;
  const registry = await emptyRegistry(side.cluster.node, side.cluster.dir);
  const lock = (kind: string, value: object) =>
    isAtLeast(release, "3.6.0") ? { [kind === "mutex" ? "mutexes" : "semaphores"]: [value] } : { [kind]: value };
  const mutex = { synchronization: lock("mutex", { name: "deploy" }) };
  const semaphore = { synchronization: lock("semaphore", { configMapKeyRef: { name: "limits", key: "db" } }) };
  await api.create({ ...ref("ConfigMap", "limits"), data: { db: "1" } });
  await submit(side, "holder", oneStep(runs(IDLE, semaphore), mutex));
  await running(side, "holder");
  const secret = { container: shell("true", { envFrom: [{ secretRef: { name: "token" } }] }) };
  const specs = {
    "second-in-line": oneStep(runs("true"), mutex),
    "step-in-line": oneStep(runs("true", semaphore)),
    suspended: oneStep(runs("true"), { suspend: true }),
    approval: oneStep({ suspend: {} }),
    tag: oneStep({ container: shell("true", { image: `${registry.host}/app:v9` }) }),
    secret: oneStep(secret),
    huge: oneStep({ container: shell("true", { resources: { requests: { memory: "900Gi" } } }) }),
    backoff: oneStep(runs("exit 1", { retryStrategy: { limit: 1, backoff: { duration: "1h" } } })),
    narrow: dag({ a: { template: runs(IDLE) }, b: { template: runs(IDLE) } }, { parallelism: 1 }),
  };
  for (const [name, spec] of Object.entries(specs)) await submit(side, name, spec);
  const explain = explainerOf(side);
  await explain.lists({
    "second-in-line": "waiting WaitingForLock",
    "step-in-line": "waiting WaitingForLock",
    suspended: "waiting Suspended",
    approval: "waiting Suspended",
    backoff: "waiting RetryBackoff",
    tag: "stuck ImagePullFailed",
    secret: "stuck ContainerNotStarted",
    huge: "stuck Unschedulable",
  });
  const held = `, which is held by Workflow "${side.namespace}/holder"`;
  await explain.says("second-in-line", { code: 0, cause: cause("WaitingForLock", `mutex "deploy"${held}`) });
  await explain.says("step-in-line", {
    cause: cause("WaitingForLock", `semaphore "limits/db"${held}`),
    steps: [{ name: "work" }],
  });
  await explain.says("tag", { code: 1, cause: cause("ImagePullFailed", "/app:v9", "not found") });
  await explain.says("secret", { cause: cause("ContainerNotStarted", 'Secret "token"') });
  await explain.says("huge", { cause: cause("Unschedulable", "Insufficient memory", "memory=900Gi") });
  await explain.says("backoff", { history: [{ name: "work", exitCode: 1 }] });
  await explain.says("narrow", { verdict: "running", notes: [cause("ParallelismLimit", "parallelism of 1")] });
  await registry.stop();

  await api.patch(ref("Workflow", "holder"), { spec: { shutdown: "Terminate" } });
  await ended(side, "holder");
  await explain.says("holder", { verdict: "failed", cause: cause("Stopped"), steps: [{ excuse: "collateral" }] });
}

async function refusals(side: Side) {
  const quota = { apiVersion: "v1", ...ref("ResourceQuota", "team"), spec: { hard: { pods: "1" } } };
  const limits = [{ type: "Container", max: { memory: "256Mi" } }];
  await side.api.create(quota);
  await side.api.create({ apiVersion: "v1", ...ref("LimitRange", "small"), spec: { limits } });
  await side.api.waitFor(quota, ({ status }) => status.used);
  await submit(side, "first", oneStep(runs(IDLE)));
  await running(side, "first");
  await submit(side, "next", oneStep(runs("true")));
  await submit(side, "large", oneStep({ container: shell("true", { resources: { limits: { memory: "1Gi" } } }) }));
  await submit(side, "invalid", { entrypoint: "absent", templates: [{ name: "main", ...runs("true") }] });
  const explain = explainerOf(side);
  await explain.says("next", { verdict: "waiting", cause: cause("QuotaExceeded", '"team" is full') });
  await explain.says("large", { verdict: "failed", cause: cause("LimitRangeViolated", "256Mi") });
  await explain.says("invalid", { verdict: "failed", cause: cause("InvalidDefinition", "absent") });
  await explain.lists({ next: "waiting QuotaExceeded" });
}

async function failures(side: Side) {
  const { api } = side;
  const specs = {
    first: dag({
      lint: { template: runs("exit 9"), task: { continueOn: { failed: true } } },
      load: { template: runs("echo no such table; exit 3"), task: { dependencies: ["lint"] } },
      slow: { template: runs("sleep 20; exit 4"), task: { dependencies: ["lint"] } },
      publish: { template: runs("true"), task: { dependencies: ["load"] } },
    }),
    retried: oneStep(runs("exit $((1 - {{retries}}))", { retryStrategy: { limit: 1 } })),
    exhausted: oneStep(runs("echo try {{retries}}; exit 1", { retryStrategy: { limit: 1 } })),
    late: oneStep(runs(IDLE), { activeDeadlineSeconds: 30 }),
    "late-step": oneStep(runs(IDLE, { activeDeadlineSeconds: 15 })),
    collected: oneStep(runs("exit 127"), { podGC: { strategy: "OnPodCompletion" } }),
  };
  for (const [name, spec] of Object.entries(specs)) await submit(side, name, spec);
  await settled(side);
  const explain = explainerOf(side);
  const first = {
    ...{ verdict: "failed", code: 1, cause: cause("ContainerFailed", '"main" exited 3') },
    steps: [
      { name: "load", log: ["no such table"] },
      { name: "slow", exitCode: 4 },
    ],
    history: [{ name: "lint", excuse: "tolerated" }],
  };
  await explain.says("first", first);
  await explain.says("retried", {
    verdict: "succeeded",
    code: 0,
    history: [{ name: "work", attempt: 1, exitCode: 1 }],
  });
  await explain.says("exhausted", {
    verdict: "failed",
    steps: [{ attempt: 2, log: ["try 1"] }],
    history: [{ attempt: 1 }],
  });
  await explain.says("late", { verdict: "failed", cause: cause("TimedOut", "deadline of 30s") });
  await explain.says("late-step", { verdict: "failed", cause: cause("TimedOut") });
  await explain.says("collected", {
    cause: cause("ContainerFailed", "exited 127"),
    steps: [{ pod: { state: "deleted" } }],
  });

  // Argo compresses only a status of over 1 MiB, so these real nodes are packed as it would pack them.
  const { status } = await api.get(ref("Workflow", "first"));
  const compressedNodes = gzipSync(JSON.stringify(status.nodes)).toString("base64");
  await api.patch(ref("Workflow", "first"), { status: { nodes: null, compressedNodes } });
  await explain.says("first", first);
}

/** Skipped steps make no pods, and each keeps its long `when` in its node. */
async function compressed(side: Side) {
  const skip = {
    name: "skip",
    template: "work",
    withItems: times(300, String),
    when: `{{item}}${"0".repeat(4000)}x == never`,
  };
  const main = { name: "main", steps: [[{ ...skip, when: `x${skip.when}` }], [{ name: "last", template: "work" }]] };
  await submit(side, "wide", { entrypoint: "main", templates: [main, { name: "work", ...runs("exit 5") }] });
  expect((await ended(side, "wide")).status.compressedNodes).toBeString();
  await explainerOf(side).says("wide", { verdict: "failed", warnings: [], steps: [{ name: "last", exitCode: 5 }] });
}

async function schedule(side: Side) {
  const cron = (name: string, when: string, workflowSpec: object) => {
    const times = isAtLeast(side.release, "3.6.0") ? { schedules: [when] } : { schedule: when };
    return side.api.create({
      apiVersion: "argoproj.io/v1alpha1",
      ...ref("CronWorkflow", name),
      spec: { ...times, workflowSpec },
    });
  };
  const often = await cron("often", "* * * * *", oneStep(runs("exit 6")));
  await cron("never", "0 0 30 2 *", oneStep(runs("true")));
  const template = await side.api.create({
    apiVersion: "argoproj.io/v1alpha1",
    ...ref("WorkflowTemplate", "absent"),
    spec: oneStep(runs("true")),
  });
  // The controller drops a CronWorkflow whose template is not yet in its cache.
  await Bun.sleep(5000);
  const broken = await cron("broken", "* * * * *", { workflowTemplateRef: { name: "absent" } });
  for (const each of [often, broken]) await side.api.waitFor(each, ({ status }) => status?.lastScheduledTime);
  await side.api.delete(template);
  await side.api.patch(often, { spec: { suspend: true } });
  const explain = explainerOf(side);
  await explain.says("cwf/never", { verdict: "waiting", cause: cause("NotDue") });
  await explain.says("broken", { verdict: "stuck", cause: cause("SubmissionFailed", "absent") });
  await explain.says("often", {
    kind: "CronWorkflow",
    latestRun: { kind: "Workflow" },
    verdict: "failed",
    steps: [{ exitCode: 6 }],
  });
}

async function findings(side: Side) {
  const { api } = side;
  const limited = (script: string) => shell(script, { resources: { limits: { memory: "192Mi" } } });
  const oom = "sleep 2; (ulimit -v 400000; tail /dev/zero); sleep 2";
  // With no DAG around it, the step's pod has the Workflow's own name.
  const bare = (script: string) => ({ entrypoint: "main", templates: [{ name: "main", container: limited(script) }] });
  await submit(side, "reborn", bare(`${oom}; exit 137`));
  await submit(side, "hidden", bare(oom));
  await submit(side, "evicted", oneStep(runs("true", dying(side, 1))));
  await submit(side, "dead", oneStep(runs("true", dying(side, ALWAYS))));
  await submit(side, "busy", oneStep(runs(`echo 3/8 >$ARGO_PROGRESS_FILE; ${IDLE}`)));
  const explain = explainerOf(side);
  const failed = await ended(side, "reborn");
  await explain.says("reborn", { verdict: "failed", cause: cause("ContainerOOMKilled", "192Mi") });
  await api.delete(failed);
  await api.waitGone(ref("Pod", "reborn"));
  await explain.says("reborn", { kind: "Workflow", verdict: "failed", deleted: true });
  await submit(side, "reborn", bare("true"));
  await ended(side, "reborn");
  const clean = { verdict: "succeeded", code: 0, pods: [], history: [] };
  await explain.says("reborn", { kind: "Workflow", ...clean });
  await explain.says("pod/reborn", clean);

  const initOom = { cause: cause("InitContainerOOMKilled"), action: expect.stringMatching(/^evicted/) };
  await explain.says("hidden", { verdict: "succeeded", code: 1, cause: cause("ContainerOOMKilled") });
  await explain.says("evicted", { verdict: "succeeded", code: 0, history: [{ name: "work", ...initOom }] });
  await explain.says("busy", { verdict: "running", steps: [{ name: "work", progress: "3/8" }] });
  await ended(side, "dead");
  await explain.says("dead", { verdict: "failed", cause: initOom.cause, history: [initOom, initOom] });
}

const withoutAgent = { waits, refusals, failures, compressed, schedule };

export const verdicts: Case[] = [
  ...Object.entries(withoutAgent).map(([name, run]): Case => ({ name: `explain-${name}`, wave: "faults", run })),
  { name: "explain-findings", wave: "faults", agentOnly: true, run: findings },
];
