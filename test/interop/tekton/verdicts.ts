import { ref } from "../../harness/api.ts";
import { cause, Explainer, emptyRegistry } from "../../harness/explainer.ts";
import type { Case, Side } from "../case.ts";
import { step, submit } from "./task-runs.ts";

const IDLE = "trap 'exit 143' TERM; sleep 9000 & wait";

const explainerOf = ({ cluster, namespace }: Side) => new Explainer(cluster.node, namespace);
const task = (name: string, steps: object[], more = {}) => ({ name, taskSpec: { steps }, ...more });

function pipeline({ api }: Side, name: string, pipelineSpec: object, more = {}) {
  return api.create({ apiVersion: "tekton.dev/v1", ...ref("PipelineRun", name), spec: { pipelineSpec, ...more } });
}

async function waits(side: Side) {
  const { api } = side;
  const huge = { ...step("fit", "true"), computeResources: { requests: { memory: "900Gi" } } };
  const mounted = { ...step("push", "true"), volumeMounts: [{ name: "token", mountPath: "/token" }] };
  await pipeline(side, "huge", { tasks: [task("train", [huge])] });
  await pipeline(side, "pending", { tasks: [task("a", [step("a", "true")])] }, { status: "PipelineRunPending" });
  await submit(side, "secret", { steps: [mounted], volumes: [{ name: "token", secret: { secretName: "token" } }] });
  const busy = await pipeline(side, "busy", { tasks: [task("build", [step("fetch", "true"), step("compile", IDLE)])] });
  const explain = explainerOf(side);
  await explain.lists({ huge: "stuck Unschedulable", pending: "waiting Suspended", secret: "stuck VolumeStuck" });
  await explain.says("huge", {
    kind: "PipelineRun",
    code: 1,
    cause: cause("Unschedulable", "memory", "900Gi"),
    steps: [{ name: "train" }],
  });
  await explain.says("secret", { kind: "TaskRun", cause: cause("VolumeStuck", 'Secret "token"') });
  await explain.says("busy", {
    verdict: "running",
    code: 0,
    steps: [{ name: "build", progress: 'at "compile", step 2 of 2' }],
  });
  await api.patch(busy, { spec: { status: "Cancelled" } });
  await explain.says("busy", {
    verdict: "failed",
    cause: cause("Stopped", "PipelineRun"),
    steps: [{ excuse: "collateral" }],
  });
}

async function refusals(side: Side) {
  const quota = { apiVersion: "v1", ...ref("ResourceQuota", "team"), spec: { hard: { pods: "1" } } };
  await side.api.create(quota);
  await side.api.waitFor(quota, ({ status }) => status.used);
  await submit(side, "first", { steps: [step("a", IDLE)] });
  await side.api.waitFor(ref("Pod", "first-pod"));
  await pipeline(side, "next", { tasks: [task("build", [step("a", "true")])] });
  await pipeline(side, "invalid", { tasks: [{ name: "build", taskRef: { name: "absent", kind: "Task" } }] });
  const explain = explainerOf(side);
  await explain.says("next", { verdict: "waiting", cause: cause("QuotaExceeded", '"team" is full') });
  await explain.says("invalid", { verdict: "failed", cause: cause("DefinitionMissing", "absent") });
  const labels = { "pod-security.kubernetes.io/enforce": "restricted" };
  await side.api.patch(ref("Namespace", side.namespace), { metadata: { labels } });
  await submit(side, "refused", { steps: [step("a", "true")] });
  await explain.says("refused", { verdict: "failed", cause: cause("AdmissionRefused", "PodSecurity") });
}

async function failures(side: Side) {
  const registry = await emptyRegistry(side.cluster.node, side.cluster.dir);
  const tests = [
    { ...step("lint", "exit 9"), onError: "continue" },
    step("unit", "echo 2 tests failed; exit 3"),
    step("archive", "true"),
  ];
  await pipeline(side, "first", {
    tasks: [task("test", tests)],
    finally: [task("notify", [step("send", "sleep 1; exit 4")])],
  });
  await pipeline(side, "retried", {
    tasks: [task("flaky", [step("a", "exit $((1 - $(context.task.retry-count)))")], { retries: 1 })],
  });
  await pipeline(side, "late", { tasks: [task("slow", [step("a", IDLE)])] }, { timeouts: { pipeline: "20s" } });
  await pipeline(side, "tag", { tasks: [task("build", [{ ...step("a", "true"), image: `${registry.host}/app:v9` }])] });
  await submit(side, "late-step", { steps: [{ ...step("a", "sleep 60"), timeout: "2s" }] });
  await submit(side, "settings", {
    steps: [{ ...step("a", "true"), envFrom: [{ configMapRef: { name: "settings" } }] }],
  });
  const memory = { computeResources: { limits: { memory: "48Mi" } } };
  await submit(side, "oom", {
    steps: [
      { ...step("a", "sleep 2; (ulimit -v 400000; tail /dev/zero); sleep 2; exit 137"), ...memory },
      step("b", "true"),
    ],
  });
  const explain = explainerOf(side);
  const failed = (...why: Parameters<typeof cause>) => ({ verdict: "failed", code: 1, cause: cause(...why) });
  await explain.says("first", {
    ...failed("ContainerFailed", '"step-unit" exited 3'),
    steps: [
      { name: "test", log: ["2 tests failed"] },
      { name: "notify", exitCode: 4 },
    ],
  });
  await explain.says("first-test", { kind: "TaskRun", ...failed("ContainerFailed", "exited 3") });
  await explain.says("retried", {
    verdict: "succeeded",
    code: 0,
    history: [{ name: "flaky", attempt: 1, exitCode: 1 }],
  });
  await explain.says("late", failed("TimedOut", "20s"));
  await explain.says("late-step", failed("TimedOut", 'step "a"'));
  await explain.says("tag", failed("ImagePullFailed", "/app:v9", "not found"));
  await explain.says("settings", failed("ContainerNotStarted", /configmap "settings"/i));
  await explain.says("oom", failed("ContainerOOMKilled", '"step-a"'));
  await explain.lists({});
  await registry.stop();
}

export const verdicts: Case[] = Object.entries({ waits, refusals, failures }).map(([name, run]) => ({
  name: `explain-${name}`,
  wave: "faults",
  run,
}));
