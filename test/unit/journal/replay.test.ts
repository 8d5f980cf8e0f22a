import { describe, expect, test } from "bun:test";
import * as fc from "fast-check";
import { readRecording } from "../../../agent/node/journal/read.ts";
import { parseConfig } from "../../harness/parse-config.ts";
import { DEFAULTS, dead, initialising, Recorder, running, scratchFolders } from "./recorder.ts";
import { replay } from "./replayed.ts";

const folder = scratchFolders();
const MINUTE = 60_000;
const FAILING = { pulling: false, sandbox: { cause: "addresses-exhausted", detail: "", ageMs: 0 } };

const sandboxless = (name) =>
  running(name, {
    phase: "Pending",
    sandboxReady: false,
    hasAddress: false,
    containers: [{ name: "main", role: "main", state: "waiting", reason: "ContainerCreating" }],
  });

async function replayOf(dir, file) {
  const result = replay(await readRecording(dir), DEFAULTS, file && (await parseConfig(file)));
  const conclusions = result.steps.filter(({ kind }) => kind !== "note").map(({ time, ...conclusion }) => conclusion);
  const notes = result.steps.flatMap(({ text }) => text ?? []);
  const acts = result.steps.filter(({ decision }) => decision?.verdict === "act");
  return { ...result, conclusions, notes, acts };
}

/** A sandbox fails for a quarter of an hour, and then the pod runs. */
function recordHealing(dir) {
  const live = new Recorder(dir, { pods: [sandboxless("slow")] });
  live.facts.events = FAILING;
  live.fact("uid-slow", "events", FAILING);
  live.clock.advance(15 * MINUTE);
  live.see(running("slow"));
  live.see(running("slow", { phase: "Succeeded" }));
  live.journal.close();
}

describe("under the recorded configuration", () => {
  const name = fc.constantFrom("a", "b", "c");
  const move = fc.oneof(
    fc.tuple(fc.constantFrom("running", "initialising", "dead", "sandboxless", "gone"), name),
    fc.tuple(fc.constant("wait"), fc.constantFrom(1, 30, 900, 5000, 5020, 70_000)),
    fc.tuple(fc.constant("outcome"), fc.constantFrom("done", "unsure", "abandoned", "disruption-budget")),
    fc.tuple(fc.constant("view"), fc.boolean()),
    fc.tuple(fc.constant("restart"), fc.boolean()),
  );

  test("any history gives the very conclusions of the live agent, across crashes too", async () => {
    const config = await parseConfig({
      rules: { SandboxFailed: { action: "end", after: "10s" } },
      breaker: { pods: 2 },
    });
    const shapes = { running, initialising, dead, sandboxless };
    let acts = 0;
    const property = fc.asyncProperty(fc.array(move, { minLength: 10, maxLength: 40 }), async (moves) => {
      const dir = folder();
      const pods = new Map();
      const runs = [new Recorder(dir, { config })];
      for (const [what, value] of moves) {
        const live = runs.at(-1);
        live.facts.events = FAILING;
        if (shapes[what]) live.see(pods.set(value, shapes[what](value)).get(value));
        if (what === "sandboxless") live.fact(`uid-${value}`, "events", FAILING);
        if (what === "gone" && pods.delete(value)) live.observe({ kind: "gone", uid: `uid-${value}` });
        if (what === "outcome") live.outcome = value;
        if (what === "view") live.observe({ kind: "view", fresh: value, serverTime: live.clock.wall() });
        live.clock.advance(what === "wait" ? value : 1);
        if (what !== "restart") continue;
        live.journal[value ? "close" : "flush"]();
        runs.push(new Recorder(dir, { config, wall: live.clock.wall() + 500, pods: [...pods.values()] }));
      }
      runs.at(-1).journal.close();
      const result = await replayOf(dir);
      expect(result.conclusions).toEqual(runs.flatMap((run) => run.conclusions));
      expect(result.differences).toEqual([]);
      acts += result.acts.length;
    });
    await fc.assert(property, { seed: 5, numRuns: 150 });
    expect(acts).toBeGreaterThan(20);
  }, 60_000);

  test("a dry run is replayed as one", async () => {
    const dir = folder();
    const live = new Recorder(dir, { dryRun: true, pods: [dead("bad")] });
    live.clock.advance(MINUTE);
    live.journal.close();
    const { conclusions } = await replayOf(dir);
    expect(conclusions).toEqual(live.conclusions);
    expect(conclusions.at(-1).decision).toMatchObject({ code: "dry-run", remedy: "evict" });
  });

  test("a run whose start has been dropped begins at a checkpoint, and says so", async () => {
    const dir = folder();
    const config = { ...DEFAULTS, journal: { maxBytes: 2 ** 20 } };
    const live = new Recorder(dir, { config, pods: [dead("kept", { keep: true })] });
    for (let n = 0; n < 200; n++) live.evictDeadPod(`bad-${n}`);
    live.journal.close();
    const { conclusions, notes, differences } = await replayOf(dir);
    expect(notes[0]).toContain("The start of this run has been dropped");
    expect(conclusions.slice(-100)).toEqual(live.conclusions.slice(-100));
    expect(differences).toEqual([]);
  });
});

