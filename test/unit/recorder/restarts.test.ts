import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { CoverageKeeper, narrowCoverage } from "../../../agent/recorder/coverage.ts";
import { REACH_ANNOTATION } from "../../../proto/history.ts";
import { parseConfig } from "../../harness/parse-config.ts";
import { FakeCluster, fakeClusters } from "./fake-cluster.ts";
import { job, step } from "./samples.ts";

const newCluster = fakeClusters();
const isInGap = (c, time, namespace = "ci") =>
  narrowCoverage(c.coverage(), namespace).gaps.some(({ from, to }) => from <= time && time <= to);

test("runs that had ended before the first start are recorded with their pods, but none older than the retention", async () => {
  const c = newCluster();
  job(c, "ancient", "Failed", 40 * 86_400);
  job(c, "old", "Failed", 3600);
  step(c, "old-a", "Job/old", 3);
  await c.startRecorder();
  await c.pass(10);
  expect(c.records()).toMatchObject([{ spec: { name: "old", reason: "ContainerFailed" } }]);
});

test("after kill -9, what still exists is counted once, even if its record was pruned, and the rest is a gap", async () => {
  const c = newCluster();
  const first = await c.startRecorder();
  job(c, "pruned", "Failed");
  await c.pass(300);
  c.remove("runrecords", c.records()[0].metadata.name);
  job(c, "recent", "Complete");
  await c.pass(10);
  job(c, "unwritten", "Failed");
  await c.pass(0.1);
  first.kill();
  await c.pass(200);
  const lostAt = c.time();
  job(c, "meanwhile", "Failed");
  await c.pass(200);
  await c.startRecorder();
  await c.pass(20);
  expect(c.counted()).toEqual(["pruned failed", "recent succeeded", "unwritten failed", "meanwhile failed"]);
  expect([isInGap(c, lostAt), isInGap(c, c.time(-600)), isInGap(c, c.time(-5))]).toEqual([true, false, false]);
});

test("a record that is pruned at once does not come back, through several restarts", async () => {
  const c = newCluster();
  let recorder = await c.startRecorder();
  job(c, "pruned", "Failed");
  await c.pass(10);
  c.remove("runrecords", c.records()[0].metadata.name);
  for (const end of ["kill", "stop", "kill"]) {
    recorder[end]();
    await c.pass(1);
    recorder = await c.startRecorder();
    await c.pass(10);
  }
  expect(c.counted()).toEqual(["pruned failed"]);
  await c.pass(200);
  expect(c.coverage().counted).toEqual([]);
});

test("a run that the server would not take for a long time is still found after a restart", async () => {
  const c = newCluster();
  const first = await c.startRecorder();
  c.refuse = ({ method, plural }) => (method === "POST" && plural === "runrecords" ? 500 : undefined);
  job(c, "etl", "Failed");
  await c.pass(600);
  first.kill();
  c.refuse = () => undefined;
  await c.startRecorder();
  await c.pass(10);
  expect(c.counted()).toEqual(["etl failed"]);
});

test("a run that was seen and deleted, and not yet written at a crash, is in the gap", async () => {
  const c = newCluster();
  const first = await c.startRecorder();
  await c.pass(10);
  c.refuse = ({ method, plural }) => (method === "POST" && plural === "runrecords" ? 500 : undefined);
  const lostAt = c.time();
  job(c, "etl", "Failed");
  c.remove("jobs", "etl");
  await c.pass(60);
  first.kill();
  await c.startRecorder();
  await c.pass(10);
  expect(isInGap(c, lostAt)).toBe(true);
});

const reachIn = (c, namespace) =>
  JSON.parse(
    c.all("templaterecords").find(({ metadata }) => metadata.namespace === namespace).metadata.annotations[
      REACH_ANNOTATION
    ],
  );

test("a namespace whose records are refused holds back no other, and alone has a gap after a crash", async () => {
  const c = newCluster();
  const first = await c.startRecorder();
  for (const namespace of ["ci", "full"]) job(c, `early-${namespace}`, "Complete", 0, { namespace });
  await c.pass(20);
  c.refuse = ({ method, plural, namespace }) =>
    method === "POST" && plural === "runrecords" && namespace === "full" ? 403 : undefined;
  const refusedAt = c.time();
  job(c, "refused", "Failed", 0, { namespace: "full" });
  await c.pass(600);
  expect(c.coverage().countedUntil > c.time(-10)).toBe(true);
  first.kill();
  c.refuse = () => undefined;
  await c.startRecorder();
  await c.pass(30);
  expect(c.counted().sort()).toEqual(["early-ci succeeded", "early-full succeeded", "refused failed"]);
  expect(["ci", "full"].map((namespace) => reachIn(c, namespace).gaps.some(({ from }) => from <= refusedAt))).toEqual([
    false,
    true,
  ]);
});

test("records in a namespace that is later excluded still expire, but not another release's", async () => {
  const c = newCluster();
  const history = { retention: "1h" };
  const first = await c.startRecorder({ history });
  await c.pass(10);
  job(c, "mine", "Failed", 0, { namespace: "left" });
  await c.pass(20);
  const [{ metadata, ...record }] = c.all("runrecords");
  const labels = { ...metadata.labels, "history.stepwarden/recorder": "another" };
  c.put("runrecords", { ...record, metadata: { name: "theirs", namespace: "left", labels } });
  first.stop();
  await c.pass(1);
  const before = reachIn(c, "left");
  await c.startRecorder({ history, excludeNamespaces: ["left"] });
  await c.pass(3700);
  expect(c.all("runrecords").map(({ metadata }) => metadata.name)).toEqual(["theirs"]);
  expect(reachIn(c, "left")).toMatchObject({ checkedAt: before.checkedAt, nextCheckBy: before.nextCheckBy });
  expect(reachIn(c, "left").failuresSince > record.spec.finishedAt).toBe(true);
});

