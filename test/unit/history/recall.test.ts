import { expect, spyOn, test } from "bun:test";
import { NotFoundError } from "../../../agent/base/errors.ts";
import { runsFooter, runsLines } from "../../../agent/cli/view/runs.ts";
import { Terminal } from "../../../agent/cli/view/terminal.ts";
import { findNodes } from "../../../agent/cluster/agents/find-nodes.ts";
import { followRun } from "../../../agent/cluster/follow-run.ts";
import { listRecentRuns } from "../../../agent/cluster/recent-runs.ts";
import { toRunRecord } from "../../../agent/runs/run-record.ts";
import { parseTarget } from "../../../agent/runs/target.ts";
import { REACH_ANNOTATION, TEMPLATE_LABEL } from "../../../proto/history.ts";
import { captured } from "../explain/captured.ts";
import { instantClock } from "../explain/instant-clock.ts";
import { ask, at, clusterOf, DEFAULTS, exited, meta, NOW_MS, pod, running, show } from "../explain/objects.ts";

const HOUR = 3600;

/** A Job of ten seconds, with its pod. Without an exit code it still runs. */
function jobRun(name, second, exitCode?, { owner = undefined, uid = name, generateName = "load-" } = {}) {
  const type = exitCode === 0 ? "Complete" : "Failed";
  const conditions = [{ type, status: "True", reason: "BackoffLimitExceeded", lastTransitionTime: at(second + 10) }];
  const created = { creationTimestamp: at(second) };
  const job = {
    metadata: meta(name, owner, { ...created, uid, generateName }),
    status: { startTime: at(second), ...(exitCode === undefined ? { active: 1 } : { conditions }) },
  };
  const phase = exitCode === undefined ? "Running" : exitCode ? "Failed" : "Succeeded";
  const main = exitCode === undefined ? running : exited(exitCode, second + 10);
  return { jobs: [job], pods: [pod(meta(`${name}-p`, `Job/${name}/${uid}`, created), phase, { main })] };
}

async function record(objects, more = {}) {
  const [{ metadata, status }] = objects.jobs;
  const identity = { uid: metadata.uid, template: "load", startedAt: status.startTime, ...more };
  return toRunRecord(await ask(`job/${metadata.name}`, objects), identity);
}

function reaching(more = {}, template = "load") {
  const since = at(-72 * HOUR);
  const reach = {
    completeSince: since,
    failuresSince: since,
    gaps: [],
    checkedAt: at(0),
    nextCheckBy: at(600),
    ...more,
  };
  return {
    metadata: { labels: { [TEMPLATE_LABEL]: template }, annotations: { [REACH_ANNOTATION]: JSON.stringify(reach) } },
  };
}

const lastNight = jobRun("load-b", -8 * HOUR, 3);
const history = {
  runrecords: [await record(jobRun("load-a", -32 * HOUR, 0)), await record(lastNight)],
  templaterecords: [reaching()],
};
const gist = ({ name, verdict, cause, recorded }) => [name, verdict, cause?.reason, !!recorded];
const FAILED = ["load-b", "failed", "ContainerFailed", true];

test.each(["load-b", "job/load-b", "load", "@latest", "job/@latest", "load-b-p"])(
  "%s finds last night's run when nothing of it is left",
  async (target) => expect(gist(await ask(target, history))).toEqual(FAILED),
);

test("the answer says that it is from history, and is otherwise what it was", async () => {
  const [before, after] = [await show("load-b", lastNight), await show("load-b", history)];
  expect(after[0]).toBe(`${before[0]} (from history; it has been deleted)`);
  expect(after[1]).toBe(before[1]);
  expect(after).toContain("Step    load-b: failed 8h1m ago (pod load-b-p on n1; deleted)");
});

test("a record does not answer for another kind, or for a name that was never used", async () => {
  for (const target of ["workflow/load-b", "load-c", "load-b-q"])
    await expect(ask(target, history)).rejects.toThrow(NotFoundError);
});

test("a run whose pods are gone gets its cause back from its record, and one that has them does not need it", async () => {
  const bare = { jobs: lastNight.jobs };
  expect((await ask("load-b", bare)).cause.reason).not.toBe("ContainerFailed");
  expect(await ask("load-b", { ...history, ...bare })).toMatchObject({
    cause: { reason: "ContainerFailed" },
    deleted: false,
  });
  expect((await ask("load-b", { ...history, ...lastNight })).recorded).toBeUndefined();
});

