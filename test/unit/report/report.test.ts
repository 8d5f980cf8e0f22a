import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { reportLines, reportRows } from "../../../agent/cli/view/report.ts";
import { Terminal } from "../../../agent/cli/view/terminal.ts";
import { readReport } from "../../../agent/cluster/history/read-report.ts";
import { readFromCluster } from "../../../agent/cluster/usage/from-cluster.ts";
import { formatAmount, formatShare } from "../../../agent/runs/report/format.ts";
import { listCaveats } from "../../../agent/runs/report/summary.ts";
import { NO_TALLY } from "../../../agent/runs/report/tally.ts";
import { packTotals, readDaysSince, readTemplateTotals } from "../../../agent/runs/template-totals.ts";
import { RUN_RECORDS, TEMPLATE_RECORDS } from "../../../proto/history.ts";
import runRecord from "../../fixtures/history-v1/runrecord.json";
import templateRecord from "../../fixtures/history-v1/templaterecord.json";
import { PaperHistory } from "../../harness/paper-history.ts";
import { clusterOf } from "../explain/objects.ts";
import { cli } from "../journal/cli.ts";

const DAY = 86_400;
const time = (ms) => new Date(ms).toISOString();

/** Each letter is a run: `.` succeeded, `x` failed, `c` was cancelled, `d` had a bad image, and `r` passed on a retry. */
async function play(paper, template, letters, { everySeconds = 60, seconds = 60, namespace = "ci" } = {}) {
  const endings = { x: ["ContainerFailed", "step"], c: ["Stopped", "cancelled"], d: ["ImagePullFailed", "definition"] };
  for (const letter of letters) {
    const [reason, causeClass] = endings[letter] ?? [];
    const run = paper.run(template, { namespace, reason });
    Object.assign(run.record.spec, { class: causeClass, seconds });
    const [last] = run.newSteps;
    const failure = { verdict: "failed", excuse: "retried", cause: { class: "step" }, usage: undefined };
    if (letter === "r") run.newSteps.unshift({ ...last, ...failure, started: time(Date.parse(last.since) - 20_000) });
    await paper.store.add(run);
    await paper.pass(everySeconds, everySeconds);
  }
}

async function report(paper, { days = 7, by = "template", everywhere = false } = {}) {
  await paper.pass(30);
  const cluster = clusterOf({ templaterecords: paper.all("templaterecords"), nowMs: paper.serverTime });
  if (everywhere) cluster.namespace = undefined;
  return readReport(cluster, by, paper.serverTime - days * DAY * 1000);
}

test("a cancelled run is no failure and loses no time, and the template that lost most comes first", async () => {
  const paper = await new PaperHistory().start();
  await play(paper, "stopped", "cccc.", { seconds: 9000 });
  await play(paper, "quick", "xxx.d", { seconds: 30 });
  await play(paper, "long", ".r.x", { seconds: 600 });
  const { rows, total } = await report(paper);
  expect(rows).toMatchObject([
    { template: "long", successRate: 0.75, lost: { seconds: 620, failedSeconds: 600, retriedSeconds: 20 } },
    { template: "quick", failed: 4, lost: { seconds: 120 }, classes: { step: 3, definition: 1 } },
    { template: "stopped", runs: 5, failed: 0, cancelled: 4, successRate: 1, lost: { seconds: 0 }, causes: [] },
  ]);
  expect(total).toMatchObject({
    runs: 14,
    succeeded: 5,
    failed: 5,
    cancelled: 4,
    usualSeconds: 600,
    slowestSeconds: 9000,
  });
  expect(total.causes).toEqual([
    { reason: "ContainerFailed", class: "step", runs: 4 },
    { reason: "ImagePullFailed", class: "definition", runs: 1 },
  ]);
});

test.each([60, DAY / 2])(
  "a step is flaky if it fails on and off, and not if it was broken; a run each %d s",
  async (everySeconds) => {
    const paper = await new PaperHistory().start();
    const templates = { retried: ".r.r", "on-off": ".xc.x.x", once: "..x..", mended: "xxxx.xxxx.", image: ".d.d.d." };
    for (const [template, letters] of Object.entries(templates)) await play(paper, template, letters, { everySeconds });
    expect((await report(paper, { days: 30 })).flakySteps).toMatchObject([
      { template: "retried", step: "step-0", runs: 4, cured: 2, failed: 0, passedNext: 0 },
      { template: "on-off", step: "step-0", runs: 6, cured: 0, failed: 3, passedNext: 2 },
    ]);
  },
);

