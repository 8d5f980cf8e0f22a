import { eventually, type Json } from "../harness/index.ts";
import { inLanes } from "../harness/suite.ts";
import { tally } from "../interop/case.ts";
import { PaperNode } from "./paper-node.ts";
import { launch, PATIENCE, range, type Section } from "./section.ts";
import { descriptors, inotifyWatches, memoryMiB, millicores } from "./usage.ts";

type Run = Record<string, number>;

/** No pods, the usual number, and then ten times that. Each writes once a second. */
export const scale: Section = async (t, show) => {
  const node = await new PaperNode(t, "scale").create();
  const pods: Json[] = [];
  const runs: Run[] = [];
  for (const count of [0, 110, 1100]) {
    await inLanes(range(count).slice(pods.length), 8, async (index) => {
      const pod = await node.addPod(`s${index}`);
      pods.push(pod);
      await Promise.all([node.run(pod), t.executorResult(pod)]);
    });
    await Bun.sleep(5000);
    const { agent, pid, readyMs } = await launch(t, { args: node.flags });
    const cpu = millicores(pid);
    for (const second of range(60)) {
      for (const pod of pods) node.write(pod, `${count + second}/9999`);
      await Bun.sleep(1000);
    }
    const run = {
      "start to ready (ms)": readyMs,
      "peak memory (MiB)": memoryMiB(pid, "VmHWM"),
      "CPU (millicores)": cpu(),
    };
    for (const [name, value] of Object.entries(run)) show({ measure: `${count} pods: ${name}`, value, unit: "" });
    runs.push(run);
    await agent.stop();
  }
  const [none, usual, tenfold] = runs as [Run, Run, Run];
  for (const [name, base] of Object.entries(none)) {
    const measure = `Ten times the pods: ${name.replace(/ \(.*/, "")}, above that of none`;
    show({ measure, value: ((tenfold[name] ?? 0) - base) / ((usual[name] ?? 0) - base), unit: "times", target: 10 });
  }
};

const CHURNED = 20_000;
const ALIVE = 100;
/** A heap that has been collected still varies by this much. */
const SLACK_MIB = 5;
const OUTPUTS_COMPLETED = "workflows.argoproj.io/report-outputs-completed";

/**
 * One pod in ten is Argo's. Each writes progress, but for one in a hundred, which is dead and stays until the agent has
 * evicted it. By the end of the first tenth, all the code that runs is loaded and compiled.
 */
export const churn: Section = async (t, show) => {
  const node = await new PaperNode(t, "churn").create();
  const { agent, pid } = await launch(t, { args: node.flags, config: { limits: { endsPerMinute: 600 } } });
  const alive: (() => Promise<void>)[] = [];
  const evictions: Promise<void>[] = [];
  let mostWatches = 0;
  const settle = async (when: string) => {
    await Promise.all(evictions);
    for (const end of alive.splice(0)) await end();
    await eventually(async () => (await agent.metric("pods")) + (await agent.metric("writes_queued")) === 0, PATIENCE);
    // The API server closes an idle connection after 90 s.
    await Bun.sleep(mostWatches > 0 ? 100_000 : 40_000);
    const usage = { memory: memoryMiB(pid), descriptors: descriptors(pid).length, watches: inotifyWatches(pid) };
    show({ measure: `${when}: resident memory`, value: usage.memory, unit: "MiB" });
    show({ measure: "  of which not backed by a file", value: memoryMiB(pid, "RssAnon"), unit: "MiB" });
    show({ measure: "  descriptors", value: usage.descriptors, unit: tally(descriptors(pid).sort()) });
    show({ measure: "  inotify watches", value: usage.watches, unit: "" });
    return usage;
  };
  const pass = async (index: number) => {
    const pod = await (index % 10 ? node.addLabelledPod() : node.addPod(`s${index}`, `flow-${index >> 8}`));
    if (index % 100 === 0) {
      mostWatches = Math.max(mostWatches, inotifyWatches(pid));
      await node.die(pod);
      return void evictions.push(t.api.waitGone(pod, PATIENCE));
    }
    const [result] = await Promise.all([index % 10 ? undefined : t.executorResult(pod), node.run(pod)]);
    node.write(pod, "1/2");
    alive.push(async () => {
      // Without this last act of the executor, the agent would hold the pod for eight minutes to wake Argo.
      if (result) await t.api.patch(result, { metadata: { labels: { [OUTPUTS_COMPLETED]: "true" } } });
      await node.remove(pod);
    });
    if (alive.length > ALIVE) await alive.shift()?.();
  };
  const start = await settle("At the start");
  const startedAt = performance.now();
  await inLanes(range(CHURNED / 10), 8, pass);
  show({
    measure: "Pods that come and go",
    value: CHURNED / 10 / ((performance.now() - startedAt) / 1000),
    unit: "a second",
  });
  const warm = await settle(`After ${CHURNED / 10} pods`);
  await inLanes(range(CHURNED).slice(CHURNED / 10), 8, pass);
  const end = await settle(`After ${CHURNED} pods`);
  if (mostWatches <= start.watches) throw new Error("the agent watched no pod's folder, so none could have leaked");
  show({ measure: "  inotify watches on the way, most", value: mostWatches, unit: "" });
  show({ measure: "  peak memory", value: memoryMiB(pid, "VmHWM"), unit: "MiB" });
  show({ measure: "  pods evicted on the way", value: evictions.length, unit: "" });
  show({ measure: "  descriptors gained", value: end.descriptors - start.descriptors, unit: "", target: 0 });
  show({ measure: "  inotify watches gained", value: end.watches - start.watches, unit: "", target: 0 });
  show({
    measure: "  memory gained since the start",
    value: end.memory - start.memory,
    unit: "MiB",
    target: 15,
  });
  show({
    measure: "  memory gained since the first tenth",
    value: end.memory - warm.memory,
    unit: "MiB",
    target: SLACK_MIB,
  });
};
