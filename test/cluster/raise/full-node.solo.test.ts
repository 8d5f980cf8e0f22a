import { expect } from "bun:test";
import { parseSize } from "../../../agent/base/units.ts";
import { clusterTest, forever, nodeName, ref } from "../../harness/index.ts";
import { expectRefusal, RAISE, resourcesOf, sized, take } from "./steps.ts";

const MiB = 2 ** 20;
const script = `${take(54)}; ${forever}`;

clusterTest("on a node that is short of room, a raise is cut to fit, or else taken back", async (t) => {
  const agent = await t.startAgent(RAISE);
  const allocatable = parseSize((await t.api.get(ref("Node", nodeName))).status.allocatable.memory);
  const memory = `${Math.floor(allocatable / MiB) - 32 - 32 - 20}Mi`;
  const neighbour = await t.labelledPod({ main: { resources: { requests: { memory } } } });
  const [fits, late] = [
    await t.labelledPod({ script, main: sized() }),
    await t.labelledPod({ script: `while [ ! -e /scratch/go ]; do sleep 0.2; done; ${script}`, main: sized() }),
  ];
  await t.waitForFinding(fits, ({ message }) => message.includes("raised from 64Mi to 84Mi"));
  expect((await resourcesOf(t, fits)).requests.memory).toBe("52Mi");
  await t.release(late);
  await expectRefusal(t, agent, late, "deferred", 4);
  const { status } = await t.api.get(neighbour);
  expect(status.phase).toBe("Running");
});
