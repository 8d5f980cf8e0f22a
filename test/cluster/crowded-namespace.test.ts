import { expect } from "bun:test";
import { clusterTest, faults } from "../harness/index.ts";
import { inLanes } from "../harness/suite.ts";

clusterTest("among many Events, a pod's own are found without a scan of the namespace", async (t) => {
  const involvedObject = { kind: "Pod", name: "other", namespace: t.namespace };
  const names = Array.from({ length: 1100 }, (_, i) => `${i % 2 ? "a" : "z"}.${i}`);
  // A predecessor of the same name has left more than a page of Events.
  names.push(...Array.from({ length: 30 }, (_, i) => `step.0${i}`));
  await inLanes(names, 8, (name) =>
    t.api.create({
      kind: "Event",
      metadata: { name },
      involvedObject,
      reason: "FailedCreatePodSandBox",
      message: "CNI",
    }),
  );
  const agent = await t.startAgent();
  const pod = await t.labelledPod({ ...faults.badSysctl(), name: "step" });
  expect(await t.waitForFinding(pod, "SandboxFailed")).toMatchObject({ cause: "invalid-spec" });

  const lists = agent.calls().filter(({ verb, resource }) => verb === "list" && resource === "events");
  expect(lists.length).toBeGreaterThan(1);
  for (const { uri, code } of lists) expect([uri.includes("fieldSelector"), code]).toEqual([false, 200]);

  await agent.stop();
  const plain = await t.startAgent({ config: { seekEvents: false } });
  await plain.waitForLog(({ msg, cause }) => msg === "found" && cause === "invalid-spec");
  const uris = plain
    .calls()
    .flatMap(({ verb, resource, uri }) => (verb === "list" && resource === "events" ? uri : []));
  expect([uris.some((uri) => uri.includes("fieldSelector")), uris.some((uri) => uri.includes("continue"))]).toEqual([
    true,
    false,
  ]);
});
