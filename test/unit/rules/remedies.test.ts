import { describe, expect, test } from "bun:test";
import { MINUTE, SECOND } from "../../../agent/base/clock.ts";
import { ending, HOUR, Rig } from "./rig.ts";
import {
  argo,
  CURRENT,
  DEAD,
  executor,
  exited,
  INITIALISING,
  job,
  MAIN_WAITS,
  NO_SANDBOX,
  pod,
  RUNNING,
  running,
  SUPERSEDED,
  sandboxFails,
  tekton,
  waiting,
} from "./snapshots.ts";

const MOVING = ending("SandboxFailed", "ContainerNotStarted", "ProcessOOMKilled");
const NEVER_STARTED = { reason: "RunContainerError", id: "id-main" };
const STATES = {
  dead: [DEAD, {}],
  "dead early": [{ ...DEAD, containers: [exited("prepare", "init"), waiting("later", "init"), MAIN_WAITS] }, {}],
  "dead, its helper killed": [{ ...DEAD, containers: [exited("wait", "helper", 137), MAIN_WAITS] }, {}],
  "dead, a main killed": [{ ...DEAD, containers: [exited("first", "main", 137), MAIN_WAITS] }, {}],
  "half started": [
    { ...INITIALISING, containers: [running("first", "main"), MAIN_WAITS] },
    { oomKills: { "id-first": { count: 1 } } },
  ],
  "may heal": [NO_SANDBOX, { events: sandboxFails() }],
  "may heal, its helper running": [
    { ...INITIALISING, containers: [running("wait", "helper"), waiting("main", "main", NEVER_STARTED)] },
    {},
  ],
  "running, a member done": [
    { ...RUNNING, containers: [exited("first", "main"), running("main", "main")] },
    { oomKills: { "id-main": { count: 1 } } },
  ],
  "running, a member failed": [
    { ...RUNNING, containers: [exited("first", "main", 1), running("main", "main")] },
    { oomKills: { "id-main": { count: 1 } } },
  ],
  running: [RUNNING, { oomKills: { "id-main": { count: 1 } } }],
};
const SPENT = { evictions: ["x", "y"] };
const FREE = { job: { ignoresDisruption: true } };
const ORDINARY = { job: { ignoresDisruption: false } };
const UNCOUNTED = { ...FREE, evictionRecord: { uids: [], isComplete: false } };
const RETRY_LEFT = { ...UNCOUNTED, job: { ignoresDisruption: true, hasRetryLeft: true } };
const LAST_TRY = { taskRun: { attempt: "current", retriesLeft: 0 } };
const on = (tag) => argo(executor(tag));
const daemon = (tag, more) => argo({ template: "daemon", ...executor(tag), ...more });
const offloaded = (tag) => argo({ template: "unknown", ...executor(tag) });
const set = (tag) => argo({ template: "containerSet", ...executor(tag) });

