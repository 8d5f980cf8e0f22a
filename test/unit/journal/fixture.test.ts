import { expect, test } from "bun:test";
import { cpSync } from "node:fs";
import { join } from "node:path";
import { readRecording } from "../../../agent/node/journal/read.ts";
import { TimelineBuilder } from "../../../agent/node/journal/timeline/timeline-builder.ts";
import { DEFAULTS, Recorder, scratchFolders } from "./recorder.ts";
import { replay } from "./replayed.ts";

/**
 * Written by stepwarden 0.1.0 on the test cluster: four steps, an eviction, a failed pod and a kill -9.
 * Never write it anew. A later format gets a fixture of its own beside it.
 */
const FIXTURE = join(import.meta.dir, "../../fixtures/journal-v1");
const EVICTED = "etl-load-3824621648";

const folder = scratchFolders();
const recording = await readRecording(FIXTURE);

test("every record of version 1 is read", () => {
  expect(recording.warnings).toEqual([]);
  expect([...recording]).toHaveLength(174);
});

test("its timeline is told", () => {
  const timeline = new TimelineBuilder(({ name }) => name === EVICTED);
  const story = [...recording]
    .flatMap((record) => timeline.entriesFor(record))
    .map(({ label, text }) => `${label}: ${text}`);
  expect(story.join("\n")).toMatch(/killed or crashed.*found: InitContainerOOMKilled.*acted: evicted the pod.*gone: /s);
});

test("today's rules end the same pods", () => {
  const { steps, pods } = replay(recording, DEFAULTS);
  const acts = steps.filter(({ decision }) => decision?.verdict === "act");
  expect(acts.map(({ uid, decision }) => `${decision.remedy} ${pods.get(uid).name}`)).toEqual([
    `evict ${EVICTED}`,
    "fail build-pod",
  ]);
});

test("an agent restores its memory from it, and writes on", async () => {
  const dir = folder();
  cpSync(FIXTURE, join(dir, "journal"), { recursive: true });
  const { journal } = new Recorder(dir);
  expect(Object.values(journal.restored.evictions)).toEqual([[expect.stringMatching(/^25721742-/)]]);
  expect(Object.values(journal.restored.pods).flatMap(({ ending }) => ending ?? [])).toEqual([
    { reason: "SandboxLost", remedy: "fail", done: true },
  ]);
  journal.close();
  expect([...(await readRecording(dir))].slice(0, recording.size)).toEqual([...recording]);
});
