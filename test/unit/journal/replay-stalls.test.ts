import { expect, test } from "bun:test";
import { rmSync } from "node:fs";
import * as fc from "fast-check";
import { readRecording } from "../../../agent/node/journal/read.ts";
import { parseConfig } from "../../harness/parse-config.ts";
import { DEFAULTS, journalFiles, Recorder, running, scratchFolders } from "./recorder.ts";
import { replay } from "./replayed.ts";

const folder = scratchFolders();
const MINUTE = 60_000;
const SMALL = { ...DEFAULTS, journal: { maxBytes: 2 ** 18 } };
const ENDING = await parseConfig({ rules: { ProgressStalled: { action: "end" } } });

const limited = (name) => running(name, { stallAfterMs: MINUTE, progressFile: { volume: "v", path: ["p"] } });

/** "steady" never rests. "halting" works and rests by turns, for so many seconds each. */
function record(spells, config = SMALL) {
  const dir = folder();
  const live = new Recorder(dir, { config, pods: [limited("steady"), limited("halting")] });
  live.fact("uid-steady", "oomKills", { a1: { count: 1 } });
  let done = 0;
  for (const [index, seconds] of spells.entries()) {
    for (let n = 0; n < seconds; n++) {
      for (const uid of index % 2 === 0 ? ["uid-steady", "uid-halting"] : ["uid-steady"]) {
        live.fact(uid, "progress", `${++done}/99999`);
      }
      live.clock.advance(1000);
    }
  }
  live.journal.close();
  return { dir, live };
}

const stalls = (steps) =>
  steps.flatMap(({ kind, uid, finding }) => (finding?.reason === "ProgressStalled" ? `${kind} ${uid}` : []));

test("a step whose progress has been dropped is not taken for stalled, and a policy does not end it", async () => {
  const { dir, live } = record([3000]);
  expect(stalls(live.conclusions)).toEqual([]);
  const { steps, differences } = replay(await readRecording(dir), DEFAULTS, ENDING);
  expect(differences).toEqual([]);
  expect(steps).toContainEqual(
    expect.objectContaining({ uid: "uid-steady", text: expect.stringContaining("dropped") }),
  );
});

test("a real stall is still found, and ended by that policy, with all routine records lost", async () => {
  const { dir } = record([200, 1500]);
  for (const path of journalFiles(dir, "routine")) rmSync(path);
  const { differences } = replay(await readRecording(dir), DEFAULTS, ENDING);
  expect(differences).toMatchObject([{ uid: "uid-halting", onlyReplayed: ["fail for ProgressStalled"] }]);
});

test("a rule that was off is tried on the progress that is left", async () => {
  const off = { ...(await parseConfig({ rules: { ProgressStalled: { action: "off" } } })), journal: SMALL.journal };
  const { dir } = record([3000, 100], off);
  expect(stalls(replay(await readRecording(dir), DEFAULTS, DEFAULTS).steps)).toEqual(["found uid-halting"]);
});

test("whatever has been dropped, a replay finds the stalls that the live agent found", async () => {
  const spells = fc.array(fc.constantFrom(5, 40, 90, 700), { minLength: 4, maxLength: 9 });
  let found = 0;
  const property = fc.asyncProperty(spells, async (list) => {
    const { dir, live } = record(list);
    const recording = await readRecording(dir);
    for (const config of [undefined, DEFAULTS]) {
      expect(stalls(replay(recording, DEFAULTS, config).steps)).toEqual(stalls(live.conclusions));
    }
    found += stalls(live.conclusions).length;
  });
  await fc.assert(property, { seed: 5, numRuns: 15 });
  expect(found).toBeGreaterThan(10);
}, 60_000);