describe("the remedy table", () => {
  test.each([
    ["Argo daemon", "dead", "evict", argo({ template: "daemon" }), {}],
    ["daemon on 3.6.15, budget spent", "dead", "refuse:daemon", daemon("v3.6.15"), SPENT],
    ["daemon on latest, budget spent", "dead", "refuse:daemon", daemon("latest"), SPENT],
    ["daemon on 3.7.0, budget spent", "dead", "fail", daemon("v3.7.0"), SPENT],
    ["Argo daemon", "may heal", "refuse:daemon", argo({ template: "daemon" }), {}],
    ["Argo daemon", "running", "refuse:daemon", argo({ template: "daemon" }), {}],
    ["Argo, offloaded template", "dead", "evict", argo({ template: "unknown" }), {}],
    ["offloaded template on 3.6.15, budget spent", "dead", "refuse:daemon", offloaded("v3.6.15"), SPENT],
    ["offloaded template on 3.7.0, budget spent", "dead", "fail", offloaded("v3.7.0"), SPENT],
    ["Argo", "dead", "evict", argo(), { evictions: ["x"] }],
    ["Argo, budget spent", "dead", "fail", argo(), SPENT],
    ["Argo, earlier evictions unread", "dead", "wait:evidence", argo(), { evictions: undefined }],
    ["containerSet on 3.5.5", "dead", "evict", set("v3.5.5"), {}],
    ["containerSet on 3.6.4, budget spent", "dead", "refuse:engine-cannot-take-it", set("v3.6.4"), SPENT],
    ["containerSet on latest, budget spent", "dead", "refuse:engine-cannot-take-it", set("latest"), SPENT],
    ["containerSet on 3.6.5, budget spent", "dead", "fail", set("v3.6.5"), SPENT],
    ["containerSet on 3.6.10, budget spent", "dead", "fail", set("v3.6.10"), SPENT],
    ["containerSet on 3.5.1", "running", "refuse:engine-cannot-take-it", set("v3.5.1"), {}],
    ["containerSet on 4.1.2", "running", "refuse:engine-cannot-take-it", set("v4.1.2"), {}],
    ["containerSet on 4.1.2", "running, a member done", "refuse:engine-cannot-take-it", set("v4.1.2"), {}],
    ["containerSet on 3.5.1", "running, a member failed", "fail", set("v3.5.1"), {}],
    ["containerSet on 3.5.1", "may heal", "evict", set("v3.5.1"), {}],
    ["containerSet on 3.6.4", "may heal, its helper running", "refuse:engine-cannot-take-it", set("v3.6.4"), {}],
    ["containerSet on 3.6.5", "may heal, its helper running", "evict", set("v3.6.5"), {}],
    ["containerSet on 3.5.1", "half started", "refuse:engine-cannot-take-it", set("v3.5.1"), {}],
    ["containerSet on 3.6.5", "half started", "fail", set("v3.6.5"), {}],
    ["Argo 3.5.1, budget spent", "dead", "fail", on("v3.5.1"), SPENT],
    ["Argo 3.5.1", "dead early", "evict", on("v3.5.1"), {}],
    ["Argo 3.5.5, budget spent", "dead early", "refuse:engine-cannot-take-it", on("v3.5.5"), SPENT],
    ["Argo latest, budget spent", "dead early", "refuse:engine-cannot-take-it", on("latest"), SPENT],
    ["Argo 3.5.6, budget spent", "dead early", "fail", on("v3.5.6"), SPENT],
    ["Argo, with a finalizer", "dead", "fail", argo({ lingers: true }), {}],
    ["Argo, with a finalizer", "may heal", "refuse:not-replaced", argo({ lingers: true }), {}],
    ["daemon on 3.6.15, with a finalizer", "dead", "refuse:daemon", daemon("v3.6.15", { lingers: true }), {}],
    ["Argo", "dead, its helper killed", "evict", argo(), {}],
    ["Argo", "dead, a main killed", "fail", argo(), {}],
    ["daemon on 3.6.15", "dead, a main killed", "refuse:daemon", daemon("v3.6.15"), {}],
    ["containerSet on 3.6.4", "dead, a main killed", "refuse:engine-cannot-take-it", set("v3.6.4"), {}],
    ["Tekton, current", "dead, a main killed", "fail", tekton(false), LAST_TRY],
    ["Job that ignores disruptions", "dead, a main killed", "fail", job(), FREE],
    ["Argo", "may heal", "evict", argo(), {}],
    ["Argo, budget spent", "may heal", "refuse:budget-spent", argo(), SPENT],
    ["Argo", "running", "fail", argo(), {}],
    ["Tekton, current", "dead", "fail", tekton(false), LAST_TRY],
    ["Tekton, TaskRun unread", "dead", "fail", tekton(false), {}],
    ["Tekton, a retry left", "may heal", "fail", tekton(false), { taskRun: CURRENT }],
    ["Tekton, no retry left", "may heal", "refuse:not-replaced", tekton(false), LAST_TRY],
    ["Tekton, TaskRun unread", "may heal", "wait:evidence", tekton(false), {}],
    ["Tekton, current", "running", "fail", tekton(), LAST_TRY],
    ["Tekton, superseded, never ran", "may heal", "evict", tekton(false), { taskRun: SUPERSEDED }],
    ["Tekton, superseded, ran", "running", "fail", tekton(), { taskRun: SUPERSEDED }],
    ["Job that ignores disruptions", "dead", "evict", job(), FREE],
    ["Job that ignores disruptions", "may heal", "evict", job(), FREE],
    ["Job that ignores disruptions", "running", "fail", job(), FREE],
    ["Job whose evictions are unknown", "dead", "refuse:budget-unknown", job(), UNCOUNTED],
    ["Job whose evictions are unknown, a retry left", "dead", "fail", job(), RETRY_LEFT],
    ["Job whose evictions are unknown, a retry left", "may heal", "refuse:budget-unknown", job(), RETRY_LEFT],
    ["ordinary Job", "dead", "fail", job(), ORDINARY],
    ["ordinary Job", "may heal", "refuse:not-replaced", job(), ORDINARY],
    ["Job, policy unread", "dead", "wait:evidence", job(), {}],
    ["labelled pod", "dead", "fail", {}, {}],
    ["labelled pod", "may heal", "refuse:not-replaced", {}, {}],
    ["labelled pod", "running", "fail", {}, {}],
  ])("%s; %s: %s", (_, standing, verdict, owner, facts) => {
    const [state, evidence] = STATES[standing];
    const rig = new Rig(MOVING).see(pod("a", owner, state), { ...evidence, ...facts }).wait(HOUR);
    expect(rig.verdict("a")).toBe(verdict);
    expect(rig.remedies).toEqual(verdict.includes(":") ? [] : [verdict]);
  });
});

