import { expect, test } from "bun:test";
import { listRecentRuns } from "../../../agent/cluster/recent-runs.ts";
import { readFromCluster } from "../../../agent/cluster/usage/from-cluster.ts";
import { readTemplateTotals } from "../../../agent/runs/template-totals.ts";
import { PaperHistory } from "../../harness/paper-history.ts";
import { clusterOf, DEFAULTS, meta } from "../explain/objects.ts";

const [HOUR, DAY, MI] = [3600, 86_400, 2 ** 20];
const FAILS = { reason: "ContainerFailed" };

const start = (history = {}) => new PaperHistory(history).start();
const names = (paper, plural = "runrecords") => paper.all(plural).map(({ spec }) => spec.name);
const totals = (paper) => paper.all("templaterecords").map(({ spec }) => [spec.template, spec.runs, spec.failed]);
const viewOf = (paper, more = {}) =>
  clusterOf({
    runrecords: paper.all("runrecords"),
    templaterecords: paper.all("templaterecords"),
    nowMs: paper.serverTime,
    ...more,
  });
const list = (paper, query = {}) =>
  listRecentRuns(viewOf(paper), DEFAULTS, { failedOnly: false, sinceMs: 1, ...query });

async function add(paper, count, template, options = {}, gapSeconds = 1) {
  const runs = [];
  for (let n = 0; n < count; n++) {
    runs.push(paper.run(template, options));
    expect(await paper.store.add(runs.at(-1))).toMatchObject({ ok: true, body: true });
    await paper.pass(gapSeconds, gapSeconds);
  }
  return runs.map(({ answer }) => answer.name);
}

test("a template's totals are written in batches, and outlive its runs' records", async () => {
  const paper = await start({ retention: "1h" });
  let saves = 0;
  paper.refuse = ({ verb, resource }) => {
    saves += Number(verb !== "get" && resource.plural === "templaterecords");
  };
  await add(paper, 55, "load");
  await add(paper, 5, "load", FAILS);
  await paper.pass(10);
  expect(saves).toBe(7);
  await paper.pass(2 * HOUR, 20);
  expect([names(paper), totals(paper)]).toEqual([[], [["load", 60, 5]]]);
  const { days, steps } = readTemplateTotals(paper.all("templaterecords")[0]);
  expect(days).toMatchObject([
    { day: "2030-01-01", runs: 60, failed: 5, seconds: 3600, causes: { ContainerFailed: 5 } },
  ]);
  expect(steps.map(({ step, samples }) => [step, samples.length])).toEqual([["step-0", 20]]);
});

test("after a crash at any moment, each run is counted once", async () => {
  const paper = await start();
  const runs = [];
  for (const seconds of [0, 1, 0, 11, 200, 0]) {
    runs.push(paper.run("load"));
    await paper.store.add(runs.at(-1));
    await paper.pass(seconds);
    await paper.start();
    for (const run of runs) expect((await paper.store.add(run)).body).toBe(false);
  }
  await paper.pass(11);
  expect(totals(paper)).toEqual([["load", 6, 0]]);
});

test.each(["runrecords", "templaterecords"])("a lost reply to a write of %s counts nothing twice", async (plural) => {
  const paper = await start();
  const run = paper.run("load");
  paper.refuse = ({ verb, resource }) => (verb === "create" && resource.plural === plural ? 0 : undefined);
  const first = await paper.store.add(run);
  await paper.pass(1);
  paper.refuse = () => undefined;
  expect([first.body, (await paper.store.add(run)).body].filter(Boolean)).toHaveLength(1);
  await paper.pass(2 * 60);
  expect(totals(paper)).toEqual([["load", 1, 0]]);
});

test("a run whose record was dropped is not counted again when a new recorder finds it", async () => {
  const paper = await start({ maxSize: "1Mi" });
  const first = paper.run("load");
  await paper.store.add(first);
  await add(paper, 400, "load", {}, 0.1);
  expect(names(paper)).not.toContain(first.answer.name);
  await paper.start({ hasLostLease: true });
  expect((await paper.store.add(first)).body).toBe(false);
  await paper.pass(11);
  expect(totals(paper)).toEqual([["load", 401, 0]]);
});

test("old successes go first, then the repeats of a cause, and never a template's latest run or failure", async () => {
  const paper = await start({ maxSize: "1Mi" });
  const [rare] = await add(paper, 1, "flaky", { reason: "TimedOut" });
  const repeats = await add(paper, 50, "flaky", FAILS);
  const successes = await add(paper, 50, "flaky");
  await paper.pass(2 * DAY, HOUR);
  const left = (some) => some.filter((name) => names(paper).includes(name));
  while (left(repeats).length === 50) await add(paper, 1, "busy");
  expect(left(successes)).toEqual(successes.slice(-1));
  await add(paper, 400, "busy");
  expect(left([rare, ...repeats, ...successes])).toEqual([rare, repeats.at(-1), successes.at(-1)]);
  expect(paper.peakBytes).toBeLessThanOrEqual(MI);
  expect(paper.bytes).toBeGreaterThan(0.7 * MI);
});

test("runs says how far back it is complete, and every run since then is there", async () => {
  const paper = await start({ maxSize: "1Mi" });
  const [failure] = await add(paper, 1, "load", FAILS);
  const all = await add(paper, 500, "load", {}, 60);
  const { runs, history } = await list(paper);
  const complete = all.slice(Math.ceil((Date.parse(history.since) - Date.UTC(2030, 0, 1, 0, 0, 1)) / 60_000));
  expect(complete.length).toBeGreaterThan(200);
  expect(runs.length).toBeLessThan(400);
  expect(runs.map(({ name }) => name)).toEqual(expect.arrayContaining([failure, ...complete]));
  expect((await list(paper, { failedOnly: true })).history.since).toBe("2030-01-01T00:00:00.000Z");
});

