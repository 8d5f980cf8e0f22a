import { expect } from "bun:test";
import { parseSize } from "../../../agent/base/units.ts";
import { clusterTest, eventually, forever, nodeName, ref, statusOf } from "../../harness/index.ts";
import { expectRefusal, GROWS_UNTIL_RAISED, RAISE, resourcesOf, shrinkNode, sized, take } from "./steps.ts";

const MiB = 2 ** 20;
const script = `${take(54)}; ${forever}`;

clusterTest("on a node that is short of room, a raise takes half of that, or is withheld", async (t) => {
  const agent = await t.startAgent(RAISE);
  const allocatable = parseSize((await t.api.get(ref("Node", nodeName))).status.allocatable.memory);
  const memory = `${Math.floor(allocatable / MiB) - 32 - 32 - 24}Mi`;
  const neighbour = await t.labelledPod({ main: { resources: { requests: { memory } } } });
  const [fits, late] = [
    await t.labelledPod({ script: `${GROWS_UNTIL_RAISED}; ${take(11)}; ${forever}`, main: sized() }),
    await t.labelledPod({ script: `while [ ! -e /scratch/go ]; do sleep 0.2; done; ${script}`, main: sized() }),
  ];
  await t.waitForFinding(fits, ({ message }) => message.includes("raised from 64Mi to 76Mi"));
  expect((await resourcesOf(t, fits)).requests.memory).toBe("44Mi");
  await t.release(late);
  await expectRefusal(t, agent, late, "deferred", 4);
  const { status } = await t.api.get(neighbour);
  expect(status.phase).toBe("Running");
});

clusterTest(
  "a raise that the whole node could not hold is infeasible, and is taken back if the agent could not know",
  async (t) => {
    await eventually(async () => (await t.api.request("GET", "/api/v1/pods")).items.length === 0);
    await shrinkNode(t, 280);
    const agent = await t.startAgent({ ...RAISE, deny: ["nodes"] });
    const resources = { requests: { memory: "256Mi" }, limits: { memory: "256Mi" } };
    const pod = await t.labelledPod({ script: `${take(215)}; ${forever}`, main: { resources } });
    await eventually(() =>
      agent.logs("decided").some(({ verdict, code }) => verdict === "refuse" && code === "infeasible"),
    );
    expect(await resourcesOf(t, pod)).toEqual(resources);
    expect(statusOf(await t.api.get(pod), "main").state).toHaveProperty("running");
  },
);