describe("protections", () => {
  test.each([
    ["refuse:kept", { keep: true }],
    ["refuse:paused", { paused: true }],
    ["refuse:main-succeeded", { containers: [exited("first", "main"), MAIN_WAITS] }],
  ])("%s: reported, never ended", (verdict, twist) => {
    const rig = new Rig().see(pod("a", argo(), DEAD, twist)).wait(HOUR);
    expect([rig.reasons("a"), rig.verdict("a"), rig.acts]).toEqual([["SandboxLost"], verdict, []]);
  });

  test("a kept pod is ended once the annotation is taken off", () => {
    const rig = new Rig().see(pod("a", DEAD, { keep: true })).wait(HOUR);
    expect(rig.see(pod("a", DEAD)).remedies).toEqual(["fail"]);
  });

  test("`report` reports, `off` does not, and `after` moves the end", () => {
    const run = (rule) => new Rig({ rules: { SandboxLost: rule } }).see(pod("a", DEAD)).wait(HOUR);
    expect(run({ action: "report" }).verdict("a")).toBe("refuse:report-only");
    expect(run({ action: "off" }).conclusions).toEqual([]);
    expect(run({ after: "7m" }).acts).toMatchObject([{ at: 7 * MINUTE }]);
  });

  test("a dry run says once what it would do, and does nothing", () => {
    const rig = new Rig(MOVING, { dryRun: true });
    const facts = { events: sandboxFails(), taskRun: SUPERSEDED };
    rig
      .see(pod("a", argo(), DEAD))
      .see(pod("b", argo(), NO_SANDBOX), facts)
      .see(pod("c", tekton(false)), facts);
    const rehearsals = rig.wait(HOUR).conclusions.filter(({ decision }) => decision?.code === "dry-run");
    expect(rehearsals.map(({ uid, decision }) => `${uid} ${decision.remedy}`)).toEqual([
      "c evict",
      "a evict",
      "b evict",
    ]);
    expect(rig.acts).toEqual([]);
  });

  test("a young node puts off moving a pod that may heal, and nothing else", () => {
    const rig = new Rig({ rules: { SandboxFailed: { action: "end", after: "1m" } } }, { nodeAgeMs: 0 });
    rig.see(pod("heals", argo({}, "wf-2"), NO_SANDBOX), { events: sandboxFails() }).see(pod("dead", argo(), DEAD));
    expect(rig.wait(2 * MINUTE).verdict("heals")).toBe("wait:node-warming");
    expect(rig.wait(HOUR).acts).toMatchObject([
      { uid: "dead", at: MINUTE },
      { uid: "heals", at: 5 * MINUTE },
    ]);
  });

  test("nothing is ended while the watch is down, nor for 15 s after it returns", () => {
    const rig = new Rig().see(pod("a", DEAD)).view(false).wait(HOUR);
    expect(rig.verdict("a")).toBe("wait:stale-view");
    expect(rig.view(true).wait(HOUR).acts).toMatchObject([{ at: HOUR + 15 * SECOND }]);
  });

  test("a pod that the watch loses and finds again is still looked after", () => {
    const dead = pod("a", DEAD);
    const rig = new Rig().see(dead).observe({ kind: "gone", uid: "a" }, { kind: "pod", uid: "a", pod: dead });
    expect(rig.wait(HOUR).remedies).toEqual(["fail"]);
  });
});

