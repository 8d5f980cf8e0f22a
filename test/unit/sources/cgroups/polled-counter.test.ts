import { expect, onTestFinished, test } from "bun:test";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { PolledCounter } from "../../../../agent/node/sources/cgroups/polled-counter.ts";

test("a counter is read anew each time, and never from what an earlier read left behind", () => {
  const folder = mkdtempSync(`${tmpdir()}/counter-`);
  onTestFinished(() => rmSync(folder, { recursive: true }));
  const counter = new PolledCounter(`${folder}/stat`, "oom_kill ");
  expect(counter.read()).toBeUndefined();
  const texts = [
    `${"other 1\n".repeat(900)}oom_kill 12345\n`,
    "oom_kill 7\nother 2\n",
    "oom_kill 8",
    "oom",
    "",
    "oom_kill x\n",
  ];
  const values = texts.map((text) => {
    writeFileSync(`${folder}/stat`, text);
    return counter.read();
  });
  counter.close();
  expect(values).toEqual([12345, 7, undefined, undefined, undefined, undefined]);
});
