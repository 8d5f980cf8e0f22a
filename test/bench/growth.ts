import { eventually, type Json } from "../harness/index.ts";
import { inLanes } from "../harness/suite.ts";
import { PaperNode } from "./paper-node.ts";
import { launch, PATIENCE, range, type Section } from "./section.ts";
import { descriptors, inotifyWatches, memoryMiB, millicores } from "./usage.ts";

/** The usual number of pods, and then ten times that. Each writes once a second. */
export const scale: Section = async (t, show) => {
  const node = await new PaperNode(t, "scale").create();
  const pods: Json[] = [];
  const runs: Record<string, number>[] = [];
  for (const count of [110, 1100]) {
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
  for (const [name, value] of Object.entries(runs[1] ?? {})) {
    const measure = `Ten times the pods: ${name.replace(/ \(.*/, "")}`;
    show({ measure, value: value / (runs[0]?.[name] ?? 0), unit: "times", target: 10 });
  }
};

const CHURNED = 20_000;
const ALIVE = 100;

/** One pod in ten is Argo's. Each writes progress, but for one in a hundred, which is dead and gets a finding. */
export const churn: Section = async (t, show) => {
  const node = await new PaperNode(t, "churn").create();
  const { agent, pid } = await launch(t, { args: node.flags });
  const alive: Json[] = [];
  const settle = async (when: string) => {
    for (const pod of alive.splice(0)) await node.remove(pod);
    await eventually(async () => (await agent.metric("pods")) + (await agent.metric("writes_queued")) === 0, PATIENCE);
    await Bun.sleep(40_000);
    show({ measure: `${when}: resident memory`, value: memoryMiB(pid), unit: "MiB" });
    show({ measure: "  of which not backed by a file", value: memoryMiB(pid, "RssAnon"), unit: "MiB" });
    show({ measure: "  descriptors", value: descriptors(pid), unit: "" });
    show({ measure: "  inotify watches", value: inotifyWatches(pid), unit: "", target: 0 });
  };
  const pass = async (index: number) => {
    const pod = await (index % 10 ? node.addLabelledPod() : node.addPod(`s${index}`, `flow-${index >> 8}`));
    await (index % 100 === 0 ? node.die(pod) : node.run(pod).then(() => node.write(pod, "1/2")));
    if (alive.push(pod) > ALIVE) await node.remove(alive.shift());
  };
  await settle("At the start");
  await inLanes(range(CHURNED / 10), 8, pass);
  await settle(`After ${CHURNED / 10} pods`);
  await inLanes(range(CHURNED).slice(CHURNED / 10), 8, pass);
  await settle(`After ${CHURNED} pods`);
  show({ measure: "  findings raised on the way", value: await agent.metric("findings_total"), unit: "" });
};
