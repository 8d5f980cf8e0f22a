import { inLanes } from "../harness/suite.ts";
import { PaperNode } from "./paper-node.ts";
import { launch, range, type Section } from "./section.ts";
import { memoryMiB } from "./usage.ts";

/** The agent starts on a node that is full of finished pods, as Argo leaves them without podGC. */
export const finishedPods: Section = async (t, show) => {
  for (const [count, kilobytes] of [
    [2000, 60],
    [100, 1000],
  ]) {
    const node = await new PaperNode(t, `finished-${count}`).create();
    await inLanes(range(count), 8, async (index) => void (await node.addFinishedPod(`s${index}`, kilobytes * 1000)));
    const { agent, pid, readyMs } = await launch(t, { args: node.flags });
    await Bun.sleep(5000);
    const followed = await agent.metric("pods");
    if (followed !== count) throw new Error(`the agent follows ${followed} pods of ${count}`);
    const measure = `Peak memory, ${count} finished pods of ${kilobytes} KB`;
    show({ measure, value: memoryMiB(pid, "VmHWM"), unit: "MiB", target: 110 });
    show({ measure: "  start to ready", value: readyMs, unit: "ms" });
    await agent.stop();
  }
};
