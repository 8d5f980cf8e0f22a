import { expect, test } from "bun:test";
import { statusLines } from "../../../agent/cli/view/status.ts";
import { Terminal } from "../../../agent/cli/view/terminal.ts";
import { usageLines } from "../../../agent/cli/view/usage.ts";
import { advise } from "../../../agent/sizing/advice.ts";
import { GI, MI, podUsage, totalsOfAll } from "../advice/runs.ts";
import { read } from "./pages.ts";

const terminal = new Terminal(80, false);

/** What the page shows below that command. */
const sampleOf = (page, command) => read(page).split(`$ ${command}\n`)[1].split("\n```")[0];

test("the sample of `usage` is what it prints for such runs", () => {
  const sizes = { requests: { memoryBytes: GI, cpuCores: 1 }, limits: { memoryBytes: GI, cpuCores: 1 } };
  const killed = podUsage(
    { ...sizes, oomKilled: true, hitLimitBytes: GI, peakWithCacheBytes: GI },
    { succeeded: false },
  );
  const steps = Object.entries({ load: Array(12).fill(podUsage()), train: [podUsage(sizes), killed] }).map(
    ([step, pods]) => ({ namespace: "ci", template: "etl", step, container: "main", totals: totalsOfAll(...pods) }),
  );
  const printed = usageLines(advise(steps), terminal, false).join("\n");
  expect(sampleOf("docs/usage.md", "stepwarden usage -n ci")).toBe(printed);
});

test("the sample of `status` is what it prints for such a node", () => {
  const running = (name, done, total, memoryMi, cores) => ({
    ...{ namespace: "ci", name, phase: "Running", findings: [] },
    progress: { done, total, perSecond: 1, leftMs: (total - done) * 1000 },
    usage: { memoryBytes: memoryMi * MI, cores },
  });
  const message =
    "ProgressStalled: the step's progress has stayed at 33/40 for more than 10m. Read its logs to see what it waits for.";
  const stalled = {
    ...running("resize-sc8ld", 33, 40, 18, 0),
    progress: { done: 33, total: 40 },
    findings: [{ message }],
    decision: { verdict: "refuse", why: "rules.ProgressStalled.action is report" },
  };
  const steps = [stalled, running("train-fit-3656195576", 98, 240, 412, 0.95)];
  const printed = statusLines({ node: "node-1", watching: true, degraded: [], steps }, terminal).join("\n");
  expect(sampleOf("docs/troubleshooting.md", "stepwarden status --node node-1")).toBe(printed);
});