test("a later run of the same name is never given the record of the earlier", async () => {
  const again = jobRun("load-b", 0, 0, { uid: "again" });
  for (const left of [{ jobs: again.jobs }, { pods: again.pods }, jobRun("load-b", 0, undefined, { uid: "again" })])
    expect((await ask("load-b", { ...history, ...left })).recorded).toBeUndefined();
});

test.each(["load", "@latest"])(
  "%s is the later of the run that exists and the one that is recorded",
  async (target) => {
    expect(gist(await ask(target, { ...history, ...jobRun("load-a", -32 * HOUR, 0) }))).toEqual(FAILED);
    expect(gist(await ask(target, { ...history, ...jobRun("load-c", 0) }))).toEqual([
      "load-c",
      "running",
      undefined,
      false,
    ]);
  },
);

test("a schedule whose runs are gone tells of the latest, and of a time in which the recorder was down", async () => {
  const cronjobs = [
    { metadata: meta("nightly"), spec: { schedule: "0 16 * * *" }, status: { lastScheduleTime: at(-8 * HOUR) } },
  ];
  const objects = { ...history, cronjobs, runrecords: [await record(lastNight, { schedule: "nightly" })] };
  expect(await ask("nightly", objects)).toMatchObject({
    ...{ kind: "CronJob", verdict: "failed", trouble: true, warnings: [] },
    latestRun: { kind: "Job", name: "load-b" },
  });
  const down = await ask("nightly", {
    ...objects,
    templaterecords: [reaching({ gaps: [{ from: at(-HOUR), to: at(0) }] })],
  });
  expect(down.warnings).toEqual([expect.stringContaining(`the recorder was down from ${at(-HOUR)}`)]);
});

const nightly = (second, created = -72 * HOUR) => [
  {
    metadata: meta("nightly", undefined, { creationTimestamp: at(created) }),
    spec: { schedule: "0 16 * * *" },
    status: second === undefined ? {} : { lastScheduleTime: at(second) },
  },
];
const outage = { templaterecords: [reaching({ gaps: [{ from: at(-9 * HOUR), to: at(-HOUR) }] })] };
const DOWN = expect.stringContaining("the recorder was down");

test("a schedule whose latest run has no record is no all-clear, unless no history is kept", async () => {
  const cronjobs = nightly(-8 * HOUR);
  const before = await record(jobRun("load-a", -32 * HOUR, 0), { schedule: "nightly" });
  // This one ended after the next had started, as when that replaces it.
  const overlapping = await record(jobRun("load-a", -8 * HOUR - 5, 0), { schedule: "nightly" });
  for (const runrecords of [[], [before], [overlapping]]) {
    const { recorded, unknownRun, warnings } = await ask("nightly", { ...outage, cronjobs, runrecords });
    expect([recorded, unknownRun]).toEqual([undefined, at(-8 * HOUR)]);
    expect(warnings).toEqual([expect.stringContaining("may have failed"), DOWN]);
  }
  const { unknownRun, warnings } = await ask("nightly", { cronjobs });
  expect([unknownRun, warnings]).toEqual([undefined, []]);
});

test("a new schedule is not given the run of an earlier one of its name", async () => {
  const runrecords = [await record(lastNight, { schedule: "nightly" })];
  const answer = await ask("nightly", { ...history, runrecords, cronjobs: nightly(undefined, -HOUR) });
  expect([answer.cause.reason, answer.unknownRun]).toEqual(["NotDue", undefined]);
});

test.each(["load", "@latest"])("%s is the run that started last, not a long one that ended later", async (target) => {
  const long = await record(jobRun("load-long", 0, 0), { startedAt: at(-20 * HOUR) });
  expect(gist(await ask(target, { ...history, runrecords: [long, ...history.runrecords] }))).toEqual(FAILED);
});

test("an answer that a run in a gap could have replaced says so", async () => {
  const old = jobRun("load-a", -32 * HOUR, 0);
  const warningsFor = async (target, objects) => (await ask(target, { ...outage, ...objects })).warnings;
  const recordedAs = async (templateSource) => ({ runrecords: [await record(old, { templateSource })] });
  expect(await warningsFor("load", old)).toEqual([DOWN]);
  expect(await warningsFor("load-a", await recordedAs("name"))).toEqual([DOWN]);
  expect(await warningsFor("load-a", await recordedAs("generateName"))).toEqual([]);
  expect(await warningsFor("load", jobRun("load-c", 0, 0))).toEqual([]);
});

