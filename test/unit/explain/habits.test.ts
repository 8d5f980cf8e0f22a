import { expect, test } from "bun:test";
import { NoAnswerError, NotFoundError } from "../../../agent/base/errors.ts";
import { stuckLines } from "../../../agent/cli/view/stuck.ts";
import { Terminal } from "../../../agent/cli/view/terminal.ts";
import { ClusterReader } from "../../../agent/cluster/cluster-reader.ts";
import { followRun } from "../../../agent/cluster/follow-run.ts";
import { selectTargets } from "../../../agent/cluster/list-runs.ts";
import { retrying } from "../../../agent/cluster/retrying.ts";
import { survey } from "../../../agent/cluster/stuck.ts";
import { readFromCluster } from "../../../agent/cluster/usage/from-cluster.ts";
import { withBuiltIn } from "../../../agent/engines/index.ts";
import { parseTarget, parseTargets } from "../../../agent/runs/target.ts";
import { podUsage } from "../advice/runs.ts";
import { instantClock } from "./instant-clock.ts";
import {
  ask,
  at,
  clusterOf,
  DEFAULTS,
  exited,
  listStuck,
  meta,
  NOW_MS,
  pod,
  running,
  show,
  waiting,
} from "./objects.ts";

const job = (name, second, status = { active: 1 }, labels = {}) => ({
  metadata: meta(name, undefined, { creationTimestamp: at(second), labels }),
  status: { startTime: at(second), ...status },
});
const ended = (type, second) => ({ conditions: [{ type, status: "True", lastTransitionTime: at(second) }] });
const stuckPod = (name) => pod(meta(`${name}-p`, `Job/${name}`), "Pending", { main: waiting("InvalidImageName") });
const named = ({ kinds, engines, name }) => `${kinds.length > 1 ? "*" : (kinds[0] ?? engines[0]).name}/${name}`;

test.each([
  [["a", "b"], "*/a */b"],
  [["job", "a", "b"], "Job/a Job/b"],
  [["job/a", "wf/b"], "Job/a Workflow/b"],
  [["airflow", "a"], "airflow/a"],
  [["job"], "*/job"],
  [["wf", "@latest"], "Workflow/@latest"],
])("%j names %s", (args, expected) => {
  expect(parseTargets(args, withBuiltIn([])).map(named).join(" ")).toBe(expected);
});

test("@latest is the run that was created last, and never a step's pod or a part of another run", async () => {
  const objects = {
    jobs: [job("old", 0), job("new", 20)],
    workflows: [{ metadata: meta("etl", undefined, { creationTimestamp: at(10) }) }],
    taskruns: [{ metadata: meta("part", "PipelineRun/gone", { creationTimestamp: at(30) }) }],
    pods: [pod(meta("p", "Job/old", { creationTimestamp: at(40) }), "Running", { main: running })],
  };
  expect([(await ask("@latest", objects)).name, (await ask("wf/@latest", objects)).name]).toEqual(["new", "etl"]);
  expect((await ask("@latest", { ...objects, jobs: 403 })).warnings).toEqual([
    expect.stringContaining("a later run may"),
  ]);
  await expect(ask("@latest", {})).rejects.toThrow('namespace "ci" has no run');
});

test("a label selector picks runs for both commands", async () => {
  const jobs = [job("a", 0, undefined, { team: "x" }), job("b", 1), job("c", 2, undefined, { team: "x" })];
  const objects = { jobs, pods: ["a", "b", "c"].map(stuckPod) };
  const selected = async (words, selector) => (await selectTargets(clusterOf(objects), words, selector)).map(named);
  expect(await selected([], "team=x")).toEqual(["Job/c", "Job/a"]);
  expect(await selected(["job", "@latest"], "team in (x)")).toEqual(["Job/c"]);
  await expect(selected(["wf"], "team=x")).rejects.toBeInstanceOf(NotFoundError);
  await expect(selected(["a"], "team=x")).rejects.toThrow("takes the place of names");
  expect(await survey(clusterOf(objects), DEFAULTS, "!team")).toMatchObject({ unfinished: 1, runs: [{ name: "b" }] });
});

