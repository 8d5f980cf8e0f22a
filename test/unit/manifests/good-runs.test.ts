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

test("a period that begins within one of history's days says how far back it really counts", async () => {
  const n = await begin();
  await n.play({ peakMi: 400 });
  const betweenMs = n.c.clock.wall();
  await n.play({ peakMi: 100 });
  const day = new Date(betweenMs).toISOString().slice(0, 10);
  const read = (sinceMs) => readFromCluster(clusterOf(n.objects()), undefined, sinceMs);
  expect((await read(betweenMs)).warnings).toEqual([expect.stringContaining(`counts runs from the start of ${day}`)]);
  expect((await read(Date.parse(day))).warnings).toEqual([]);
});
