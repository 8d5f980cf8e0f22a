import { expect } from "bun:test";
import { consistently, eventually } from "../../harness/index.ts";

export async function expectRefusal(t, agent, pod, code, mostRequests) {
  await eventually(() => agent.logs("decided").some((line) => line.verdict === "refuse" && line.code === code));
  await consistently(() => resizesOf(agent).length <= mostRequests, 4000);
  const { spec, status } = await t.api.get(pod);
  const { resources } = (spec.initContainers ?? spec.containers).at(-1);
  expect([resources.requests.memory, resources.limits.memory]).toEqual(["32Mi", "64Mi"]);
  expect([status.phase, (await t.events(pod)).at(-1)?.reason]).toEqual([
    expect.not.stringMatching("Failed"),
    "MemoryNearLimit",
  ]);
}