const fromTemplate = (name, template, second, labels = {}) => ({
  metadata: meta(name, undefined, { creationTimestamp: at(second), labels }),
  spec: { workflowTemplateRef: { name: template } },
  status: { phase: "Running" },
});

test("a template's name means its latest run, unless a run has that name", async () => {
  const workflows = [fromTemplate("a", "etl", 0), fromTemplate("b", "etl", 5), fromTemplate("c", "train", 9)];
  for (const target of ["etl", "wf/etl"]) expect((await ask(target, { workflows })).name).toBe("b");
  expect((await ask("etl", { workflows: [...workflows, fromTemplate("etl", "other", 1)] })).name).toBe("etl");
  await expect(ask("job/etl", { workflows })).rejects.toBeInstanceOf(NotFoundError);
  expect(() => parseTarget(["workflowtemplate/etl"])).toThrow("by its name alone");
});

test("a label selector picks the steps of usage, which still rest on all of their runs", async () => {
  const workflows = [
    fromTemplate("a", "etl", 0, { team: "x" }),
    fromTemplate("b", "etl", 1),
    fromTemplate("c", "train", 2, { team: "y" }),
  ];
  const pods = workflows.map(({ metadata: { name } }) => {
    const usage = podUsage({}, { template: name, owner: { kind: "Workflow", name, uid: name } });
    const annotations = { "stepwarden/usage": JSON.stringify(usage) };
    return pod(meta(`${name}-p`, `Workflow/${name}`, { annotations }), "Succeeded", { main: exited(0) });
  });
  const read = async (selector, more = {}) =>
    (await readFromCluster(clusterOf({ workflows, pods, ...more }), undefined, 0, selector)).allTotals;
  expect(await read("team=x")).toMatchObject([{ template: "etl", totals: { runs: 2 } }]);
  expect(await read("team=x", { pods: pods.slice(1) })).toMatchObject([{ template: "etl", totals: { runs: 1 } }]);
  expect(await read("team=z")).toEqual([]);
  await expect(read("team=x", { workflows: 403 })).rejects.toBeInstanceOf(NoAnswerError);
});

test("a mistyped namespace is an error, and a mistyped name gets a suggestion", async () => {
  const objects = { namespaces: [{ metadata: { name: "ci" } }], jobs: [job("nightly-load", 0)] };
  const fetching = (namespace) => {
    const { api } = clusterOf(objects);
    return new ClusterReader(api, namespace);
  };
  await expect(survey(fetching("cii"), DEFAULTS)).rejects.toThrow('no namespace "cii"; did you mean ci?');
  expect(await listStuck({})).toMatchObject({ runs: [], partial: false });
  await expect(ask("nigthly-load", objects)).rejects.toThrow("did you mean nightly-load?");
  await expect(ask("other", objects)).rejects.toThrow("check -n");
});

test("a kind that may not be read spoils the all-clear, unless its engine is not installed", async () => {
  const forbidden = { pipelineruns: 403, taskruns: 403 };
  const partial = await listStuck(forbidden);
  expect(stuckLines(partial, new Terminal(100, false), NOW_MS).join()).toStartWith("No run that can be read is");
  expect(await listStuck({ ...forbidden, uninstalled: ["tekton.dev/v1"] })).toMatchObject({
    partial: false,
    warnings: [],
  });
});

test.each([
  [{ status: 429, retryAfterMs: 3000 }, 2, [3000, 3000]],
  [{ status: 429 }, 1, [1000]],
  [{ status: 503, retryAfterMs: 2000 }, 1, [2000]],
  [{ status: 0, causes: ["ECONNRESET"] }, 1, [1000]],
  [{ status: 429 }, 99, Array(10).fill(1000)],
  [{ status: 0, causes: ["ECONNREFUSED"] }, 1, []],
  [{ status: 500 }, 1, []],
  [{ status: 403 }, 1, []],
])("after %j, %d times, a read waits %j", async (failure, times, expected) => {
  const waits = [];
  let calls = 0;
  const send = async () => (calls++ < times ? { ok: false, causes: [], ...failure } : { ok: true });
  const reply = await retrying(
    { send },
    instantClock((ms) => waits.push(ms)),
  ).send({});
  expect([waits, reply.ok]).toEqual([expected, expected.length === times]);
});

