import { expect, test } from "bun:test";
import { basename } from "node:path";
import { compressText } from "../../../agent/base/compress.ts";
import { explainWith } from "../../../agent/cluster/explain.ts";
import { IndexFiller } from "../../../agent/cluster/index-filler.ts";
import { KINDS } from "../../../agent/engines/catalog.ts";
import { createHasher } from "../../../agent/recorder/key.ts";
import { profileRun } from "../../../agent/runs/compare/profile.ts";
import { packRecent, readRecent } from "../../../agent/runs/compare/recent.ts";
import { parseTarget } from "../../../agent/runs/target.ts";
import { CAPTURED_RUNS } from "../../harness/capture.ts";
import { captured } from "../explain/captured.ts";
import { clusterOf, DEFAULTS } from "../explain/objects.ts";

const noise = (...key) => Bun.hash.xxHash32(key.join());
const unpack = (recent) => readRecent({ spec: { recent } });

function sample(night, stepCount, outcome = "good") {
  const steps = Array.from({ length: stepCount }, (_, n) => ({
    ...{ name: `step-${n}`, start: n * 60 + (noise(night, n, 0) % 9), end: n * 60 + 50 + (noise(night, n, 1) % 9) },
    phases: {
      controller: noise(night, n, 2) % 10,
      sandbox: 1,
      init: noise(night, n, 3) % 3,
      work: 30 + (noise(night, n, 4) % 20),
    },
    ...{ attemptSeconds: 40 + (noise(night, n, 5) % 20), nodes: [[`node-${noise(night, n, 6) % 200}`, 1]] },
    peaks: [["main", 100_000 + (noise(night, n, 7) % 9000)]],
  }));
  const groups = steps.map(({ name }) => ({
    ...{ kind: "variable", step: name, container: "main" },
    values: Array.from({ length: 8 }, (_, n) => [`NAME_${n}`, Bun.hash(`${name} ${n}`).toString(24)]),
  }));
  const run = { kind: "Workflow", name: `night-${noise(night).toString(36)}`, started: night * 86_400, seconds: 600 };
  return { ...run, outcome, phases: {}, steps, failures: [], settings: { keyId: "k", groups } };
}

const nights = (count, make) => Array.from({ length: count }, (_, night) => make(night));

test("good runs and the last one's settings outlast any number of failures", () => {
  const kept = unpack(packRecent(nights(100, (night) => sample(night, 2, night < 20 ? "good" : "failed"))));
  expect(kept.map(({ outcome }) => outcome)).toEqual([...Array(10).fill("good"), ...Array(31).fill("failed")]);
  expect(kept.flatMap(({ settings }, place) => (settings ? place : []))).toEqual([4, 5, 6, 7, 8, 9]);
});

test("a large template loses steps to stay within its size, and no run", () => {
  const [small, large] = [10, 40].map((steps) => packRecent(nights(40, (night) => sample(night, steps))));
  expect(unpack(small).at(-1)).toEqual(sample(39, 10));
  expect(large.length).toBeLessThanOrEqual(16 * 1024);
  expect(unpack(large)).toHaveLength(31);
  expect(unpack(large).at(-1)).toMatchObject({ omitsSteps: true, settings: { keyId: "k" } });
});

test("what is damaged is left out", () => {
  for (const recent of [undefined, "junk", compressText("{}")]) expect(unpack(recent)).toEqual([]);
  expect(unpack(compressText(JSON.stringify([null, { ...sample(0, 1), steps: [7] }, sample(1, 1)])))).toEqual([
    sample(1, 1),
  ]);
});

test("in real runs, a container's command is found under the name that its pod gives it", async () => {
  const places = { image: [], command: [] };
  for (const path of new Bun.Glob("*/*.json").scanSync(CAPTURED_RUNS)) {
    const objects = await captured(path.replace(".json", ""));
    const fill = new IndexFiller(clusterOf(objects));
    const answer = await explainWith(fill, parseTarget([basename(path, ".json")]), DEFAULTS).catch(() => undefined);
    if (!answer || answer.latestRun || answer.deleted) continue;
    const id = { ...answer, kind: KINDS.find(({ name }) => name === answer.kind) };
    const { sample } = profileRun({ answer, template: "t", startedMs: 0 }, fill.index, id, createHasher());
    for (const { kind, step, container } of sample.settings.groups) places[kind]?.push(`${path} ${step} ${container}`);
  }
  expect(places.image.length).toBeGreaterThan(30);
  expect(places.image.filter((place) => !places.command.includes(place))).toEqual([]);
});
