import { expect, test } from "bun:test";
import { join } from "node:path";
import { explain } from "../../../agent/cluster/explain.ts";
import { readReport } from "../../../agent/cluster/history/read-report.ts";
import { checkRoutes } from "../../../agent/cluster/notify-status.ts";
import { parsePodUsage } from "../../../agent/model/parse-usage.ts";
import { readRecording } from "../../../agent/node/journal/read.ts";
import { RoomClaims } from "../../../agent/node/sources/logs/room-claims.ts";
import { readRecent } from "../../../agent/runs/compare/recent.ts";
import { parseTarget } from "../../../agent/runs/target.ts";
import leases from "../../fixtures/stored-0.3.0/leases.json";
import pod from "../../fixtures/stored-0.3.0/pod.json";
import runRecord from "../../fixtures/stored-0.3.0/runrecord.json";
import stepLog from "../../fixtures/stored-0.3.0/steplog.json";
import templateRecord from "../../fixtures/stored-0.3.0/templaterecord.json";
import { clusterOf, DEFAULTS } from "../explain/objects.ts";
import { replay } from "../journal/replayed.ts";
import { FakeCluster } from "../recorder/fake-cluster.ts";
import { VirtualClock } from "../virtual-clock.ts";

/**
 * The fixtures are what the chart stored on the test cluster, where five runs of a Job succeeded, a sixth failed, and a
 * webhook never answered. They must open for ever, unedited.
 */

const { namespace } = runRecord.metadata;
const nowMs = Date.parse("2027-01-02T14:50:00Z");
const objects = { runrecords: [runRecord], templaterecords: [templateRecord], steplogs: [stepLog], nowMs };

test("a record gives its timing, its comparison and its kept log", async () => {
  expect(await explain(clusterOf(objects, namespace), parseTarget(["nightly"]), DEFAULTS)).toMatchObject({
    name: "nightly-6",
    timing: { seconds: 74, usualSeconds: 13, phases: { controller: 2, sandbox: 1, work: 71 } },
    changes: [{ kind: "variable", name: "WORK", change: "changed" }],
    comparison: { usual: { runs: 5 }, slow: { phase: { name: "work", usualSeconds: 6 } } },
    steps: [{ log: ["step 1/9", "step 2/9", "KeyError: id"], spans: [{ phase: "sandbox" }, { phase: "work" }] }],
    warnings: [],
  });
});

test("a template's record gives the report's figures, and the runs to compare with", async () => {
  const report = await readReport(clusterOf(objects, namespace), "template", nowMs - 3_600_000);
  expect(report.total).toMatchObject({
    ...{ runs: 6, failed: 1, usualSeconds: 13, slowestSeconds: 14, lost: { seconds: 74 } },
    memory: { requested: expect.closeTo(0.00057, 5), unused: expect.closeTo(0.00054, 5), pods: 5 },
  });
  const samples = readRecent(templateRecord);
  expect(samples.map(({ seconds }) => seconds).sort()).toEqual([12, 13, 13, 13, 14, 74]);
});

test("a usage annotation opens whole", () => {
  const json = pod.metadata.annotations["stepwarden/usage"];
  expect(parsePodUsage(json)).toEqual(JSON.parse(json));
  expect(parsePodUsage(json).pod).toMatchObject({ diskPeakBytes: 19513344, diskLimitBytes: 20 * 2 ** 20 });
});

test("a journal with disk use, progress from a log and a count of evictions replays to the same decisions", async () => {
  const recording = await readRecording(join(import.meta.dir, "../../fixtures/stored-0.3.0/journal"));
  expect([recording.warnings, recording.size]).toEqual([[], 207]);
  const { steps, differences } = replay(recording, DEFAULTS);
  expect(differences).toEqual([]);
  expect(steps.flatMap(({ kind, finding }) => (kind === "found" ? finding.reason : []))).toEqual([
    "SandboxLost",
    "ProgressStalled",
    "DiskNearLimit",
  ]);
  expect(steps.filter(({ decision }) => decision?.verdict === "act")).toMatchObject([
    { decision: { remedy: "evict" } },
  ]);
});

test("a recorder goes on from its Leases, and delivers what was waiting", async () => {
  const c = new FakeCluster(nowMs);
  c.account = "a0465e2c-7f63-4130-8c93-ec4870a9b6e9";
  for (const lease of leases) {
    const name = lease.metadata.name.replace("stepwarden-", "");
    c.put("leases", { ...lease, metadata: { ...lease.metadata, name, namespace: "own" } });
  }
  // The state is filed under a hash of the URL. The fake cluster takes the posts.
  await c.startRecorder({ notify: [{ webhook: { url: "http://10.244.0.1:43971/dead" } }] });
  await c.pass(30);
  await c.close();
  expect(c.posts.map(({ id, event, name }) => `${id} ${event} ${name}`)).toEqual([
    "374990f577 failed lone",
    "c2cf64870a failed nightly-6",
  ]);
  expect(c.coverage()).toMatchObject({
    since: "2027-01-02T14:46:54.500Z",
    gaps: [{ from: "2027-01-02T14:48:43.500Z" }, { from: "2027-01-02T14:48:58.500Z" }],
  });
});

test("doctor reads the receivers' state from a Lease, and an agent takes room for logs from another", async () => {
  const [own, room] = leases;
  expect(JSON.stringify(checkRoutes(own, nowMs))).toContain("it gives no answer in 10s");
  const api = { serverTime: nowMs, send: async () => ({ ok: true, status: 200, body: room }) };
  const claims = new RoomClaims(api, new VirtualClock(nowMs), own.metadata);
  expect([await claims.claim(1000), claims.left]).toEqual(["claimed", 256]);
});
