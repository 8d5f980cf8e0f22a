import { expect, test } from "bun:test";
import { listRecentRuns } from "../../../agent/cluster/recent-runs.ts";
import { readFromCluster } from "../../../agent/cluster/usage/from-cluster.ts";
import { readTemplateTotals } from "../../../agent/runs/template-totals.ts";
import { RUN_RECORDS, TEMPLATE_RECORDS } from "../../../proto/history.ts";
import runRecord from "../../fixtures/history-v1/runrecord.json";
import templateRecord from "../../fixtures/history-v1/templaterecord.json";
import { PaperHistory } from "../../harness/paper-history.ts";
import { clusterOf, DEFAULTS, show } from "../explain/objects.ts";

/** The fixtures are what a recorder of format version 1 stored of one failed run. They must open for ever, unedited. */

const nowMs = Date.parse("2030-01-01T01:02:00Z");
const objects = { runrecords: [runRecord], templaterecords: [templateRecord], nowMs };
const usageIn = async (stored) =>
  (await readFromCluster(clusterOf(stored), "load", undefined)).allTotals
    .map(({ step, container, totals }) => [
      step,
      container,
      totals.runs,
      Math.ceil(totals.peakBytes / 2 ** 20 / 50) * 50,
    ])
    .sort();

test("explain, runs and usage open the records of version 1", async () => {
  const lines = await show("load", objects);
  expect(lines[0]).toBe(
    `Workflow ci/${runRecord.spec.name}: failed 2m ago (took 2m) (from history; it has been deleted)`,
  );
  expect(lines[1]).toContain('ContainerFailed: container "main" exited 1');
  expect(lines[2]).toMatch(/^Step +step-1: failed 2m ago \(pod .* on node-\d+; deleted\)$/);
  expect(await listRecentRuns(clusterOf(objects), DEFAULTS, { failedOnly: true })).toMatchObject({
    runs: [{ template: "load", verdict: "failed", reason: "ContainerFailed", step: "step-1", seconds: 120 }],
    history: { since: "2030-01-01T00:00:00.000Z", gaps: [] },
    warnings: [],
  });
  expect(await usageIn(objects)).toEqual([
    ["step-0", "main", 1, 400],
    ["step-1", "main", 1, 400],
  ]);
});

test("a recorder goes on from the records of version 1, and counts their run once", async () => {
  const paper = new PaperHistory({}, nowMs);
  await paper.send({ verb: "create", resource: RUN_RECORDS, namespace: "ci", body: runRecord });
  await paper.send({ verb: "create", resource: TEMPLATE_RECORDS, namespace: "ci", body: templateRecord });
  await paper.start();
  await paper.store.add(paper.run("load"));
  await paper.pass(11);
  const templaterecords = paper.all("templaterecords");
  expect(templaterecords.map((record) => readTemplateTotals(record).days)).toMatchObject([
    [{ day: "2030-01-01", runs: 2, failed: 1, seconds: 180, causes: { ContainerFailed: 1 } }],
  ]);
  expect((await usageIn({ templaterecords, nowMs }))[0]).toEqual(["step-0", "main", 2, 400]);
});
