import { expect, setDefaultTimeout, test } from "bun:test";
import { appendFileSync, closeSync, openSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { parseSince } from "../../../agent/cli/since.ts";
import { JournalFollower } from "../../../agent/node/journal/follow.ts";
import { selector } from "../../../agent/runs/selection.ts";
import { cli, onTerminal, spawnCli } from "./cli.ts";
import { DEFAULTS, dead, journalFiles, Recorder, running, scratchFolders } from "./recorder.ts";

setDefaultTimeout(30_000);
const folder = scratchFolders();
const ESC = "\x1b";

const dir = folder();
const first = new Recorder(dir, { pods: [running("busy"), running("vanishes")] });
for (let done = 0; done <= 100; done++) first.fact("uid-busy", "progress", `${done}/100`);
first.evictDeadPod("bad");
first.journal.flush();
new Recorder(dir, { wall: Date.UTC(2030, 0, 2), pods: [running("busy")] }).journal.close();

const timeline = (...args) => cli(["timeline", "--state-dir", dir, ...args]);
const moments = async (...args) => Bun.JSONL.parse((await timeline("--json", ...args)).stdout);

test("tells a deleted pod's story in order, and nothing of other pods", async () => {
  const story = (await moments("bad")).map(({ label, text }) => `${label}: ${text}`);
  expect(story).toEqual([
    'pod: Pending; owned by Workflow "etl"; init container "prepare" runs',
    'pod: init container "prepare" exited 0 (OOMKilled); its sandbox is gone',
    expect.stringMatching(/^found: InitContainerOOMKilled: .*32Mi/),
    ...story.slice(3, -4).map(() => expect.stringMatching(/^decided: wait: /)),
    expect.stringMatching(/^decided: evict the pod: /),
    "acted: evicted the pod",
    "pod: being deleted",
    "gone: the pod was removed",
  ]);
});

test("tells of a crash, and of a pod that went meanwhile", async () => {
  expect((await moments("vanishes")).map(({ text }) => text).slice(1)).toEqual([
    "stepwarden 0.1.0 started on node-1; the run before it was killed or crashed",
    "the pod was removed while the agent was down",
  ]);
});

test("gives progress by tenths, and heeds --since", async () => {
  expect((await moments("busy")).filter(({ label }) => label === "progress")).toHaveLength(11);
  expect((await moments("--since", "2030-01-02")).map(({ label }) => label)).toEqual(["agent", "gone", "agent"]);
});

test.each([
  [{ pod: "a" }, true],
  [{ pod: "ci/a" }, true],
  [{ pod: "pod/a" }, true],
  [{ pod: "wf/etl" }, true],
  [{ pod: "0123abcd" }, true],
  [{ workflow: "workflow.argoproj.io/etl", namespace: "ci" }, true],
  [{ workflow: "ci/etl" }, true],
  [{ pod: " a\n" }, true],
  [{ pod: "job/etl" }, false],
  [{ workflow: "other/etl" }, false],
  [{ pod: "0" }, false],
  [{ pod: "other/a" }, false],
  [{ pod: "a", workflow: "other" }, false],
  [{ namespace: "other" }, false],
])("%j selects a pod: %p", (selection, isWanted) => {
  expect(selector(selection)(running("a", { uid: "0123abcd-ef" }))).toBe(isWanted);
});

test("--since takes a duration or a time", () => {
  expect(parseSince("1h30m", 6_000_000)).toBe(600_000);
  expect(parseSince("2030-01-01 08:00", 0)).toBe(Date.UTC(2030, 0, 1, 8));
  expect(parseSince("2030-01-01T08:00:00+02:00", 0)).toBe(Date.UTC(2030, 0, 1, 6));
  for (const bad of ["10", "yesterday", "2030-13-01"]) expect(() => parseSince(bad, 0)).toThrow("--since takes");
});

test("an unknown pod, a missing journal and a file that is none each get one line and their exit code", async () => {
  const junk = join(folder(), "junk");
  writeFileSync(junk, "not a journal");
  const brokenArchive = join(folder(), "cut.tar.gz");
  writeFileSync(brokenArchive, Bun.gzipSync("x".repeat(9999)).subarray(0, 20));
  const results = await Promise.all([
    timeline("vanishs"),
    timeline("etl"),
    cli(["timeline", "--state-dir", folder()]),
    cli(["replay", junk]),
    cli(["replay", brokenArchive]),
  ]);
  expect(results).toMatchObject([
    { code: 3, stderr: expect.stringMatching(/^.*did you mean vanishes\?\n$/) },
    { code: 3, stderr: expect.stringMatching(/^.*did you mean --workflow etl\?\n$/) },
    { code: 2, stderr: expect.stringMatching(/^.*there is no journal in.*\n$/) },
    { code: 2, stderr: expect.stringMatching(/^.*holds no journal record.*\n$/) },
    { code: 2, stderr: expect.stringMatching(/^.*cut\.tar\.gz.*\n$/) },
  ]);
});

test("a name is taken as kubectl takes it, and a slip gets the way to put it right", async () => {
  const results = await Promise.all([
    timeline("pod", "bad"),
    timeline("pod/vanishs"),
    timeline("wf/etll"),
    timeline(""),
    timeline("node-1.tar.gz"),
    timeline("pipelinerun/release"),
    cli(["replay", join(dir, "absent.tar.gz")]),
    cli(["status", "--state-dir", journalFiles(dir)[0]]),
  ]);
  const fails = (code, text) => ({ code, stderr: expect.stringContaining(text) });
  expect(results).toMatchObject([
    { code: 0, stdout: expect.stringContaining("evicted the pod") },
    fails(3, "did you mean vanishes?"),
    fails(3, "did you mean --workflow etl?"),
    fails(2, "the name is empty"),
    fails(2, "goes after --state-dir"),
    fails(3, 'no pod "pipelinerun/release"'),
    fails(2, "does not exist"),
    fails(4, "--state-dir is a file"),
  ]);
});

test.each([
  ["flush", true],
  ["close", false],
])("after a long run that ends with %s, and whose start is dropped, a crash is told: %p", async (end, isTold) => {
  const long = folder();
  const config = { ...DEFAULTS, journal: { maxBytes: 2 ** 18 } };
  const live = new Recorder(long, { config });
  for (let n = 0; n < 100; n++) live.evictDeadPod(`bad-${n}`);
  live.journal[end]();
  new Recorder(long, { config, wall: Date.UTC(2030, 0, 2) }).journal.close();
  const starts = (await cli(["timeline", "--state-dir", long])).stdout.match(/started on.*/g);
  expect(starts.map((line) => line.includes("killed or crashed"))).toEqual([isTold]);
});

test.each(["timeline", "replay"])("%s fails when its output finds no room", async (name) => {
  const stdout = openSync("/dev/full", "w");
  const child = spawnCli([name, "--state-dir", dir], { stdout });
  const [stderr, code] = await Promise.all([child.stderr.text(), child.exited]);
  closeSync(stdout);
  expect([stderr, code]).toEqual(["stepwarden: standard output cannot be written (ENOSPC)\n", 2]);
});

test("colour only on a terminal and not under NO_COLOR, and no line is wider than the terminal", async () => {
  const args = ["timeline", "--state-dir", dir];
  const [coloured, plain, piped] = await Promise.all([
    onTerminal(args, 60),
    onTerminal(args, 60, { NO_COLOR: "1" }),
    cli(args),
  ]);
  expect(coloured).toContain(`${ESC}[31mfound`);
  expect(Bun.stripANSI(coloured)).toBe(plain);
  expect(Math.max(...plain.split("\n").map((line) => line.length))).toBeLessThanOrEqual(60);
  expect(plain + piped.stdout).not.toContain(ESC);
});

test("text in a recording stays text, and damage is told apart from it", async () => {
  const odd = folder();
  const live = new Recorder(odd, { pods: [dead(`x${ESC}[2J\nforged\u009b\u202e`)] });
  live.journal.close();
  appendFileSync(journalFiles(odd)[0], "torn");
  for (const args of [["timeline"], ["timeline", "--json"], ["replay"], ["replay", "--json"]]) {
    const { stdout, stderr, code } = await cli([...args, "--state-dir", odd]);
    expect(code).toBe(0);
    expect(stdout).toContain("forged");
    for (const mark of [ESC, "\nforged", "\u009b", "\u202e"]) expect(stdout).not.toContain(mark);
    expect(stderr).toContain("skipped 4 damaged bytes");
  }
});

test("a tail gives each record once, through promotions and new files", () => {
  const busy = folder();
  const live = new Recorder(busy, { config: { ...DEFAULTS, journal: { maxBytes: 2 ** 20 } }, pods: [running("busy")] });
  const tail = new JournalFollower(join(busy, "journal"));
  const seqs = [];
  for (let n = 0; n < 150; n++) {
    live.evictDeadPod(`bad-${n}`);
    for (let done = 0; done < 40; done++) live.fact("uid-busy", "progress", `${done}/40`);
    live.journal.flush();
    seqs.push(...tail.read().flatMap(({ kind, seq }) => (kind === "checkpoint" ? [] : seq)));
  }
  expect(seqs.length).toBeGreaterThan(7000);
  expect(seqs).toEqual(seqs.map((_, index) => index));
});

test("--follow prints what is written later", async () => {
  const growing = folder();
  const live = new Recorder(growing, { pods: [running("early")] });
  live.journal.flush();
  const child = spawnCli(["timeline", "--follow", "--state-dir", growing], { timeout: 25_000 });
  let text = "";
  for await (const chunk of child.stdout) {
    if (text === "") live.evictDeadPod("late");
    live.journal.flush();
    text += Buffer.from(chunk);
    if (text.includes("the pod was removed")) break;
  }
  child.kill();
  expect(text.match(/ci\/early|found: |acted: /g)).toEqual(["ci/early", "found: ", "acted: "]);
});
