import { describe, expect, test } from "bun:test";
import { cpSync, mkdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";
import { decodeFrames } from "../../../agent/node/journal/frame.ts";
import { readRecording } from "../../../agent/node/journal/read.ts";
import { DEFAULTS, dead, journalBytes, journalFiles, Recorder, running, scratchFolders } from "./recorder.ts";

const folder = scratchFolders();
const SMALL = { ...DEFAULTS, journal: { maxBytes: 2 ** 20 } };
const tick = () => Promise.resolve();
const kinds = async (dir) => [...(await readRecording(dir))].map((record) => record.kind);
const later = (before, byMs = 1000) => ({ wall: before.clock.wall() + byMs });

function flood(recorder, uid, count) {
  for (let done = 0; done < count; done++) recorder.fact(uid, "progress", `${done}/${count}`);
  recorder.clock.advance(1000);
}

describe("writing", () => {
  test("a finding is in the file by the end of the tick, progress within a second, and then no timer runs", async () => {
    const dir = folder();
    const recorder = new Recorder(dir, { pods: [running("ok")] });
    await tick();
    recorder.fact("uid-ok", "progress", "1/2");
    await tick();
    expect(await kinds(dir)).not.toContain("fact");
    recorder.clock.advance(1000);
    expect(await kinds(dir)).toContain("fact");
    expect(recorder.clock.pending).toBe(0);
    recorder.see(dead("bad"));
    await tick();
    expect(await kinds(dir)).toContain("found");
    expect(statSync(journalFiles(dir)[0]).mode & 0o777).toBe(0o600);
  });

  test("close writes a stop, and nothing follows it", async () => {
    const dir = folder();
    const recorder = new Recorder(dir);
    recorder.journal.close();
    recorder.see(running("late"));
    recorder.clock.advance(5000);
    expect((await kinds(dir)).filter((kind) => kind !== "checkpoint")).toEqual(["start", "node", "view", "stop"]);
  });

  test("progress keeps within the cap and pushes no part of a troubled pod's story out", async () => {
    const dir = folder();
    const recorder = new Recorder(dir, { config: SMALL, pods: [running("busy"), dead("kept", { keep: true })] });
    recorder.evictDeadPod("bad");
    recorder.journal.flush();
    const story = async () => [...(await readRecording(dir))].filter((record) => record.uid === "uid-bad");
    const before = await story();
    flood(recorder, "uid-busy", 10_000);
    flood(recorder, "uid-kept", 10_000);
    expect(journalFiles(dir, "routine")[0]).not.toEndWith("0000000001.swj");
    expect(journalBytes(dir)).toBeLessThanOrEqual(2 ** 19 + 2 ** 16);
    expect(await story()).toEqual(before);
    expect(before[0].pod.containers[0].state).toBe("running");
    const records = [...(await readRecording(dir))];
    expect(records.filter((record) => record.pod?.name === "busy")).toHaveLength(1);
  });

  test("findings, too, keep within the cap, and budgets outlast the files that recorded them", async () => {
    const dir = folder();
    const first = new Recorder(dir, { config: SMALL });
    for (let n = 0; n < 300; n++) {
      first.evictDeadPod(`bad-${n}`);
      await tick();
      expect(journalBytes(dir)).toBeLessThanOrEqual(2 ** 20);
    }
    expect([...(await readRecording(dir))].some((r) => r.kind === "action" && r.uid === "uid-bad-0")).toBe(false);
    expect(new Recorder(dir, later(first)).journal.restored.evictions).toEqual(first.evaluator.node.budgets.evictions);
    expect(first.evaluator.node.budgets.evictions["step-bad-0"]).toEqual(["uid-bad-0"]);
  });
});

describe("after kill -9", () => {
  test("findings, reports and progress are restored, and nothing is found twice", async () => {
    const dir = folder();
    const pods = [dead("kept", { keep: true }), running("busy")];
    const first = new Recorder(dir, { pods });
    first.journal.append({ kind: "reported", uid: "uid-kept", channel: "event", key: "k" }, 0);
    flood(first, "uid-busy", 5000);
    const second = new Recorder(dir, { pods, ...later(first) });
    expect(second.journal.restored.pods).toMatchObject({
      "uid-kept": { findings: [{ reason: "InitContainerOOMKilled" }], decision: { code: "kept" }, reported: ["k"] },
      "uid-busy": { findings: [], progress: "4999/5000" },
    });
    expect(first.conclusions).not.toEqual([]);
    expect(second.conclusions).toEqual([]);
  });

  test.each([
    [null, ["uid-bad"], 1, { done: false }],
    ["unsure", ["uid-bad"], 1, { done: false }],
    ["done", ["uid-bad"], 1, { done: true }],
    ["disruption-budget", undefined, 0, undefined],
  ])("an eviction whose outcome is %p", async (outcome, evicted, ends, ending) => {
    const dir = folder();
    const first = new Recorder(dir, { pods: [dead("bad")] });
    first.outcome = outcome;
    first.clock.advance(5500);
    await tick();
    const { restored } = new Recorder(dir, later(first)).journal;
    expect(restored.evictions["step-bad"]).toEqual(evicted);
    expect(restored.ends).toHaveLength(ends);
    expect(restored.pods["uid-bad"].ending).toEqual(
      ending && { reason: "InitContainerOOMKilled", remedy: "evict", ...ending },
    );
  });

  test.each([
    [10_000, 1, -12_000],
    [120_000, 0, 0],
    [-3_600_000, 1, -2000],
  ])("%p ms later by the wall clock, the last minute's ends are on the new clock", async (byMs, count, about) => {
    const dir = folder();
    const first = new Recorder(dir);
    first.evictDeadPod("bad");
    await tick();
    const second = new Recorder(dir, later(first, byMs));
    await tick();
    expect(second.journal.restored.ends).toHaveLength(count);
    expect(Math.abs((second.journal.restored.ends[0] ?? 0) - about)).toBeLessThan(1500);
    expect([...(await readRecording(dir))].at(-1).run).toBeGreaterThan(Date.UTC(2030, 0, 1));
  });

  test("a pod that went while the agent was down is forgotten at the next fresh view", async () => {
    const dir = folder();
    const pods = [dead("stays", { keep: true }), dead("goes", { keep: true })];
    for (const listed of [pods, pods.slice(0, 1)]) new Recorder(dir, { pods: listed }).journal.flush();
    expect(Object.keys(new Recorder(dir).journal.restored.pods)).toEqual(["uid-stays"]);
  });

  test("whatever byte of whatever file is cut or changed, the next run starts and keeps every whole record", async () => {
    const original = folder();
    const first = new Recorder(original, { pods: [running("busy")] });
    for (const name of ["a", "b", "c"]) {
      first.evictDeadPod(name);
      first.journal.flush();
    }
    const property = fc.asyncProperty(fc.nat(), fc.nat(), fc.boolean(), async (which, where, cuts) => {
      const dir = folder();
      cpSync(original, dir, { recursive: true });
      const path = journalFiles(dir)[which % journalFiles(dir).length];
      const bytes = readFileSync(path);
      const count = decodeFrames(bytes).records.length;
      const at = where % bytes.length;
      bytes[at] ^= 0xff;
      writeFileSync(path, cuts ? bytes.subarray(0, at) : bytes);
      const survivors = decodeFrames(readFileSync(path)).records;
      if (!cuts) expect(survivors).toHaveLength(count - 1);
      const second = new Recorder(dir, later(first));
      second.evictDeadPod("d");
      second.journal.close();
      const records = [...(await readRecording(dir))];
      const isKept = (one) => records.some((r) => r.run === one.run && r.seq === one.seq && r.kind === one.kind);
      expect(survivors.every(isKept)).toBe(true);
      expect(records.filter((record) => record.uid === "uid-d" && record.kind === "action")).toHaveLength(1);
      if (!cuts) expect(Object.keys(second.journal.restored.evictions)).toEqual(["step-a", "step-b", "step-c"]);
    });
    await fc.assert(property, { seed: 5, numRuns: 60 });
  });
});

describe("a disk that fails", () => {
  test("is reported once, retried, and cleared when mended, with nothing lost", async () => {
    const dir = folder();
    writeFileSync(join(dir, "journal"), "in the way");
    const recorder = new Recorder(dir);
    recorder.evictDeadPod("bad");
    recorder.journal.flush();
    recorder.clock.advance(100_000);
    expect(recorder.problems).toEqual([expect.stringContaining("cannot be written")]);
    rmSync(join(dir, "journal"));
    recorder.clock.advance(30_000);
    expect(recorder.problems.slice(1)).toEqual([undefined]);
    expect(await kinds(dir)).toEqual(expect.arrayContaining(["start", "found", "action", "gone"]));
    expect(recorder.clock.pending).toBe(0);
  });

  test("for longer than memory can bridge still loses no budget", async () => {
    const dir = folder();
    const first = new Recorder(dir);
    first.journal.flush();
    const [notable] = journalFiles(dir, "notable");
    rmSync(notable);
    mkdirSync(notable);
    for (let n = 0; n < 300; n++) first.evictDeadPod(`bad-${n}`);
    rmSync(notable, { recursive: true });
    first.clock.advance(30_000);
    expect(first.problems).toEqual([expect.any(String), undefined]);
    expect(Object.keys(new Recorder(dir, later(first)).journal.restored.evictions)).toHaveLength(300);
  });

  test("a journal that is deleted under the agent begins again with all that the agent knows", async () => {
    const dir = folder();
    const first = new Recorder(dir);
    first.evictDeadPod("a");
    first.journal.flush();
    rmSync(join(dir, "journal"), { recursive: true });
    first.evictDeadPod("b");
    first.clock.advance(5000);
    await tick();
    first.clock.advance(5000);
    expect(Object.keys(new Recorder(dir, later(first)).journal.restored.evictions)).toEqual(["step-a", "step-b"]);
  });
});
