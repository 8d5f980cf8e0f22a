import { expect } from "bun:test";
import { ARGO_PROGRESS_ANNOTATION } from "../../../proto/names.ts";
import { clusterTest, type Json, nodeIdOf, ownResultOf, type Scene } from "../../harness/index.ts";
import { invalid, quick } from "./progress.ts";

const NODE_ID = "workflows.argoproj.io/node-id";
const NODE_NAME = "workflows.argoproj.io/node-name";

/** A pod that has the labels, annotations and owner of `pod`, but for `changes`. */
function copyOf(pod: Json, name: string, changes: Json): Json {
  const { labels, annotations, ownerReferences } = pod.metadata;
  return { kind: "Pod", metadata: { name, labels, annotations, ownerReferences, ...changes }, spec: pod.spec };
}

/** Its progress and its finding must both go in its own annotations. */
async function reportsOnItself(t: Scene, pod: Json) {
  await t.writeProgress(pod, "66%");
  await t.api.waitFor(pod, ({ metadata }) => metadata.annotations[ARGO_PROGRESS_ANNOTATION] === "66/100");
  await invalid(t, pod, "fatal-to-argo");
  expect([pod.metadata.name, (await t.report(pod))?.via]).toEqual([pod.metadata.name, "annotation"]);
}

clusterTest("a pod that claims another's node id or owner has none of that workflow's results written", async (t) => {
  const agent = await t.startAgent(quick);
  const writes = () =>
    agent.calls().filter(({ verb, resource }) => resource === "workflowtaskresults" && verb !== "get");
  const step = await t.argoPod({ workflow: "flow-b" });
  const result = await t.executorResult(step);
  const claim = { [NODE_ID]: nodeIdOf(step) };
  const claimants = [
    await t.argoPod({ workflow: "other", annotations: claim }),
    // The id starts with this workflow's name too.
    await t.argoPod({ workflow: "flow", name: nodeIdOf(step), annotations: claim }),
    await t.api.create(copyOf(step, "debug-copy", {})),
    await t.api.create(copyOf(step, "no-node-name", { annotations: claim })),
    await t.api.create(copyOf(step, "other-node-name", { annotations: { ...claim, [NODE_NAME]: "flow-b[0].x" } })),
  ];
  await Promise.all(claimants.map((pod) => reportsOnItself(t, pod)));
  expect(writes()).toEqual([]);

  await t.writeProgress(step, "30%");
  const executors = await t.api.waitFor(result, ({ progress }) => progress === "30/100");
  await invalid(t, step, "fatal-to-argo");
  const ours = await t.api.get(ownResultOf(step));

  // The owner's UID is not the Workflow's. The garbage collector would end that, but it cannot look up this version.
  const [owner] = step.metadata.ownerReferences;
  const ownerReferences = [{ ...owner, apiVersion: "argoproj.io/v0", uid: crypto.randomUUID() }];
  const name = step.metadata.name.replace("-step-", "-twin-");
  await reportsOnItself(t, await t.api.create(copyOf(step, name, { ownerReferences })));
  expect([await t.api.get(executors), await t.api.get(ours)]).toEqual([executors, ours]);
});
