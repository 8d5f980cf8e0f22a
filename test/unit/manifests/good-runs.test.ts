import { expect, test } from "bun:test";
import { readFromCluster } from "../../../agent/cluster/usage/from-cluster.ts";
import { stepKeyId } from "../../../agent/model/step-key.ts";
import { nightly } from "../compare/nights.ts";
import { clusterOf } from "../explain/objects.ts";

const begin = nightly();

test("history gives a step the good runs that it was part of, and not those of its template", async () => {
  const n = await begin();
  await n.repeat(6, () => ({ exits: [] }));
  await n.play({ exits: [0, 0, 0, 0, 0] });
  await n.play({ exits: [3] });
  const { goodRuns } = await readFromCluster(clusterOf(n.objects()), undefined);
  const count = (step) => goodRuns.get(stepKeyId({ namespace: "ci", template: "nightly", step }));
  expect([count("fetch"), count("train")]).toEqual([5, 1]);
});
