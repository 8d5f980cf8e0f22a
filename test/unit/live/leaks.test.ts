import { heapStats } from "bun:jsc";
import { expect, test } from "bun:test";
import { podObject, runs } from "../rules/objects.ts";
import { ok } from "./fake-sinks.ts";
import { DEAD, liveAgents } from "./live-agent.ts";

const PODS = 500;
const ARGO = "workflows.argoproj.io";
const RUNNING = { phase: "Running", containers: [runs("wait"), runs("main")] };
const UNFINISHED = {
  uid: "result",
  labels: { [`${ARGO}/workflow`]: "owner", [`${ARGO}/report-outputs-completed`]: "false" },
  ownerReferences: [{ uid: "owner-uid" }],
};
const startAgent = liveAgents();

test("nothing of a deleted pod is held an hour later, although Argo never answers a wake", async () => {
  const live = await startAgent(({ name }) => (name === "owner-1" ? ok({ metadata: UNFINISHED }) : undefined));
  const objectsAfterRound = async (round) => {
    for (let index = 0; index < PODS; index++) {
      const pod = podObject(index % 10 ? RUNNING : DEAD, undefined, `${round}-${index}`);
      await live.put(pod);
      await live.clock.advanceAsync(20);
      await live.remove(pod);
    }
    await live.clock.advanceAsync(3_600_000);
    expect(live.calls.filter(({ verb, name }) => verb === "patch" && name === "owner-1").length).toBeGreaterThan(PODS);
    live.calls.length = 0;
    live.lines.length = 0;
    Bun.gc(true);
    return heapStats().objectCount;
  };
  const warm = await objectsAfterRound(1);
  // A pod that is held takes tens of objects, and compiling code adds a few hundred in all.
  expect((await objectsAfterRound(2)) - warm).toBeLessThan(4 * PODS);
});
