import { expect } from "bun:test";
import { mkdir, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { type Agent, eventually, type Scene } from "../../harness/index.ts";
import { InotifyLimit } from "../sensors/inotify-limit.ts";
import type { Fault, Stage } from "./ordeal.ts";

const ballastOf = (t: Scene, agent: Agent) => t.node.path(join(agent.stateDir, "ballast"));
const watches = new InotifyLimit("max_inotify_watches");

/** The dead pod is ended while `part` is degraded, and `mend` alone brings that back. */
async function endure({ agent, provoke, long }: Stage, part: string, mend: () => Promise<unknown>): Promise<void> {
  const isDegraded = async () => (await agent.metric("degraded", { part })) === 1;
  await eventually(isDegraded);
  await provoke();
  await agent.waitForLog(({ outcome }) => outcome === "done");
  await Bun.sleep(long ? 120_000 : 0);
  expect(await isDegraded()).toBe(true);
  await mend();
  await eventually(async () => !(await isDegraded()));
}

/** The node runs out of something that the agent uses. */
export const SHORTAGES: Fault[] = [
  {
    name: "a full state disk",
    async before(t, agent) {
      await mkdir(agent.stateDir);
      await t.node.run(["mount", "-t", "tmpfs", "-o", "size=2m", "tmpfs", agent.stateDir]);
      t.defer(() => t.node.run(["umount", "--lazy", agent.stateDir]));
      await expect(writeFile(ballastOf(t, agent), Buffer.alloc(3 * 2 ** 20))).rejects.toThrow("ENOSPC");
    },
    run: (stage) => endure(stage, "journal", () => rm(ballastOf(stage.t, stage.agent))),
  },
  {
    name: "inotify watches that are exhausted",
    agent: { program: watches.program },
    run: (stage) => endure(stage, "progress-files", () => watches.raise(stage.agent)),
  },
];
