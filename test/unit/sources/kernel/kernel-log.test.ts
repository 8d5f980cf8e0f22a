import { expect, test } from "bun:test";
import { join } from "node:path";
import { KernelLog } from "../../../../agent/node/sources/kernel/kernel-log.ts";
import { eventually } from "../../../harness/wait.ts";
import { VirtualClock } from "../../virtual-clock.ts";
import { scratch } from "../fake-node.ts";
import { FakeKmsg } from "./fake-kmsg.ts";

const { folder, defer } = scratch();

function read(file: string) {
  const seen = { clock: new VirtualClock(), lines: [] as string[], problem: undefined as string | undefined };
  const log = new KernelLog({
    file,
    clock: seen.clock,
    onLine: (line) => seen.lines.push(line),
    onGap: () => seen.lines.push("(gap)"),
    onProblem: (problem) => {
      seen.problem = problem;
    },
  });
  defer(() => log.stop());
  return seen;
}

function kmsgIn(dir: string) {
  const kmsg = new FakeKmsg(dir);
  defer(() => kmsg.close());
  return kmsg;
}

test("gives the kernel's lines, but not their properties or what a program wrote", async () => {
  const kmsg = kmsgIn(folder());
  kmsg.raw("6,0,10,-;first; of all\n SUBSYSTEM=net\n12,1,11,-;from a program\n3,2,12,-,caller=T7;la");
  const seen = read(kmsg.file);
  await eventually(() => seen.lines.length === 1);
  kmsg.raw("st\n");
  await eventually(() => seen.lines.length === 2);
  expect(seen.lines).toEqual(["first; of all", "last"]);
});

test("opens the log again after a failed read, repeats no line and tells of lost ones", async () => {
  const kmsg = kmsgIn(folder());
  const seen = read(kmsg.file);
  kmsg.log("a", "b");
  await eventually(() => seen.lines.length === 2);
  kmsg.close();
  await eventually(() => seen.clock.pending === 1);
  expect(seen.problem).toBeUndefined();
  kmsg.open();
  kmsg.raw("3,1,0,-;b\n3,2,0,-;c\n3,9,0,-;d\n");
  await seen.clock.advanceAsync(10);
  await eventually(() => seen.lines.includes("d"));
  expect(seen.lines).toEqual(["a", "b", "c", "(gap)", "d"]);
});

test("a log that cannot be opened is reported, and tried again each minute", async () => {
  const dir = folder();
  const seen = read(join(dir, "kmsg"));
  await seen.clock.advanceAsync(0);
  expect(seen.problem).toBe(`cannot read ${dir}/kmsg (ENOENT), so OOM victims are not named`);
  kmsgIn(dir).log("a");
  await seen.clock.advanceAsync(60_000);
  await eventually(() => seen.lines.length === 1);
  expect(seen.problem).toBeUndefined();
});
