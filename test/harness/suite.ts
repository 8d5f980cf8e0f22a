import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { readOrEmpty } from "./node/instance.ts";

export interface Counts {
  passed: number;
  failed: number;
  skipped: number;
}

/** Reads Bun's JUnit report. A run that fails outside any test, or that dies, still counts as one failure. */
function countsOf(junit: string, exitCode: number): Counts {
  const totals = /<testsuites [^>]*>/.exec(junit)?.[0] ?? "";
  const count = (name: string): number => Number(new RegExp(` ${name}="(\\d+)"`).exec(totals)?.[1] ?? 0);
  const [failures, skipped] = [count("failures"), count("skipped")];
  return {
    passed: count("tests") - failures - skipped,
    failed: failures || Number(exitCode !== 0 || totals === ""),
    skipped,
  };
}

/** Runs `bun test` in processes of their own, and adds up their results. */
export class Suite {
  readonly total: Counts = { passed: 0, failed: 0, skipped: 0 };
  readonly failures: string[] = [];
  /** The end of what each failed run has printed, less their passing tests. */
  readonly failureOutput: string[] = [];
  private readonly running = new Set<Bun.Subprocess>();
  private stopped = false;

  constructor(private readonly print: (text: string) => void = console.log) {}

  /** The output is printed in one piece at the end, so that runs side by side stay readable. */
  async run(title: string, args: string[], env: Record<string, string> = {}): Promise<void> {
    if (this.stopped) return;
    const start = performance.now();
    const dir = mkdtempSync(join(tmpdir(), "stepwarden-test-"));
    const report = join(dir, "junit.xml");
    const command = [process.execPath, "test", "--reporter=junit", `--reporter-outfile=${report}`, ...args];
    const child = Bun.spawn(["sh", "-c", 'exec "$@" 2>&1', "test", ...command], { env: { ...process.env, ...env } });
    this.running.add(child);
    const [output, exitCode] = await Promise.all([child.stdout.text(), child.exited]);
    this.running.delete(child);
    const counts = countsOf(readOrEmpty(report), exitCode);
    rmSync(dir, { recursive: true });
    if (this.stopped) return;
    this.print(`\n=== ${title} (${Math.round((performance.now() - start) / 1000)} s)\n${output.trim()}`);
    if (counts.failed) this.failureOutput.push(`=== ${title}\n${output.replace(/^\(pass\).*\n/gm, "").slice(-2500)}`);
    this.add(title, counts);
  }

  add(title: string, counts: Partial<Counts>): void {
    for (const key of ["passed", "failed", "skipped"] as const) this.total[key] += counts[key] ?? 0;
    if (counts.failed) this.failures.push(title);
  }

  /** A test's clusters and agents end with its process. */
  async stop(): Promise<void> {
    this.stopped = true;
    for (const child of this.running) child.kill("SIGKILL");
    await Promise.all([...this.running].map(({ exited }) => exited));
  }
}

/** Works through `items` in order, `width` at a time. */
export async function inLanes<T>(items: T[], width: number, work: (item: T) => Promise<void>): Promise<void> {
  const queue = items.values();
  const lane = async (): Promise<void> => {
    for (const item of queue) await work(item);
  };
  await Promise.all(Array.from({ length: width }, lane));
}