describe("an attempt to end a pod", () => {
  const attempt = (outcome) => {
    const rig = new Rig();
    rig.answer = () => outcome;
    return rig.see(pod("a", argo(), DEAD)).wait(MINUTE);
  };

  test.each(["disruption-budget", "forbidden"])(
    "refused as %s is repeated ever more slowly, and never changed",
    (no) => {
      const rig = attempt(no);
      expect(rig.verdict("a")).toBe(`refuse:${no}`);
      rig.wait(15 * MINUTE);
      expect(rig.acts.map(({ at }) => at / SECOND)).toEqual([60, 75, 105, 165, 285, 525, 825]);
      expect(new Set(rig.remedies)).toEqual(new Set(["evict"]));
    },
  );

  test.each(["abandoned", "unsure"])("that is %s is repeated after a second", (outcome) => {
    const rig = attempt(outcome);
    rig.answer = () => "done";
    expect(rig.wait(HOUR).acts.map(({ at }) => at / SECOND)).toEqual([60, 61]);
  });

  test("is not repeated while it is under way", () => {
    expect(
      attempt(undefined)
        .see(pod("a", argo(), DEAD))
        .wait(HOUR).acts,
    ).toHaveLength(1);
  });

  test.each([
    ["nothing changes", true, (rig) => rig],
    ["another pod of the step is evicted", true, (rig) => rig.tell("a", { evictions: ["x"] })],
    ["the pod is annotated to be kept", false, (rig) => rig.see(pod("a", argo(), DEAD, { keep: true }))],
    ["the pod comes alive", false, (rig) => rig.see(pod("a", argo(), INITIALISING))],
    ["the watch is lost", false, (rig) => rig.view(false)],
    ["the budget is spent elsewhere", false, (rig) => rig.tell("a", SPENT)],
  ])("if %s before the request, the decision holds: %p", (_, holds, change) => {
    const { evaluator, clock } = change(attempt(undefined).wait(SECOND));
    expect(evaluator.stillHolds(evaluator.node.pods.get("a"), clock.now())).toBe(holds);
  });

  test("leaves nothing behind once the pod is gone and the answer is in", () => {
    const rig = attempt(undefined).remove("a");
    const { node, wakeAt } = rig.settle(rig.acts[0], "done").evaluator;
    expect([node.pods.size, node.ending.size, wakeAt]).toEqual([0, 0, Infinity]);
    expect(node.budgets.evictions).toEqual({ "argo/wf-uid/wf-1": ["a"] });
  });
});