test("the period begins at a midnight, and says how much of it history has", async () => {
  const paper = await new PaperHistory({ retention: "1d" }).start();
  paper.gaps = [{ from: "2030-01-02T01:00:00.000Z", to: "2030-01-02T01:05:00.000Z" }];
  await play(paper, "etl", "x.........", { everySeconds: DAY });
  const week = await report(paper);
  expect(paper.all("runrecords").length).toBeLessThan(3);
  expect([week.period.from, week.total.runs, listCaveats(week)]).toEqual(["2030-01-04T00:00:00.000Z", 7, []]);
  const month = await report(paper, { days: 30 });
  expect(month.total.runs).toBe(10);
  expect(listCaveats(month)).toEqual([
    "History is complete only since 2030-01-01 00:00 UTC, so earlier runs may be missing.",
    "The recorder was down for 5m, so runs that came and went then are missing.",
  ]);
  await play(paper, "etl", ".".repeat(30), { everySeconds: DAY });
  const year = await report(paper, { days: 365 });
  expect([year.period.completeSince, year.total.runs]).toEqual(["2030-01-10T00:00:00.000Z", 31]);
  paper.store.noteLost(paper.run("etl"));
  expect((await report(paper)).period.completeSince).toStartWith("2030-02-10");
});

test("a day without a run is not taken for one that the recorder missed", async () => {
  const paper = await new PaperHistory().start();
  paper.gaps = [{ from: "2030-01-03T01:00:00.000Z", to: "2030-01-03T09:00:00.000Z" }];
  await play(paper, "etl", ".x", { everySeconds: 3 * DAY });
  expect(reportRows(await report(paper), new Terminal(80, false))[0]).toContain(" ▁·?█··· ");
});

test("usage warns of the gaps in its period, and of no others", async () => {
  const paper = await new PaperHistory().start();
  paper.gaps = [1, 2].map((hour) => ({ from: `2030-01-01T0${hour}:00:00.000Z`, to: `2030-01-01T0${hour}:05:00.000Z` }));
  await play(paper, "etl", "..", { everySeconds: DAY });
  const cluster = clusterOf({ templaterecords: paper.all("templaterecords"), nowMs: paper.serverTime });
  expect((await readFromCluster(cluster, undefined)).warnings).toEqual([
    expect.stringContaining("down 2 times, for 10m"),
  ]);
  expect((await readFromCluster(cluster, undefined, Date.UTC(2030, 0, 2))).warnings).toEqual([]);
});

test("of a run that was recorded before a figure was kept, that figure is unknown", async () => {
  const paper = new PaperHistory({}, Date.parse("2030-01-01T01:02:00Z"));
  await paper.send({ verb: "create", resource: RUN_RECORDS, namespace: "ci", body: runRecord });
  await paper.send({ verb: "create", resource: TEMPLATE_RECORDS, namespace: "ci", body: templateRecord });
  await paper.start();
  const rowIn = (given) => reportRows(given, new Terminal(Infinity, false))[0].split(/ +/).join(" ");
  const old = await report(paper);
  expect(old.total).toMatchObject({ runs: 1, failed: 1, countedOnly: 1, classes: { unknown: 1 } });
  expect([old.total.lost, old.total.saved, old.total.cpu]).toEqual([undefined, undefined, undefined]);
  expect(rowIn(old)).toBe("load 1 1 0 0% █ ? - - ContainerFailed");
  await play(paper, "load", "x.");
  const mixed = await report(paper);
  expect(mixed.total.classes).toEqual({ step: 1, unknown: 1 });
  expect(rowIn(mixed)).toBe("load 3 2 0 33% ▆ ≥1m 1m 1m ContainerFailed");
  expect(listCaveats(mixed)).toContainEqual(expect.stringContaining("1 of the 3 runs"));
});

