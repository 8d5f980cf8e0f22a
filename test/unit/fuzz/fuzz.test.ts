import { expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { orUndefined } from "../../../agent/base/errors.ts";

const seed = process.env.STEPWARDEN_SEED ?? "1";
const runs = Number(process.env.STEPWARDEN_RUNS ?? 100);
/** CPU time, so that a busy machine changes nothing. It is several times what the runs take. */
const MOST_SECONDS = Math.ceil(15 + runs / 20);
const MOST_KIB = 1024 * 1024;

const readResidentKib = (pid: number) =>
  Number(/VmRSS:\s+(\d+)/.exec(orUndefined(() => readFileSync(`/proc/${pid}/status`, "utf8")) ?? "")?.[1]);

test(
  "no generated input makes a parser throw, break a promise, or pass the caps on time and memory",
  async () => {
    const command = [process.execPath, join(import.meta.dir, "main.ts"), seed, String(runs)];
    const child = Bun.spawn(["sh", "-c", `ulimit -c 0; ulimit -t ${MOST_SECONDS}; exec "$@"`, "sh", ...command], {
      stderr: "pipe",
    });
    // Bun reserves far more addresses than it uses, so `ulimit -v` cannot be the cap.
    const watch = setInterval(() => readResidentKib(child.pid) > MOST_KIB && child.kill("SIGTERM"), 50);
    const [output, failure] = await Promise.all([child.stdout.text(), child.stderr.text(), child.exited]);
    clearInterval(watch);
    const cap = child.signalCode && (child.signalCode === "SIGTERM" ? "memory" : `time (${child.signalCode})`);
    expect({ at: output.trim().split("\n").at(-1), cap, failure }).toEqual({ at: "done", cap: null, failure: "" });
  },
  MOST_SECONDS * 10_000,
);
