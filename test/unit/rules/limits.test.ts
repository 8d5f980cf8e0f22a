import { describe, expect, test } from "bun:test";
import { MINUTE, SECOND } from "../../../agent/base/clock.ts";
import { HOUR, Rig } from "./rig.ts";
import { argo, DEAD, DEAD_BY_OOM, job, NO_SANDBOX, pod, sandboxFails } from "./snapshots.ts";

const FREE = { job: { ignoresDisruption: true } };
const MOVING = { rules: { SandboxFailed: { action: "end", after: "1m" } } };
const names = (count, prefix = "p") => Array.from({ length: count }, (_, index) => `${prefix}${index}`);

/** One pod of a step dies, is ended, and goes. */
const die = (rig, uid, owner = job()) =>
  rig
    .see(pod(uid, owner, DEAD_BY_OOM), FREE)
    .wait(MINUTE)
    .remove(uid);

describe("the eviction budget", () => {
  test.each([
    ["a Job", job()],
    ["an Argo step", argo()],
  ])("%s is evicted twice and then failed, with or without restarts", (_, owner) => {
    const [steady, restarting] = [new Rig(), new Rig()];
    for (const uid of names(4)) die(steady, uid, owner);
    for (const uid of names(4)) die(restarting, uid, owner).restart();
    expect(steady.remedies).toEqual(["evict", "evict", "fail", "fail"]);
    expect(restarting.remedies).toEqual(steady.remedies);
  });

  test("each completion index has its own", () => {
    const rig = new Rig({ limits: { evictionsPerStep: 1 } });
    for (const [uid, index] of Object.entries({ a: "0", b: "1", c: "0" })) die(rig, uid, job(index));
    expect(rig.remedies).toEqual(["evict", "evict", "fail"]);
  });

  test("pods of one step that die together share it, and their decisions hold side by side", () => {
    const rig = new Rig();
    rig.answer = () => undefined;
    for (const uid of names(3)) rig.see(pod(uid, job(), DEAD_BY_OOM), FREE);
    const { evaluator, remedies } = rig.wait(5 * SECOND);
    expect(remedies).toEqual(["evict", "evict", "fail"]);
    expect([...evaluator.node.pods.values()].map((state) => evaluator.stillHolds(state, 5000))).toEqual([
      true,
      true,
      true,
    ]);
  });

  test("an eviction that both this node and the task result know of counts once", () => {
    const rig = die(new Rig(), "a", argo()).see(pod("b", argo(), DEAD), { evictions: ["a"] });
    expect(rig.wait(HOUR).remedies).toEqual(["evict", "evict"]);
  });

  test.each([
    [["disruption-budget"], "evict"],
    [["abandoned"], "evict"],
    [["unsure"], "fail"],
    [["unsure", "abandoned"], "fail"],
  ])("after the answers %j, the next pod's remedy is %s", (answers, remedy) => {
    const rig = new Rig({ limits: { evictionsPerStep: 1 } });
    rig.answer = () => answers[rig.acts.length - 1] ?? "done";
    rig.see(pod("a", job(), DEAD_BY_OOM), FREE).wait((4 + answers.length) * SECOND);
    const ledger = rig.remove("a").evaluator.node.budgets.evictions;
    expect(rig.restart().evaluator.node.budgets.evictions).toEqual(ledger);
    expect(die(rig, "b").acts.at(-1)).toMatchObject({ uid: "b", remedy });
  });

  test("a may-start pod is only reported once it is spent", () => {
    const rig = die(die(new Rig(MOVING), "a"), "b").see(pod("c", job(), NO_SANDBOX), {
      ...FREE,
      events: sandboxFails(),
    });
    expect(rig.wait(HOUR).verdict("c")).toBe("refuse:budget-spent");
  });
});

