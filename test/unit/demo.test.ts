import { expect, test } from "bun:test";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { PICTURE, pictureOf } from "../demo/picture.ts";
import { readTranscript } from "../demo/recording.ts";

test("where the cluster cannot run, the demo says what it needs and replays its recording", async () => {
  const empty = mkdtempSync(join(tmpdir(), "stepwarden-demo-"));
  try {
    const env = { PATH: empty, STEPWARDEN_CACHE: join(empty, "cache") };
    const demo = Bun.spawn([process.execPath, resolve(import.meta.dir, "../demo/main.ts")], { env });
    const output = await demo.stdout.text();
    expect(await demo.exited).toBe(0);
    expect(output).toMatch(/the test cluster needs (root|Linux|these programs on PATH: bash)/);
    expect(output).toContain("Replaying a recording");
    expect(output).not.toContain("\x1b");
    const [recorded, replayed] = output.split("$ stepwarden replay");
    expect(recorded).toMatch(/\$ stepwarden stuck.*3 stuck.*\$ stepwarden explain.*\$ stepwarden usage/s);
    expect(recorded).toMatch(/next morning.*No resources.*\$ stepwarden runs.*from history.*--html/s);
    expect(replayed).toMatch(/index-.*raise the memory of "main" from 128Mi/);
    expect(replayed).toMatch(/twin-.*ContainerOOMKilled: /);
    expect(replayed).toMatch(/backup-.*SandboxLost: /);
    expect(replayed).toContain("1 pod to end. The live agent decided the same.");
  } finally {
    rmSync(empty, { recursive: true });
  }
}, 60_000);

test("the README's picture is drawn from the recording", async () => {
  const picture = await Bun.file(PICTURE).text();
  expect(picture, "run `bun test/demo/picture.ts`").toBe(pictureOf(await readTranscript()));
  for (const words of ["stepwarden stuck", "OOMKilled", "REQUEST"]) expect(picture).toContain(words);
  expect(await Bun.file(resolve(import.meta.dir, "../../README.md")).text()).toContain("(docs/demo.svg)");
});