test("history does not claim to be complete where someone has deleted a record", async () => {
  const paper = await start();
  await add(paper, 1, "load", FAILS, 60);
  await add(paper, 1, "load", {}, 60);
  const [{ metadata }] = paper.all("runrecords");
  await paper.send({ verb: "delete", resource: { plural: "runrecords" }, ...metadata });
  await paper.pass(HOUR, 60);
  expect((await list(paper, { failedOnly: true })).history.since).toBe("2030-01-01T00:00:01.000Z");
});

test.each([
  ["runs", () => "flood"],
  ["templates", (n) => `flood-${n}`],
])("a tenant's flood of %s pushes out none of a smaller one's history", async (_, templateOf) => {
  const paper = await start({ maxSize: "1Mi" });
  const quiet = await add(paper, 40, "load");
  for (let n = 0; n < 600; n++) await add(paper, 1, templateOf(n), { namespace: "noisy", ...FAILS });
  expect(names(paper)).toEqual(expect.arrayContaining(quiet));
  expect(paper.peakBytes).toBeLessThanOrEqual(MI);
});

test("a namespace with many templates keeps each one's latest failure, while others hold old successes", async () => {
  const paper = await start({ maxSize: "1Mi" });
  for (const namespace of ["a", "b", "c", "d", "e"]) await add(paper, 60, "load", { namespace });
  await paper.pass(2 * DAY, HOUR);
  const failures = [];
  for (let n = 0; n < 50; n++) {
    failures.push(...(await add(paper, 1, `job-${n}`, FAILS, 30)));
    paper.writeLog(`job-${n}`);
  }
  await paper.pass(300);
  expect(names(paper)).toEqual(expect.arrayContaining(failures));
  expect(paper.peakBytes).toBeLessThanOrEqual(MI);
});

test("logs stay within the bound, whether or not a recorder runs, and go after a week", async () => {
  const paper = await start({ maxSize: "1Mi" });
  await add(paper, 300, "load");
  for (let second = 0; second < 900; second++) {
    while (paper.writeLog("load"));
    if (second % 100 === 99) await paper.start();
    await paper.pass(1);
  }
  expect(paper.all("steplogs").length).toBeGreaterThan(30);
  expect(paper.peakBytes).toBeLessThanOrEqual(MI);
  await paper.pass(7 * DAY, HOUR);
  await paper.pass(200);
  expect([paper.all("steplogs"), names(paper).length > 0]).toEqual([[], true]);
});

test("a namespace that refuses deletions does not stop the others' history", async () => {
  const paper = await start({ maxSize: "1Mi" });
  await add(paper, 200, "load", { namespace: "locked" });
  paper.refuse = ({ verb, namespace }) => (verb !== "get" && namespace === "locked" ? 403 : undefined);
  const [last] = (await add(paper, 200, "load")).slice(-1);
  expect([names(paper).includes(last), paper.peakBytes <= MI]).toEqual([true, true]);
});

test("a viewer learns of each time that the recorder was down, and of none while it merely had nothing to do", async () => {
  const paper = await start();
  await add(paper, 1, "load");
  await paper.pass(DAY, 30);
  expect((await list(paper)).history.gaps).toEqual([]);
  paper.serverTime += HOUR * 1000;
  expect((await list(paper)).history.gaps).toEqual([{ from: expect.stringMatching(/T23:5|T00:00/) }]);
  await paper.start({ hasLostLease: true });
  await paper.pass(11);
  expect((await list(paper)).history.gaps).toMatchObject([{ to: "2030-01-02T01:00:01.000Z" }]);
});

test("usage rests on a month of runs, and counts a pod that still exists once", async () => {
  const paper = await start({ retention: "1d" });
  await add(paper, 1, "load", { peakMi: 400 }, DAY);
  await add(paper, 28, "load", {}, DAY);
  const last = paper.run("load");
  await paper.store.add(last);
  await paper.pass(11);
  const podOf = (name, { answer }, ms) => ({
    metadata: meta(name, undefined, {
      creationTimestamp: new Date(ms).toISOString(),
      annotations: { "stepwarden/usage": JSON.stringify(answer.steps[0].usage) },
    }),
  });
  const usage = async (more, name?, sinceMs?) =>
    (await readFromCluster(viewOf(paper, more), name, sinceMs)).allTotals.map(
      ({ template, step, container, totals }) => [
        `${template}/${step}/${container}`,
        totals.runs,
        Math.ceil(totals.peakBytes / 50 / MI) * 50,
      ],
    );
  const recorded = podOf("recorded", last, paper.serverTime - 60_000);
  expect(await usage({ pods: [recorded] })).toEqual([["load/step-0/main", 30, 400]]);
  expect(await usage({}, last.answer.name)).toEqual([["load/step-0/main", 30, 400]]);
  expect(await usage({}, "load", paper.serverTime - 3.5 * DAY * 1000)).toEqual([["load/step-0/main", 4, 100]]);
  expect(await usage({}, "other")).toEqual([]);
  const going = paper.run("load");
  const workflows = [
    { metadata: meta(going.answer.name, undefined, { generateName: "load-" }), status: { phase: "Running" } },
  ];
  const pods = [
    recorded,
    podOf("new", paper.run("load"), paper.serverTime),
    podOf("early", going, paper.serverTime - HOUR * 1000),
  ];
  expect(await usage({ pods, workflows })).toEqual([["load/step-0/main", 32, 400]]);
});