test("an upgrade that adds a namespace records what had ended there", async () => {
  const c = newCluster();
  const first = await c.startRecorder({ namespaces: ["ci"] });
  job(c, "there", "Failed", 0, { namespace: "new" });
  await c.pass(600);
  first.stop();
  await c.startRecorder({ namespaces: ["ci", "new"] });
  await c.pass(10);
  expect(c.counted()).toEqual(["there failed"]);
});

test.each([
  ["resumes is no gap", false],
  ["must list again is a gap", true],
])("a watch that %s", async (_, isCompacted) => {
  const c = newCluster();
  const recorder = await c.startRecorder();
  job(c, "pruned", "Complete");
  await c.pass(20);
  c.remove("runrecords", c.records()[0].metadata.name);
  recorder.cut();
  await c.pass(30);
  const lostAt = c.time();
  job(c, "stays", "Failed");
  step(c, "stays-a", "Job/stays", 3);
  job(c, "goes", "Failed");
  c.remove("jobs", "goes");
  await c.pass(30);
  if (isCompacted) c.restart();
  recorder.cut(false);
  await c.pass(120);
  expect(c.counted().sort()).toEqual([...(isCompacted ? [] : ["goes failed"]), "pruned succeeded", "stays failed"]);
  expect(c.records().find(({ spec }) => spec.name === "stays").spec.reason).toBe("ContainerFailed");
  expect(isInGap(c, lostAt)).toBe(isCompacted);
});

test("a second copy only reads the Lease, and takes over at once from one that stops", async () => {
  const c = newCluster();
  const first = await c.startRecorder({}, "a");
  await c.pass(10);
  const watches = () => c.requests.filter(({ isWatch }) => isWatch).length;
  const before = watches();
  await c.startRecorder({}, "b");
  await c.pass(30);
  expect(watches()).toBe(before);
  job(c, "last", "Failed");
  c.remove("jobs", "last");
  await c.pass(0.1);
  first.stop();
  await c.pass(2);
  job(c, "next", "Complete");
  await c.pass(10);
  expect(c.lines.filter(({ msg }) => msg === "run").map(({ identity, name }) => [identity, name])).toEqual([
    ["a", "last"],
    ["b", "next"],
  ]);
  const [{ from, to }] = c.coverage().gaps;
  expect(Date.parse(to) - Date.parse(from)).toBeLessThan(2000);
});

test("a copy that cannot renew the Lease writes nothing, and stands by once another has it", async () => {
  const c = newCluster();
  const first = await c.startRecorder({}, "a");
  c.refuse = ({ plural }) => (plural === "leases" ? 500 : undefined);
  await c.pass(20);
  job(c, "etl", "Failed");
  await c.pass(20);
  expect(c.records()).toEqual([]);
  first.cut();
  c.refuse = () => undefined;
  await c.startRecorder({}, "b");
  first.cut(false);
  await c.pass(20);
  expect(c.lines.filter(({ msg }) => ["run", "standing by"].includes(msg))).toMatchObject([
    { identity: "a", leader: "b" },
    { identity: "b", name: "etl" },
  ]);
});

test("it stops with the reason if it may not take its Lease", async () => {
  const c = newCluster();
  c.refuse = () => 403;
  await expect((await c.startRecorder()).ended).rejects.toThrow("cannot take its Lease: 403");
});

test("of many gaps, none is forgotten", async () => {
  const keeper = new CoverageKeeper("damaged", await parseConfig({}), 0);
  const starts = Array.from({ length: 100 }, (_, n) => 1000 + n * 10_000);
  for (const start of starts) keeper.addGap(start, start + 1000);
  const { gaps } = keeper.current;
  expect(gaps).toHaveLength(20);
  expect(starts.filter((ms) => !gaps.some(({ from, to }) => Date.parse(from) <= ms && ms < Date.parse(to)))).toEqual(
    [],
  );
});

test("whatever befalls the recorder, each run is counted once, or was deleted in a gap", async () => {
  const move = fc.tuple(
    fc.constantFrom("stays", "goes", "kill", "stop", "restart", "prune"),
    fc.constantFrom(0.1, 3, 30, 200),
  );
  const property = fc.asyncProperty(fc.array(move, { minLength: 8, maxLength: 14 }), async (moves) => {
    const c = new FakeCluster();
    let recorder = await c.startRecorder();
    await c.pass(10);
    const runs = [];
    for (const [what, seconds] of moves) {
      if (what === "stays" || what === "goes") {
        runs.push({ name: `run-${runs.length}`, what, time: c.time() });
        recorder ??= seconds > 3 ? await c.startRecorder() : undefined;
        job(c, runs.at(-1).name, "Failed");
        if (what === "goes") c.remove("jobs", runs.at(-1).name);
      } else if (what === "restart") c.restart();
      else if (what === "prune") {
        const until = Date.parse(c.coverage().countedUntil) - 130_000;
        for (const { metadata, spec } of c.records())
          if (Date.parse(spec.finishedAt) < until) c.remove("runrecords", metadata.name);
      } else {
        recorder?.[what]();
        recorder = undefined;
      }
      await c.pass(seconds);
    }
    recorder ??= await c.startRecorder();
    await c.pass(120);
    const wrong = runs.filter(({ name, what, time }) => {
      const count = c.counted().filter((line) => line === `${name} failed`).length;
      return count !== 1 && !(count === 0 && what === "goes" && isInGap(c, time));
    });
    await c.close();
    expect(wrong).toEqual([]);
  });
  await fc.assert(property, {
    seed: Number(process.env.STEPWARDEN_SEED ?? 23),
    numRuns: Number(process.env.STEPWARDEN_RUNS ?? 25),
  });
});
