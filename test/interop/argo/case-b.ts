import { expect } from "bun:test";
import type { Json } from "../../harness/api.ts";
import { eventually } from "../../harness/wait.ts";
import { type Case, tally, times } from "../case.ts";
import type { Release } from "../dist.ts";
import { executorImage, INSTANCE_LABEL, loadExecutor, startArgo } from "./install.ts";
import { eventsOf, shell, submit } from "./workflows.ts";

const WIDTH = 4;

const fanOut = {
  entrypoint: "main",
  templates: [
    { name: "main", steps: [times(WIDTH, (index) => ({ name: `step-${index}`, template: "work" }))] },
    { name: "work", container: shell("true") },
  ],
};

export const caseB: Case = {
  name: "B-skew",
  wave: "bulk",
  skip: (_release, others) => (others.length === 0 ? "it needs a second version of Argo" : undefined),
  async run(side) {
    const { cluster, release, others, namespace, pods } = side;
    const rival = others.at(-1) as Release;
    await loadExecutor(cluster, rival);
    const controllers = await Promise.all(
      [release, rival].map((each) => startArgo(cluster, each, { instanceID: namespace })),
    );
    const executorsOf = (name: string) => new Set(pods.all(name).map(({ spec }) => spec.initContainers[0].image));
    const names: string[] = [];
    try {
      // The two race for each pod, and the first to start wins them all.
      for (const { log } of controllers)
        await eventually(async () => /Current Worker Numbers/i.test(await Bun.file(log).text()));
      await Bun.sleep(5000);
      while (names.length < 8 && !names.some((name) => executorsOf(name).size > 1)) {
        const name = `raced-${names.length}`;
        names.push(name);
        await submit(side, name, fanOut, { [INSTANCE_LABEL]: namespace });
        await eventually(() => pods.all(name).length === WIDTH, { timeoutMs: 120_000 });
      }
      await submit(side, "single", fanOut);
      await eventually(() => pods.all("single").length === WIDTH && pods.live().length === 0, { timeoutMs: 600_000 });
    } finally {
      await Promise.all(controllers.map(({ child }) => child.kill("SIGKILL")));
    }
    const skewed = names.filter((name) => executorsOf(name).size > 1);
    const events = await eventsOf(side, "ExecutorSkew", "Workflow");
    const images = pods.all(skewed[0]).map(({ spec }) => spec.initContainers[0].image.split(":")[1]);
    side.note(`one workflow's executors: ${tally(images)}; ${events[0]?.message ?? "nothing says so"}`);
    expect(skewed).toHaveLength(1);
    expect(events.map(({ involvedObject }: Json) => involvedObject.name)).toEqual(side.withAgent ? skewed : []);
    for (const { message } of events)
      for (const each of [release, rival]) expect(message).toContain(executorImage(each));
  },
};