describe("the rate", () => {
  const crowd = (rig) => names(25).reduce((_, uid) => rig.see(pod(uid, DEAD_BY_OOM)), rig);

  test("is ten pods a minute, also across a restart", () => {
    const rig = crowd(new Rig()).wait(10 * SECOND);
    expect(rig.verdict("p10")).toBe("wait:rate-limit");
    const bySecond = Object.groupBy(rig.restart().wait(HOUR).acts, ({ at }) => at / SECOND);
    expect(Object.entries(bySecond).map(([at, acts]) => `${acts.length} at ${at}`)).toEqual([
      "10 at 5",
      "10 at 65",
      "5 at 125",
    ]);
  });

  test("counts attempts that are under way, and frees those that come to nothing", () => {
    const rig = new Rig();
    rig.answer = () => undefined;
    expect(crowd(rig).wait(HOUR).acts).toHaveLength(10);
    expect(rig.settle(rig.acts[0], "forbidden").acts).toHaveLength(11);
  });
});

describe("the breaker", () => {
  const fail = (rig, uids, cause) => {
    for (const uid of uids) rig.see(pod(uid, argo({}, `wf-${uid}`), NO_SANDBOX), { events: sandboxFails(cause) });
    return rig;
  };
  const heal = (rig, uids) => uids.reduce((_, uid) => rig.see(pod(uid, argo({}, `wf-${uid}`))), rig);

  test("reports the node once, moves no pod that may heal, and still ends the dead", () => {
    const rig = fail(new Rig(MOVING), names(30))
      .see(pod("dead", argo(), DEAD_BY_OOM))
      .wait(HOUR);
    expect(rig.history()).toEqual(["found NodeUnhealthy"]);
    expect(rig.evaluator.nodeFinding.message).toMatch(/^NodeUnhealthy: 5 or more pods .* could not get an address/);
    expect(new Set(names(30).map((uid) => rig.verdict(uid)))).toEqual(new Set(["refuse:breaker-open"]));
    expect(rig.acts).toMatchObject([{ uid: "dead" }]);
  });

  test.each([
    ["four pods", (rig) => fail(rig, names(4))],
    ["two causes", (rig) => fail(fail(rig, names(4)), names(4, "q"), "pause-image")],
    ["a fault of the pods' own", (rig) => fail(rig, names(9), "invalid-spec")],
    ["failures over 5 min apart", (rig) => fail(heal(fail(rig, names(4)), names(4)).wait(5 * MINUTE + 1), ["q"])],
    ["one pod that fails again and again", (rig) => names(9).reduce(() => heal(fail(rig, ["p"]), ["p"]), rig)],
  ])("stays shut for %s", (_, provoke) => {
    expect(provoke(new Rig(MOVING)).wait(HOUR).history()).toEqual([]);
  });

  test("counts pods that have been moved already", () => {
    const rig = new Rig(MOVING);
    for (const uid of names(6)) fail(rig, [uid]).wait(MINUTE).remove(uid);
    expect(rig.acts.map(({ uid }) => uid)).toEqual(names(4));
  });

  test("shuts 10 min after the last failure, and moving resumes", () => {
    const rig = fail(fail(new Rig(MOVING), names(5)), ["other"], "name-reserved").wait(HOUR);
    heal(rig, names(4)).wait(HOUR);
    expect(heal(rig, ["p4"]).wait(10 * MINUTE - 1).acts).toEqual([]);
    expect(rig.wait(1).history()).toEqual(["found NodeUnhealthy", "cleared NodeUnhealthy"]);
    expect(rig.acts).toMatchObject([{ uid: "other" }]);
  });

  test("stays open through a restart, and is not reported again", () => {
    const rig = heal(fail(new Rig(MOVING), names(5)), names(4)).restart();
    expect([rig.wait(HOUR).history(), rig.acts]).toEqual([["found NodeUnhealthy"], []]);
  });

  test("guards the node even where NodeUnhealthy is off", () => {
    const rig = fail(new Rig({ rules: { ...MOVING.rules, NodeUnhealthy: { action: "off" } } }), names(5)).wait(HOUR);
    expect([rig.history(), rig.verdict("p0")]).toEqual([[], "refuse:breaker-open"]);
  });

  test("a lost sandbox is one failure, however long the dead pod is kept", () => {
    const [together, apart] = [new Rig(), new Rig()];
    for (const uid of names(5)) together.see(pod(uid, DEAD, { keep: true }));
    for (const uid of names(5)) apart.see(pod(uid, DEAD, { keep: true })).wait(HOUR);
    expect(together.wait(HOUR).history()).toEqual(["found NodeUnhealthy", "cleared NodeUnhealthy"]);
    expect(apart.history()).toEqual([]);
  });
});
