import { expect } from "bun:test";
import { appendFileSync, mkdirSync, rmSync, symlinkSync, truncateSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { PROGRESS_FILE_ANNOTATION } from "../../../proto/names.ts";
import { clusterTest, eventually, forever, run, untilReleased } from "../../harness/index.ts";
import { invalid, progressOf, quick, shows } from "./progress.ts";

const nested = { annotations: { [PROGRESS_FILE_ANNOTATION]: "/scratch/a/progress" } };
const MAX_GROWTH_BYTES = 32 * 2 ** 20;

/** A folder of the test's that no pod mounts. Its value must never be reported. */
function outside(t) {
  const dir = join(t.dir, "outside");
  mkdirSync(dir);
  writeFileSync(join(dir, "progress"), "13/13\n");
  return dir;
}

clusterTest("a link, a FIFO, a device or a folder is named as the cause, and is not read", async (t) => {
  await t.startAgent(quick);
  const target = outside(t);
  const inFolder = (make) => (folder) => {
    mkdirSync(folder);
    return make(join(folder, "progress"));
  };
  const cases = [
    ["symlink", (folder) => symlinkSync(target, folder)],
    ["symlink", inFolder((file) => symlinkSync(join(target, "progress"), file))],
    ["not-a-file", inFolder((file) => run(["mkfifo", file]))],
    // The numbers of /dev/zero.
    ["not-a-file", inFolder((file) => run(["mknod", file, "c", "1", "5"]))],
    ["not-a-file", inFolder(mkdirSync)],
  ];
  const check = async ([cause, make]) => {
    const pod = await t.labelledPod(nested);
    const folder = join(dirname(await t.progressFile(pod)), "a");
    await make(folder);
    await invalid(t, pod, cause);
    expect(progressOf(await t.api.get(pod))).toBeUndefined();
    rmSync(folder, { recursive: true });
    mkdirSync(folder);
    writeFileSync(join(folder, "progress"), "1/2\n");
    await shows(t, pod, "1/2");
    await eventually(async () => (await t.reasons(pod)).length === 0);
  };
  await Promise.all(cases.map(check));
});

clusterTest("links that are swapped in and out of the path without pause lead nowhere", async (t) => {
  await t.startAgent(quick);
  const target = outside(t);
  const swap = [
    "mv a real; mv link a; mv a link; mv real a",
    "cd a; mv progress real; mv link progress; mv progress link; mv real progress; cd ..",
  ];
  const script = [
    `cd /scratch; mkdir a; ln -s ${target} link; ln -s ${target}/progress a/link; echo 1/99 >a/progress`,
    `until [ -e go ]; do ${swap.join("; ")}; done`,
    `echo 99/99 >a/progress; ${forever}`,
  ];
  const pod = await t.labelledPod({ ...nested, script: script.join("\n") });
  await t.waitForContainer(pod, "main", "running");
  const seen = new Set();
  const watching = t.api.waitFor(pod, (now) => seen.add(progressOf(now)).has("99/99"));
  await Promise.all([watching, Bun.sleep(5000).then(() => t.release(pod))]);
  expect([...seen].filter(Boolean)).toEqual(["1/99", "99/99"]);
});

clusterTest("a 20 GiB file, 100,000 files and a flood of writes cost little, and hold up no other pod", async (t) => {
  const agent = await t.startAgent(quick);
  const flood =
    "n=0; until [ -e /scratch/stop ]; do for i in 0 1 2 3 4 5 6 7 8 9; do echo $((n += 1))/999999999 >$PROGRESS_FILE; done; done";
  // In memory, so that the disk neither slows these two nor suffers from them.
  const inMemory = (script: string) => ({
    script: `${untilReleased}; PROGRESS_FILE=/work/progress; ${script}; echo 9/9 >$PROGRESS_FILE; ${forever}`,
    annotations: { [PROGRESS_FILE_ANNOTATION]: "/work/progress" },
    main: { volumeMounts: [{ name: "work", mountPath: "/work" }] },
    spec: { volumes: [{ name: "work", emptyDir: { medium: "Memory" } }] },
  });
  const pods = await Promise.all([
    t.labelledPod(),
    t.labelledPod(),
    t.labelledPod(inMemory("cd /work; seq 100000 | xargs touch")),
    t.labelledPod(inMemory(flood)),
  ]);
  const [polite, huge, crowded, flooding] = pods;
  for (const pod of pods) await t.waitForContainer(pod, "main", "running");
  const residentBytes = () => agent.metric("process_resident_memory_bytes");
  const before = await residentBytes();
  const startedAt = performance.now();
  await Promise.all([t.release(crowded), t.release(flooding)]);

  const file = await t.progressFile(huge);
  writeFileSync(file, "");
  truncateSync(file, 20 * 2 ** 30);
  appendFileSync(file, "\n4/5\n");
  await shows(t, huge, "4/5");
  for (const value of ["1/4", "2/4", "3/4", "4/4"]) {
    await t.writeProgress(polite, value);
    await shows(t, polite, value);
  }
  await t.api.waitFor(flooding, (now) => progressOf(now)?.endsWith("/999999999"));
  writeFileSync(join(dirname(await t.progressFile(flooding)), "stop"), "");
  await Promise.all([shows(t, flooding, "9/9"), shows(t, crowded, "9/9")]);

  const writes = agent.calls().filter(({ verb, name }) => verb === "patch" && name === flooding.metadata.name);
  expect(writes.length).toBeGreaterThan(1);
  expect(writes.length).toBeLessThanOrEqual(2 + (performance.now() - startedAt) / 1000);
  expect(before).toBeGreaterThan(0);
  expect((await residentBytes()) - before).toBeLessThan(MAX_GROWTH_BYTES);
  for (const pod of pods) expect(await t.events(pod)).toEqual([]);
});
