import { expect, test } from "bun:test";
import { evictionsIn } from "../../../agent/node/engines/argo/evictions.ts";
import { ended, podObject } from "../rules/objects.ts";
import { ok, refusal } from "./fake-sinks.ts";
import { DEAD, liveAgents } from "./live-agent.ts";

const liveAgent = liveAgents();

/** Our task result after these pods, in order. A name in capitals was not evicted. */
function annotationsAfter(uids) {
  const report = (uid, n) =>
    JSON.stringify({ version: 1, node: "n", pod: "p", uid, time: `2030-01-0${n + 1}`, findings: [] });
  return Object.fromEntries(
    uids.flatMap((uid, n) => [
      [`stepwarden/pod-${uid}`, report(uid, n)],
      ...(uid === uid.toLowerCase() ? [[`stepwarden/evicted-${uid}`, "SandboxLost"]] : []),
    ]),
  );
}

test.each([
  [["a", "b", "OWN"], ["a", "b"], []],
  [["a", "b", "FAILED", "OWN"], [], ["a", "b"]],
  [["a", "FAILED", "b", "OWN"], ["b"], ["a"]],
])("after the pods %j, the evictions %j count and %j do not", (uids, current, earlier) => {
  expect(evictionsIn(annotationsAfter(uids), "OWN")).toEqual({ current, earlier });
});

test("with no task result, the node's own count starts anew once the agent has failed the step", async () => {
  const node = await liveAgent(({ resource }) =>
    resource.plural === "workflowtaskresults" ? refusal(403) : undefined,
  );
  for (const uid of ["a", "b", "c", "d", "e", "f"]) {
    const pod = podObject(DEAD, undefined, uid);
    await node.put(pod);
    await node.clock.advanceAsync(30_000);
    await node.remove(pod);
    if (uid === "c") await node.restart();
  }
  const remedies = node.lines.filter(({ msg }) => msg === "ended the pod").map(({ remedy }) => remedy);
  expect(remedies).toEqual(["evict", "evict", "fail", "evict", "evict", "fail"]);
});

test.each([
  ["fails by itself starts a fresh budget", {}, ["evict", "evict", "evict"]],
  [
    "shows as Failed while it is deleted does not",
    { deletionTimestamp: "2030-01-01T00:00:00Z" },
    ["evict", "evict", "fail"],
  ],
])("with no task result, a pod that %s", async (_, metadata, remedies) => {
  const node = await liveAgent(({ resource }) =>
    resource.plural === "workflowtaskresults" ? refusal(403) : undefined,
  );
  for (const uid of ["a", "b", "c", "d"]) {
    const pod = podObject(uid === "c" ? { phase: "Failed", containers: [ended("main", 1)] } : DEAD, undefined, uid);
    if (uid === "c") Object.assign(pod.metadata, metadata);
    await node.put(pod);
    await node.clock.advanceAsync(30_000);
    await node.remove(pod);
    if (uid === "c") await node.restart();
  }
  expect(node.lines.filter(({ msg }) => msg === "ended the pod").map(({ remedy }) => remedy)).toEqual(remedies);
});

test("the agent's own evictions never renew the budget, though each pod meets an agent with no journal", async () => {
  const metadata = { annotations: {} };
  const results = ({ verb, resource, body }) => {
    if (resource.plural !== "workflowtaskresults") return undefined;
    if (verb === "create" && metadata.name) return refusal(409);
    if (verb !== "create" && !metadata.name) return refusal(404);
    const annotations = Object.entries({ ...metadata.annotations, ...body?.metadata.annotations });
    Object.assign(metadata, body?.metadata, { annotations: Object.fromEntries(annotations.filter(([, v]) => v)) });
    return ok({ metadata: structuredClone(metadata) });
  };
  const remedies = [];
  for (const [day, uid] of ["a", "b", "c", "d"].entries()) {
    const node = await liveAgent(results);
    await node.clock.advanceAsync(day * 60_000);
    const pod = podObject(DEAD, undefined, uid);
    await node.put(pod);
    await node.clock.advanceAsync(30_000);
    const deletionTimestamp = "2030-01-01T00:00:00Z";
    await node.remove({ ...pod, metadata: { ...pod.metadata, deletionTimestamp }, status: { phase: "Failed" } });
    await node.clock.advanceAsync(5000);
    remedies.push(...node.lines.filter(({ msg }) => msg === "ended the pod").map(({ remedy }) => remedy));
  }
  expect(remedies).toEqual(["evict", "evict", "fail", "evict"]);
});
