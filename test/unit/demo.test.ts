import { expect, test } from "bun:test";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";

test("where the cluster cannot run, the demo says what it needs and replays its recording", async () => {
  const empty = mkdtempSync(join(tmpdir(), "stepwarden-demo-"));
  try {
    const env = { PATH: empty, STEPWARDEN_CACHE: join(empty, "cache") };
    const demo = Bun.spawn([process.execPath, resolve(import.meta.dir, "../demo/main.ts")], { env });
    const output = await demo.stdout.text();
    expect(await demo.exited).toBe(0);
    expect(output).toMatch(/the test cluster needs (root|Linux|these programs on PATH: bash)/);
    expect(output).toContain("Replaying a recording");
    expect(output).toMatch(/etl-load.*InitContainerOOMKilled: init container "prepare" hit its 32Mi limit/);
    expect(output).toMatch(/render-draw.*SandboxFailed: /);
    expect(output).toContain("2 pods to end. The live agent decided the same.");
  } finally {
    rmSync(empty, { recursive: true });
  }
}, 60_000);