test("the usual duration is within a tenth of the median, however many runs a day has", async () => {
  const durations = fc.array(fc.integer({ min: 10, max: 5000 }), { minLength: 1, maxLength: 40 });
  const property = fc.asyncProperty(durations, async (all) => {
    const paper = await new PaperHistory().start();
    for (const seconds of all) await play(paper, "etl", ".", { seconds, everySeconds: 4 });
    const { usualSeconds, slowestSeconds } = (await report(paper)).total;
    const median = all.toSorted((a, b) => a - b)[Math.ceil(all.length / 2) - 1];
    expect(Math.abs(usualSeconds / median - 1)).toBeLessThanOrEqual(0.11);
    expect(slowestSeconds).toBe(Math.max(...all));
  });
  await fc.assert(property, { seed: 24, numRuns: 15 });
});

test("a year of a busy template leaves room for its steps, and its latest days keep their tallies", () => {
  const durations = (day) => Array.from({ length: 80 }, (_, n) => [Bun.hash.crc32(`${day} ${n}`) % 1e5, 1]);
  const days = Array.from({ length: 366 }, (_, n) => ({
    ...{ day: time(n * DAY * 1000).slice(0, 10), runs: 80, failed: 0, seconds: 1, causes: {} },
    tally: { ...NO_TALLY, runs: 80, durations: durations(n) },
  }));
  const steps = [{ step: '],"figures":{"day":"2999-01-01', samples: [], containers: [] }];
  const record = { spec: { totals: packTotals({ days, figures: [], steps }) } };
  expect(record.spec.totals.length).toBeLessThan(32 * 1024);
  expect(readTemplateTotals(record)).toMatchObject({ steps, days: { length: 366 } });
  expect(readDaysSince(record, 336 * DAY * 1000)).toEqual(days.slice(336));
  expect(readDaysSince(record, 400 * DAY * 1000)).toEqual([]);
});

test("every line fits the terminal, and no name carries an escape", async () => {
  const paper = await new PaperHistory().start();
  await play(paper, `nightly-\x1b[31m${"warehouse-".repeat(9)}load`, "r.x.x.d", {
    everySeconds: DAY / 2,
    seconds: 7200,
  });
  await play(paper, "__proto__", "..x", { namespace: "ml" });
  const all = await report(paper, { everywhere: true });
  for (const width of [50, 80, 120]) {
    const lines = reportLines(all, new Terminal(width, false));
    expect(lines.filter((line) => Bun.stringWidth(line) > width || line.includes("\x1b"))).toEqual([]);
    expect(lines.join("\n")).toContain("Flaky steps");
  }
  const { rows } = await report(paper, { everywhere: true, by: "namespace" });
  expect(rows.map(({ namespace, template, runs }) => [namespace, template, runs])).toEqual([
    ["ci", undefined, 7],
    ["ml", undefined, 3],
  ]);
});

test("without history, or the right to read it, there is no report", async () => {
  const ask = (templaterecords) => readReport(clusterOf({ templaterecords }), "template", 0);
  await expect(ask([])).rejects.toThrow("no history was found in namespace ci");
  await expect(ask(403)).rejects.toThrow("history cannot be read: 403");
  const damaged = { ...templateRecord, spec: { ...templateRecord.spec, totals: "AAAA" } };
  expect((await ask([templateRecord, damaged])).warnings).toEqual([expect.stringContaining("left out 1 record")]);
});

test.each([
  ["--by=step", "--by takes namespace or template"],
  ["--since=soon", "--since takes a duration"],
  ["--since=2999-01-01", "is in the future"],
])("report %s is refused", async (flag, words) => {
  expect(await cli(["report", flag])).toMatchObject({ code: 2, stderr: expect.stringContaining(words) });
});

test("the shell completes --by", async () => {
  expect((await cli(["completion", "bash", "--complete", "--", "report", "--by", "t"])).stdout).toBe("template\n");
});

test("rounding never turns some into all or none", () => {
  expect([1, 0.9999, 0.5, 0.001, 0].map(formatShare)).toEqual(["100%", "99.9%", "50%", "<1%", "0%"]);
  expect([0, 0.001, 0.0123, 9.96, 1234567].map(formatAmount)).toEqual(["0", "<0.01", "0.012", "10", "1,234,567"]);
});
