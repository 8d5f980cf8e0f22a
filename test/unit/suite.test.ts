import { afterAll, expect, test } from "bun:test";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Suite } from "../harness/suite.ts";

const dir = mkdtempSync(join(tmpdir(), "stepwarden-suite-"));
afterAll(() => rmSync(dir, { recursive: true }));

test.each([
  [
    "passes, failures and skips",
    'test("a", () => {}); test("b", () => expect(1).toBe(2)); test.skip("c", () => {})',
    [1, 1, 1],
  ],
  ["a file that cannot be loaded", "throw new Error()", [0, 1, 0]],
  ["a process that dies", 'test("a", () => process.kill(process.pid, "SIGKILL"))', [0, 1, 0]],
  ["a process that leaves early with exit code 0", 'test("a", () => process.exit(0))', [0, 1, 0]],
])("the runner counts %s", async (name, source, [passed, failed, skipped]) => {
  const file = join(dir, `${name.replace(/\W+/g, "-")}.test.ts`);
  writeFileSync(file, `import { expect, test } from "bun:test"; ${source}`);
  const suite = new Suite(() => {});
  await suite.run(name, [file]);
  expect(suite.total).toEqual({ passed, failed, skipped });
});
