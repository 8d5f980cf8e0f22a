import { expect } from "bun:test";
import { existsSync } from "node:fs";
import { join } from "node:path";
import type { Case } from "../case.ts";
import { ALWAYS, dying } from "./dead-pods.ts";
import { oneStep, phaseOf, settled, shell, submit } from "./workflows.ts";

/** Each workflow spends its budget and fails: one at the agent's hands, and one by its own exit code. */
export const retry: Case = {
  name: "retry",
  wave: "faults",
  agentOnly: true,
  config: { limits: { evictionsPerStep: 1 } },
  skip: ({ dir }) => (existsSync(join(dir, "argo")) ? undefined : "its folder has no `argo` command"),
  async run(side) {
    const { cluster, release, namespace, pods } = side;
    await submit(side, "dead", oneStep({ container: shell("true"), ...dying(side, ALWAYS) }));
    await submit(side, "exits", oneStep({ container: shell("exit 1"), ...dying(side, 1) }));
    await settled(side);
    await cluster.node.run(["rm", `/run/lives/${namespace}/exits`]);
    await cluster.node.run([join(release.dir, "argo"), "retry", "dead", "exits", `--namespace=${namespace}`]);
    const workflows = await settled(side);
    const counts = ["dead", "exits"].map((name) => pods.all(name).length);
    side.note(`${workflows.map(phaseOf).join(" and ")} after ${counts.join(" and ")} pods`);
    expect(counts).toEqual([4, 4]);
  },
};