test.each([{ version: 2 }, { answer: "AAAA" }])("a later record that cannot be read is named: %j", async (change) => {
  const [older, later] = history.runrecords;
  const runrecords = [older, { ...later, spec: { ...later.spec, ...change } }];
  const { warnings } = await ask("load", { runrecords, ...jobRun("load-0", -50 * HOUR, 0) });
  expect(warnings).toEqual([expect.stringContaining("left out 1 record")]);
});

function totalled(aliases = []) {
  const times = { lastRunAt: at(-8 * HOUR), recordedAt: at(0), settledAt: at(0) };
  const spec = { version: 1, template: "load", aliases, runs: 2, failed: 1, counted: [], ...times };
  return { templaterecords: [{ ...reaching(), spec }] };
}

test("a template whose records have been dropped is known, and an older run does not pass for its latest", async () => {
  await expect(ask("load", totalled())).rejects.toThrow("its record has been dropped");
  expect(await names(totalled(), { template: "load" })).toEqual([]);
  expect((await ask("load", { ...totalled(), ...jobRun("load-a", -32 * HOUR, 0) })).unknownRun).toBe(at(-8 * HOUR));
  expect((await ask("load", { ...totalled(), ...lastNight })).unknownRun).toBeUndefined();
});

test("another name of a template finds its runs, as it did while they existed", async () => {
  const runrecords = [await record(lastNight, { aliases: ["eu"] }), await record(jobRun("load-c", 0, 0))];
  const objects = { ...totalled(["eu"]), runrecords };
  expect(gist(await ask("eu", objects))).toEqual(FAILED);
  expect(await names(objects, { template: "eu" })).toEqual(["load-b"]);
});

test("a run that is waited for and deleted never gets the verdict of an earlier run of its name", async () => {
  const earlier = await record(jobRun("load-b", -HOUR, 0));
  const own = await record(jobRun("load-b", 80, 3, { uid: "again" }));
  const follow = (...changes) => {
    const objects = { runrecords: [earlier], ...jobRun("load-b", 80, undefined, { uid: "again" }) };
    const cluster = clusterOf(objects);
    cluster.api.open = async () => ({ ok: false });
    const clock = instantClock((ms) => ms === 1000 && Object.assign(objects, changes.shift()));
    return followRun(cluster, parseTarget(["load-b"]), DEFAULTS, ({ verdict }) => verdict !== "running", clock);
  };
  const gone = { jobs: [], pods: [] };
  await expect(follow(gone)).rejects.toThrow("deleted before it was seen to end");
  expect(gist(await follow(gone, { runrecords: [earlier, own] }))).toEqual(FAILED);
});

test("history that may not be read is named, and history that is not installed is not", async () => {
  await expect(ask("load-b", { runrecords: 403 })).rejects.toThrow("history cannot be read: 403 no");
  const timeline = findNodes(clusterOf({ runrecords: 403 }).api, { workflow: "load-b", namespace: "ci" });
  await expect(timeline).rejects.toThrow("history cannot be read: 403 no");
  const absent = { runrecords: 403, uninstalled: ["history.stepwarden/v1"], jobs: lastNight.jobs };
  expect((await ask("load-b", absent)).warnings).toEqual([]);
});

const list = (objects, query = {}) => listRecentRuns(clusterOf(objects), DEFAULTS, { failedOnly: false, ...query });
const names = async (objects, query?) => (await list(objects, query)).runs.map(({ name }) => name);
const join = (...parts) => ({ jobs: parts.flatMap(({ jobs }) => jobs), pods: parts.flatMap(({ pods }) => pods) });

test("runs lists what runs, what has just ended and what is recorded, each once", async () => {
  const objects = {
    ...history,
    ...join(lastNight, jobRun("load-c", 20, 0), jobRun("other-a", 0, undefined, { generateName: "other-" })),
  };
  const answer = await list(objects);
  const terminal = new Terminal(90, false);
  expect([...runsLines(answer, terminal, NOW_MS), ...runsFooter(answer, terminal, NOW_MS, false)]).toEqual([
    "RUN          VERDICT      STARTED   TOOK  CAUSE",
    "job/other-a  running    1m30s ago  1m30s",
    "job/load-c   succeeded  1m10s ago    10s",
    'job/load-b   failed      8h1m ago    10s  ContainerFailed: container "main" exited 3.',
    "job/load-a   succeeded   1d8h ago    10s",
    "",
    "History has every run of the last 3d.",
  ]);
  expect(await names(objects, { template: "load" })).toEqual(["load-c", "load-b", "load-a"]);
  expect(await names(objects, { failedOnly: true })).toEqual(["load-b"]);
  expect(await names(objects, { sinceMs: NOW_MS - 9 * HOUR * 1000 })).toEqual(["other-a", "load-c", "load-b"]);
  await expect(list(objects, { template: "laod" })).rejects.toThrow(NotFoundError);
  expect(await names(objects, { template: "other", failedOnly: true })).toEqual([]);
});

