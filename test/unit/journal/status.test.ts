import { expect, setDefaultTimeout, test } from "bun:test";
import { join } from "node:path";
import { statusLines } from "../../../agent/cli/view/status.ts";
import { Terminal } from "../../../agent/cli/view/terminal.ts";
import { cli, spawnCli } from "./cli.ts";
import { scratchFolders } from "./recorder.ts";

setDefaultTimeout(30_000);
const folder = scratchFolders();

const step = (name, more) => ({
  uid: name,
  name,
  namespace: "ci",
  engine: "argo",
  phase: "Running",
  findings: [],
  ...more,
});
const HEALTHY = {
  version: 1,
  node: "node-1",
  watching: true,
  degraded: [],
  steps: [step("train", { progress: { done: 29, total: 100, perSecond: 0.5, leftMs: 142_000 } })],
};
const STUCK = step(`stuck-${"x".repeat(80)}-123`, {
  phase: "Pending",
  findings: [{ reason: "SandboxLost", message: `SandboxLost: ${"the sandbox died. ".repeat(9)}` }],
  decision: { verdict: "wait", reason: "SandboxLost", code: "grace", why: "it is ended after 1m" },
  waitMs: 41_200,
});
const HUGE = step("huge", { progress: { done: 123_456_789, total: 9e15, perSecond: 0.0001, leftMs: 9e10 } });
const TROUBLED = { ...HEALTHY, degraded: ["the disk is full"], steps: [...HEALTHY.steps, STUCK, HUGE] };

function serve(answer) {
  const dir = folder();
  const server = Bun.serve({ unix: join(dir, "agent.sock"), fetch: () => Response.json(answer()) });
  return { dir, stop: () => server.stop(true), [Symbol.dispose]: () => server.stop(true) };
}

test("a step has its bar, count, rate and time left", () => {
  expect(statusLines(HEALTHY, new Terminal(80, false))).toEqual([
    "Node node-1: 1 step, none with findings",
    "",
    "POD       PHASE      PROGRESS           DONE   RATE   LEFT",
    "ci/train  Running    ██░░░░░░░░  29%  29/100  0.5/s  2m22s",
  ]);
});

test.each([44, 50, 60, 72, 80, 100, 200])("at %p columns no line is too long, and trouble comes first", (width) => {
  const lines = statusLines(TROUBLED, new Terminal(width, true)).map((line) => Bun.stripANSI(line));
  expect(Math.max(...lines.map((line) => Bun.stringWidth(line)))).toBeLessThanOrEqual(width);
  expect(lines.join("\n")).toMatch(
    /disk is full.*ci\/.*-123.*SandboxLost.*wait: it is ended after 1m \(42s\s+left\).*rain/s,
  );
});

test("exits 0, or with --exit-code 1 where there is trouble, and 4 with no agent", async () => {
  using healthy = serve(() => HEALTHY);
  using troubled = serve(() => TROUBLED);
  const results = await Promise.all([
    cli(["status", "--exit-code", "--state-dir", healthy.dir]),
    cli(["status", "--json", "--state-dir", troubled.dir]),
    cli(["status", "--exit-code", "--state-dir", troubled.dir]),
    cli(["status", "--state-dir", folder()]),
  ]);
  expect(results.map(({ code }) => code)).toEqual([0, 0, 1, 4]);
  expect(JSON.parse(results[1].stdout)).toEqual(TROUBLED);
  expect(results[3].stderr).toContain("none runs with this --state-dir");
});

test("--watch into a pipe prints each change once", async () => {
  const answers = [HEALTHY, HEALTHY];
  using agent = serve(() => answers.shift() ?? TROUBLED);
  const child = spawnCli(["status", "--watch", "--json", "--state-dir", agent.dir], { timeout: 25_000 });
  let text = "";
  for await (const chunk of child.stdout) {
    text += Buffer.from(chunk);
    if (text.includes("SandboxLost")) child.kill("SIGINT");
  }
  expect(Bun.JSONL.parse(text)).toEqual([HEALTHY, TROUBLED]);
  expect(await child.exited).toBe(0);
});
