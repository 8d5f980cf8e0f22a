import { describe, expect, test } from "bun:test";
import { MINUTE, SECOND } from "../../../agent/base/clock.ts";
import { HOUR, Rig } from "./rig.ts";
import {
  argo,
  DEAD,
  DEAD_BY_OOM,
  deleting,
  exited,
  FAILED,
  NO_SANDBOX,
  pod,
  QUIET,
  SUCCEEDED,
  SUPERSEDED,
  sandboxFails,
  starting,
  tekton,
  waiting,
  working,
} from "./snapshots.ts";

const watched = { stallAfterMs: MINUTE, progressFile: { volume: "work", path: ["progress"] } };
const kept = { keep: true };

describe("a restart of the agent", () => {
  test.each([
    ["InitContainerOOMKilled", [DEAD_BY_OOM], {}],
    ["SandboxLost", [DEAD], {}],
    ["SandboxFailed", [NO_SANDBOX], { events: sandboxFails() }],
    ["ImagePullFailed", [starting(waiting("main", "main", { reason: "ImagePullBackOff", image: "app:1" }))], {}],
    ["ProcessOOMKilled", [], { oomKills: { "id-main": { count: 1 } } }],
    ["ContainerOOMKilled", [working(exited("main", "main", 137)), FAILED], { oomKills: { "id-main": { count: 1 } } }],
    ["SupersededAttempt", [tekton()], { taskRun: SUPERSEDED }],
    ["SupersededAttempt", [tekton()], { taskRun: { attempt: "unrecorded", retriesLeft: 0 } }],
    ["StuckTerminating", [SUCCEEDED, deleting(0)], { mounts: ["data"] }],
    ["ProgressStalled", [watched], { progress: "3/10", progressFault: null }],
    ["PodMetadataMissing", [argo()], { wantedLabels: ["team"] }],
  ])("neither clears nor repeats a standing %s", (reason, parts, facts) => {
    const rig = new Rig().see(pod("a", kept, ...parts), facts).wait(HOUR);
    expect(rig.restart().wait(HOUR).history("a")).toEqual([`found ${reason}`]);
  });

  test("clears what healed meanwhile", () => {
    let progress = "3/10";
    let events = sandboxFails();
    const rig = new Rig().see(pod("a", watched), { progress: () => progress, progressFault: null });
    rig.see(pod("b", NO_SANDBOX), { events: () => events }).wait(HOUR);
    [progress, events] = ["4/10", QUIET];
    expect([rig.reasons("a"), rig.reasons("b")]).toEqual([["ProgressStalled"], ["SandboxFailed"]]);
    expect([rig.restart().reasons("a"), rig.reasons("b")]).toEqual([[], []]);
  });

  test("starts every wait over", () => {
    const rig = new Rig().see(pod("a", DEAD)).wait(59 * SECOND);
    expect(rig.restart().wait(HOUR).acts).toMatchObject([{ at: 119 * SECOND }]);
  });

  test("does not end a pod on a remembered finding alone", () => {
    const rig = new Rig().see(pod("a", tekton(false)), { taskRun: SUPERSEDED }).tell("a", { taskRun: undefined });
    expect([rig.restart().wait(HOUR).reasons("a"), rig.acts]).toEqual([["SupersededAttempt"], []]);
  });

  test("does not end a pod twice", () => {
    expect(new Rig().see(pod("a", DEAD)).wait(MINUTE).restart().wait(HOUR).remedies).toEqual(["fail"]);
  });

  test("takes up an eviction that was under way, and counts it once", () => {
    const rig = new Rig({ limits: { evictionsPerStep: 1 } });
    rig.answer = () => (rig.acts.length === 1 ? undefined : "done");
    expect(
      rig
        .see(pod("a", argo(), DEAD))
        .wait(MINUTE)
        .restart()
        .wait(HOUR).remedies,
    ).toEqual(["evict", "evict"]);
    expect(rig.evaluator.node.budgets.evictions).toEqual({ "argo/wf-uid/wf-1": ["a"] });
  });
});