test("runs lists an attempt that ended after the run's record, and not a run that was only edited", async () => {
  const written = ({ jobs: [job], pods }) => {
    const metadata = { ...job.metadata, creationTimestamp: at(-8 * HOUR), managedFields: [{ time: at(30) }] };
    return { ...history, jobs: [{ ...job, metadata }], pods };
  };
  expect(await names(written(jobRun("load-b", 20, 0)))).toEqual(["load-b", "load-b", "load-a"]);
  expect(await names(written(lastNight))).toEqual(["load-b", "load-a"]);
});

test("without a recorder, runs judges what still exists, and says that more may have been", async () => {
  const answer = await list(join(...Array.from({ length: 40 }, (_, n) => jobRun(`load-${n}`, n - HOUR, n % 2))));
  expect([answer.runs.length, answer.more, answer.history]).toEqual([30, true, undefined]);
  expect(answer.runs[0]).toMatchObject({ name: "load-39", template: "load", reason: "ContainerFailed", seconds: 10 });
  expect(runsFooter(answer, new Terminal(Infinity, false), NOW_MS, false).join()).toContain("No history was found");
});

test("runs lists the pods once, whatever it has to judge", async () => {
  const all = [jobRun("load-c", -20, 0), jobRun("load-d", -5)];
  const cluster = clusterOf({
    ...history,
    jobs: all.flatMap(({ jobs }) => jobs),
    pods: all.flatMap(({ pods }) => pods),
  });
  const send = spyOn(cluster.api, "send");
  const { runs } = await listRecentRuns(cluster, DEFAULTS, { failedOnly: false });
  expect(runs.map(({ name }) => name)).toEqual(["load-d", "load-c", "load-b", "load-a"]);
  expect(send.mock.calls.filter(([{ resource }]) => resource.plural === "pods")).toHaveLength(1);
});

test("runs -l lists the runs that exist and have the labels, with what their own records know", async () => {
  const labelled = ({ jobs: [job] }) => ({ ...job, metadata: { ...job.metadata, labels: { team: "data" } } });
  const jobs = [
    labelled(lastNight),
    labelled(jobRun("load-a", -40 * HOUR, 3, { uid: "other" })),
    ...jobRun("load-d", -5).jobs,
  ];
  const found = await list({ ...history, jobs }, { labelSelector: "team=data" });
  expect(found.runs).toMatchObject([
    { name: "load-b", reason: "ContainerFailed" },
    { name: "load-a", verdict: "failed" },
  ]);
  expect(runsFooter(found, new Terminal(Infinity, false), NOW_MS, false).join()).toContain("History keeps no labels");
});

test("a recorder that is down now is a gap, and never an all-clear", async () => {
  const silent = { templaterecords: [reaching({ checkedAt: at(-9 * HOUR), nextCheckBy: at(-8 * HOUR) })] };
  expect(await list(silent, { failedOnly: true })).toMatchObject({
    history: { gaps: [{ from: at(-9 * HOUR) }] },
    warnings: [expect.stringContaining("has not been heard from")],
  });
});

test("history reaches only as far back as that of the templates asked for", async () => {
  const objects = { ...history, templaterecords: [reaching(), reaching({ completeSince: at(-HOUR) }, "busy")] };
  const queries = [{}, { template: "load" }, { failedOnly: true }];
  const lists = await Promise.all(queries.map((query) => list(objects, query)));
  expect(lists.map(({ history }) => history.since)).toEqual([at(-HOUR), at(-72 * HOUR), at(-72 * HOUR)]);
});

test("a run that had a pause answers for itself while its pods exist, and from history once they are gone", async () => {
  const objects = await captured("argo/shapes");
  const [{ metadata, status }] = objects.workflows;
  const identity = { uid: metadata.uid, template: "shapes", startedAt: status.startedAt };
  const runrecords = [toRunRecord(await ask("shapes", objects), identity)];
  expect((await ask("shapes", { ...objects, runrecords })).recorded).toBeUndefined();
  expect((await ask("shapes", { ...objects, runrecords, pods: [] })).recorded).toBeString();
});
