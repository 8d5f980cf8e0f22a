import { expect } from "bun:test";
import { eventually } from "../../harness/wait.ts";
import type { Case } from "../case.ts";
import type { Release } from "../dist.ts";
import { executorImage, INSTANCE_LABEL, loadExecutor, startArgo } from "./install.ts";
import { eventsOf, phaseOf, settled, shell, submit } from "./workflows.ts";

const twoSteps = {
  entrypoint: "main",
  templates: [
    { name: "main", steps: ["one", "two"].map((name) => [{ name, template: "work" }]) },
    { name: "work", container: shell("sleep 2") },
  ],
};

export const executorSkew: Case = {
  name: "executor-skew",
  wave: "timed",
  skip: (_release, others) => (others.length === 0 ? "it needs a second version of Argo" : undefined),
  async run(side) {
    const { cluster, release, others, namespace: instanceID, pods } = side;
    const rival = others.at(-1) as Release;
    await loadExecutor(cluster, rival);
    const { child: ours } = await startArgo(cluster, release, { instanceID });
    await using _ours = { [Symbol.asyncDispose]: () => ours.kill("SIGKILL") };
    await submit(side, "single", twoSteps);
    await submit(side, "shared", twoSteps, { [INSTANCE_LABEL]: instanceID });
    const created = (count: number) => eventually(() => pods.all("shared").length === count, { timeoutMs: 240_000 });

    // Left to chance, one controller can win every pod. So the first is stopped once it has made one.
    // It must not come back, since it could then write an old status over the new, and leave the workflow Running.
    await created(1);
    await ours.kill("SIGKILL");
    const { child: theirs } = await startArgo(cluster, rival, { instanceID });
    await using _theirs = { [Symbol.asyncDispose]: () => theirs.kill("SIGKILL") };
    await created(2);

    const workflows = await settled(side);
    const executors = pods.all("shared").map(({ spec }) => spec.initContainers[0].image);
    const events = await eventsOf(side, "ExecutorSkew", "Workflow");
    side.note(`one workflow ran ${executors.join(" and ")}; ${events[0]?.message ?? "nothing says so"}`);
    expect(executors).toEqual([release, rival].map(executorImage));
    expect(workflows.map(phaseOf)).toEqual(["Succeeded", "Succeeded"]);
    expect(events.map(({ involvedObject }) => involvedObject.name)).toEqual(side.withAgent ? ["shared"] : []);
    for (const { message } of events) for (const image of executors) expect(message).toContain(image);
  },
};