test("a list of several pages tells how far it is, and that it has ended", async () => {
  const send = async ({ query }) => ({
    ok: true,
    body: { items: [1, 2], metadata: { continue: query.continue === "xx" ? "" : `${query.continue}x` } },
  });
  const cluster = new ClusterReader({ send }, "ci");
  const counts = [];
  cluster.onListing = (_, count) => counts.push(count);
  await cluster.list({ plural: "pods" }, {});
  expect(counts).toEqual([2, 4, undefined]);
});

/** Follows the latest run. Each of `changes` is made to the objects before one poll. */
function follow(objects, changes, watched = []) {
  const cluster = clusterOf(objects);
  const lines = watched.map((object) => `${JSON.stringify({ type: "DELETED", object })}\n`);
  cluster.api.open = async () => ({ ok: true, body: new Response(lines.join("")) });
  const clock = instantClock((ms) => ms === 1000 && Object.assign(objects, changes.shift()));
  return followRun(cluster, parseTarget(["@latest"]), DEFAULTS, ({ verdict }) => verdict !== "running", clock);
}

test("a run is followed through an outage, and stays the one that was first meant", async () => {
  const done = [job("a", 0, ended("Complete", 50)), job("later", 60)];
  expect(await follow({ jobs: [job("a", 0)] }, [{}, { pods: 500 }, { pods: [], jobs: done }])).toMatchObject({
    name: "a",
    verdict: "succeeded",
    timing: { seconds: 50 },
  });
  await expect(follow({ jobs: [job("a", 0)] }, [{ pods: 500 }])).rejects.toBeInstanceOf(NoAnswerError);
});

test("a run that is deleted as it ends has its verdict, and one deleted before that is no success", async () => {
  const gone = () => [{ jobs: [], pods: [pod(meta("p", "Job/a"), "Succeeded", { main: exited(0) })] }];
  const last = job("a", 0, ended("Failed", 50));
  expect(await follow({ jobs: [job("a", 0)] }, [{}, ...gone()], [last])).toMatchObject({ verdict: "failed" });
  await expect(follow({ jobs: [job("a", 0)] }, gone(), [job("a", 0)])).rejects.toThrow(
    "deleted before it was seen to end",
  );
});

test("an eviction is not called a failed attempt, and a run says how long it took", async () => {
  const headline = async (status) => {
    const pods = [
      pod(meta("p1", "Job/a"), "Failed", { main: exited(143) }, { status }),
      pod(meta("p2", "Job/a", { creationTimestamp: at(20) }), "Succeeded", { main: exited(0, 30) }),
    ];
    return (await show("a", { jobs: [job("a", 0, ended("Complete", 30))], pods }))[0];
  };
  const conditions = [{ type: "DisruptionTarget", status: "True", reason: "EvictionByEvictionAPI" }];
  expect(await headline({ conditions })).toBe("Job ci/a: succeeded 1m ago (took 30s), after 1 eviction");
  expect(await headline({})).toBe("Job ci/a: succeeded 1m ago (took 30s), after 1 failed attempt");
});

test("a step that was never sampled has no Used line", async () => {
  const containers = [{ name: "main", role: "main", samples: 0, requests: {}, limits: {} }];
  const annotations = { "stepwarden/usage": JSON.stringify({ version: 1, template: "t", step: "s", containers }) };
  for (const [phase, code] of [
    ["Failed", 1],
    ["Succeeded", 0],
  ]) {
    const lines = await show("pod/p", {
      pods: [pod(meta("p", undefined, { annotations }), phase, { main: exited(code) })],
    });
    expect(lines.filter((line) => /^Used *(p: *)?$/.test(line))).toEqual([]);
  }
});
