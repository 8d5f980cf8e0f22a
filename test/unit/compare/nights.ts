import { describeComparison } from "../../../agent/runs/compare/describe.ts";
import { PROGRESS_ANNOTATION } from "../../../proto/names.ts";
import { ask, meta } from "../explain/objects.ts";
import { fakeClusters } from "../recorder/fake-cluster.ts";

const MI = 2 ** 20;
export const digestOf = (letter) => `sha256:${letter.repeat(64)}`;

/** Plays the runs of a template to a real recorder, on virtual time. Each is a Workflow of `fetch` and then `train`. */
export function nightly() {
  const newCluster = fakeClusters();
  return async () => {
    const c = newCluster();
    let recorder = await c.startRecorder();
    let count = 0;
    const objects = () => ({
      ...Object.fromEntries(
        ["workflows", "pods", "runrecords", "templaterecords"].map((plural) => [plural, c.all(plural)]),
      ),
      nowMs: c.clock.wall(),
    });
    return {
      c,
      objects,
      /** Unless it `stays`, it is deleted once it is recorded. One that `runs` is left so many seconds into `train`.
 One that `isFresh` is left as it ends, and one that `hasEnded` appears at once. */
      async play(given = {}) {
        const run = { name: `night-${++count}`, ...given };
        const { workflow, pods, seconds } = build(
          { time: (seconds = 0) => c.time(seconds - (run.hasEnded ? 40 : 0)) },
          run,
        );
        if (!run.hasEnded) await c.pass(seconds);
        c.put("workflows", workflow);
        for (const pod of pods) c.put("pods", pod);
        if (run.runs !== undefined || run.isFresh || run.hasEnded) return run.name;
        await c.pass(18);
        const { namespace } = workflow.metadata;
        if (!run.stays) c.remove("workflows", run.name, namespace);
        if (!run.stays) for (const pod of pods) c.remove("pods", pod.metadata.name, namespace);
        return run.name;
      },
      async repeat(times, make = (_night) => ({})) {
        for (let night = 0; night < times; night++) await this.play(make(night));
      },
      async restart() {
        recorder.stop();
        await c.pass(2);
        recorder = await c.startRecorder();
        await c.pass(3);
      },
      ask: (name = `night-${count}`) => ask(name, objects()),
      async say(name?) {
        return describeComparison(await this.ask(name), c.clock.wall()).map(({ label, text }) => `${label}: ${text}`);
      },
    };
  };
}

function build(c, run) {
  const { name, namespace = "ci", template = "nightly", seconds = 20, exits = [0], nodes = ["n1"], runs } = run;
  const { parameters = {}, env = {}, command = ["train"], image = "app:1", digest = "a", limit = "1Gi" } = run;
  const container = {
    name: "main",
    image,
    command,
    env: Object.entries(env).map(([name, value]) => ({ name, value })),
  };
  const attempts = [
    { step: "fetch", suffix: "", seconds: 10, exitCode: 0, node: "n1" },
    ...exits.map((exitCode, n) => ({
      ...{ step: "train", suffix: `(${n})`, seconds: runs ?? seconds, node: nodes[n] ?? nodes[0] },
      exitCode: runs === undefined ? exitCode : undefined,
    })),
  ];
  const phaseOf = (exitCode) => (exitCode === undefined ? "Running" : exitCode ? "Failed" : "Succeeded");
  const title = (step) => (run.isExitHandler && step === "train" ? `${name}.onExit` : step);
  const [graph, pods] = [{}, []];
  let elapsed = 0;
  for (const [n, { step, suffix, seconds, exitCode, node }] of attempts.entries()) {
    const [id, startedAt, phase] = [`${name}-${n}`, c.time(elapsed), phaseOf(exitCode)];
    elapsed += seconds;
    const finishedAt = exitCode === undefined ? undefined : c.time(elapsed);
    const names = { name: `${name}.${step}${suffix}`, displayName: title(step) + suffix, templateName: step };
    graph[id] = { id, ...names, type: "Pod", phase, startedAt, finishedAt, progress: run.progress };
    const own = step === "train" ? run : {};
    const measured = { name: "main", role: "main", samples: 9, peakBytes: (own.peakMi ?? 100) * MI };
    const usage = {
      ...{ version: 1, pod: {}, template, step, succeeded: !exitCode, nodeType: own.nodeType ?? "m5.large" },
      containers: [{ ...measured, limits: { memoryBytes: 1024 * MI } }],
    };
    const annotations = {
      "workflows.argoproj.io/node-id": id,
      [PROGRESS_ANNOTATION]: own.written,
      "stepwarden/usage": finishedAt && JSON.stringify(usage),
    };
    const scheduledAt = c.time(elapsed - seconds + (own.unscheduled ?? 0));
    const state = finishedAt
      ? { terminated: { exitCode, reason: (exitCode && own.reason) || "Error", startedAt: scheduledAt, finishedAt } }
      : { running: { startedAt } };
    const spec = step === "train" ? { image, resources: { limits: { memory: limit } } } : { image: "fetch:1" };
    const imageID = `app@${digestOf(step === "train" ? digest : "f")}`;
    const conditions = ["PodScheduled", "PodReadyToStartContainers", "Initialized"].map((type) => ({
      type,
      status: "True",
      lastTransitionTime: scheduledAt,
    }));
    pods.push({
      metadata: meta(id, `Workflow/${name}`, {
        namespace,
        creationTimestamp: startedAt,
        annotations: JSON.parse(JSON.stringify(annotations)),
      }),
      spec: { nodeName: node, restartPolicy: "Never", containers: [{ name: "main", ...spec }] },
      status: {
        phase,
        conditions,
        containerStatuses: [{ name: "main", state, restartCount: 0, imageID, ...own.status }],
      },
    });
  }
  const phase = phaseOf(attempts.at(-1).exitCode);
  const children = Object.keys(graph).slice(1);
  const retry = { id: `${name}-r`, name: `${name}.train`, displayName: title("train"), type: "Retry", phase, children };
  graph[`${name}-0`].children = [retry.id];
  const templates = [
    { name: "fetch", container: { image: "fetch:1" } },
    { name: "train", container, activeDeadlineSeconds: run.deadline },
  ];
  const workflow = {
    metadata: meta(name, undefined, {
      namespace,
      creationTimestamp: c.time(),
      annotations: { "stepwarden/template": template },
    }),
    spec: {
      templates,
      arguments: { parameters: Object.entries(parameters).map(([name, value]) => ({ name, value })) },
    },
    status: {
      phase,
      startedAt: c.time(),
      finishedAt: runs === undefined ? c.time(elapsed) : undefined,
      nodes: { ...graph, [retry.id]: retry },
    },
  };
  return { workflow, pods, seconds: elapsed };
}