describe("under another configuration", () => {
  test("a rule that would end a pod does, on readings that are assumed, and the pod's real fate is told", async () => {
    const dir = folder();
    recordHealing(dir);
    const { acts, notes, differences } = await replayOf(dir, { rules: { SandboxFailed: { action: "end" } } });
    expect(acts).toMatchObject([{ uid: "uid-slow", decision: { remedy: "evict", reason: "SandboxFailed" } }]);
    expect(Math.round((acts[0].time - Date.UTC(2030, 0, 1)) / MINUTE)).toBe(10);
    expect(notes.join("\n")).toMatch(/lacks a reading.*did not evict the pod.*last shows it Succeeded/s);
    expect(differences).toMatchObject([{ uid: "uid-slow", onlyReplayed: ["evict for SandboxFailed"] }]);
  });

  test("with a wait that the pod's trouble does not outlast, it is left alone", async () => {
    const dir = folder();
    recordHealing(dir);
    expect((await replayOf(dir, { rules: { SandboxFailed: { action: "end", after: "20m" } } })).acts).toEqual([]);
  });

  test("a pod that the live agent ended is not taken for one that someone else deleted", async () => {
    const dir = folder();
    const live = new Recorder(dir);
    live.evictDeadPod("bad", { argo: { ...running("bad").argo, template: "containerSet" } });
    live.journal.close();
    const { conclusions, notes, differences } = await replayOf(dir, {
      rules: { InitContainerOOMKilled: { action: "report" } },
    });
    expect(conclusions.map(({ finding, decision }) => finding?.reason ?? decision.code)).toEqual([
      "InitContainerOOMKilled",
      "report-only",
    ]);
    expect(notes).toEqual([expect.stringContaining("The live agent ended the pod here")]);
    expect(differences[0].onlyRecorded).toEqual(["evict for InitContainerOOMKilled"]);
  });

  test("a shorter wait shows as the same action, sooner", async () => {
    const dir = folder();
    const live = new Recorder(dir);
    live.evictDeadPod("bad");
    live.journal.close();
    const { differences } = await replayOf(dir, { rules: { InitContainerOOMKilled: { after: "1s" } } });
    expect(differences).toEqual([
      { uid: "uid-bad", onlyRecorded: [], onlyReplayed: ["evict for InitContainerOOMKilled, 4s sooner"] },
    ]);
  });

  test("a change that touches no recorded pod changes nothing", async () => {
    const dir = folder();
    const live = new Recorder(dir);
    live.evictDeadPod("bad");
    live.journal.close();
    const { conclusions, notes } = await replayOf(dir, { rules: { ExecutorHung: { action: "end" } } });
    expect(conclusions).toEqual(live.conclusions);
    expect(notes).toEqual([]);
  });

  test("its own budget is carried from run to run", async () => {
    const dir = folder();
    const config = await parseConfig({ rules: { InitContainerOOMKilled: { action: "report" } } });
    for (const [index, name] of ["a", "b", "c"].entries()) {
      const live = new Recorder(dir, { config, wall: Date.UTC(2030, 0, 1 + index) });
      live.evictDeadPod(name, { step: "one-step" });
      live.journal.close();
    }
    expect((await replayOf(dir, {})).acts.map(({ decision }) => decision.remedy)).toEqual(["evict", "evict", "fail"]);
  });
});

describe("`action: fail`", () => {
  const FAILS = { rules: { ImagePullFailed: { action: "fail", after: "2m" } }, limits: { nodeWarmup: "0s" } };

  /** A pull fails every five minutes. */
  function recordBadTag(options = {}) {
    const dir = folder();
    const live = new Recorder(dir, options);
    live.facts.events = { pulling: false };
    for (const reason of ["ErrImagePull", "ImagePullBackOff", "ErrImagePull", "ImagePullBackOff"]) {
      const main = { name: "main", role: "main", state: "waiting", image: "app:1", obstacleCode: "image-not-found" };
      live.see(running("bad", { phase: "Pending", containers: [{ ...main, reason }] }));
      live.clock.advance(reason === "ErrImagePull" ? 12_000 : 5 * MINUTE);
    }
    live.journal.close();
    return { dir, live };
  }

  test("is replayed as it was decided", async () => {
    const { dir, live } = recordBadTag({ config: await parseConfig(FAILS) });
    const { conclusions, acts } = await replayOf(dir);
    expect([conclusions, acts.length]).toEqual([live.conclusions, 1]);
  });

  test("can be tried on a recording that only reported", async () => {
    const { dir } = recordBadTag();
    expect((await replayOf(dir)).acts).toEqual([]);
    expect((await replayOf(dir, FAILS)).acts).toMatchObject([{ decision: { remedy: "fail" } }]);
  });
});
