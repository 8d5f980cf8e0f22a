import { expect } from "bun:test";
import { join } from "node:path";
import { type Json, ref } from "../../harness/api.ts";
import { type Case, type Side, seconds } from "../case.ts";
import { isAtLeast } from "../dist.ts";
import { IDLE, nodeReaches, oneStep, running, shell, submit } from "./workflows.ts";

const INITIAL = { "workflows.argoproj.io/progress": "0/100" };
/** The executor reports each minute, and the controller takes 10 s more. */
const STOCK_LAG_MS = 100_000;
/** One requeue, and as long again for a busy machine. */
const AGENT_LAG_MS = 20_000;

/** How long each value took from the file to the Workflow's `status.progress`. Ends at the first that never did. */
async function lags(
  side: Side,
  name: string,
  annotations: object,
  values: number[],
  patienceMs: number,
  file = "progress",
) {
  await submit(side, name, oneStep({ metadata: { annotations }, container: shell(IDLE) }));
  const path = join(side.cluster.node.emptyDir(await running(side, name), "var-run-argo"), file);
  await nodeReaches(side, name, "Running");
  const lagsMs: number[] = [];
  for (const value of values) {
    const start = performance.now();
    await Bun.write(path, `${value}/100\n`);
    const arrived = (workflow: Json) => workflow.status.progress === `${value}/100`;
    const seen = await side.api.waitFor(ref("Workflow", name), arrived, { timeoutMs: patienceMs }).catch(() => {});
    lagsMs.push(seen ? performance.now() - start : Infinity);
    if (!seen) break;
    await Bun.sleep(Math.random() * 10_000);
  }
  side.note(
    `${name}: ${lagsMs.map((ms) => (ms === Infinity ? `not in ${seconds(patienceMs)}` : seconds(ms))).join(", ")}`,
  );
  return Math.max(...lagsMs);
}

const lag: Case = {
  name: "progress-lag",
  wave: "timed",
  async run(side) {
    const values = side.withAgent ? [10, 20, 30, 40, 50, 60] : [10, 20];
    const [plainMs, initialMs] = await Promise.all([
      lags(side, "plain", {}, values, STOCK_LAG_MS),
      lags(side, "initial", INITIAL, values, STOCK_LAG_MS),
    ]);
    if (side.withAgent) return expect(Math.max(plainMs, initialMs)).toBeLessThan(AGENT_LAG_MS);
    expect(plainMs).toBeWithin(AGENT_LAG_MS, STOCK_LAG_MS);
    if (isAtLeast(side.release, "3.5.11")) expect(initialMs).toBeWithin(AGENT_LAG_MS, STOCK_LAG_MS);
    else expect(initialMs).toBe(Infinity);
  },
};

/** The file is one that the executor does not read, so what arrives has come by the pod's annotation. */
const fallback: Case = {
  name: "progress-fallback",
  wave: "timed",
  agentOnly: true,
  deny: ["workflowtaskresults"],
  async run(side) {
    const own = { "stepwarden/progress-file": "/var/run/argo/own" };
    const slowestMs = await Promise.all([
      lags(side, "plain", own, [10, 20, 30], 2 * AGENT_LAG_MS, "own"),
      lags(side, "initial", { ...own, ...INITIAL }, [10, 20, 30], 2 * AGENT_LAG_MS, "own"),
    ]);
    const reaches = !isAtLeast(side.release, "3.5.11");
    const annotations = side.pods.all().map(({ metadata }) => metadata.annotations["workflows.argoproj.io/progress"]);
    expect(annotations).toEqual(reaches ? ["30/100", "30/100"] : ["10/100", "10/100"]);
    if (reaches) expect(Math.max(...slowestMs)).toBeLessThan(AGENT_LAG_MS);
    else expect(slowestMs).toEqual([Infinity, Infinity]);
  },
};

export const progressCases = [lag, fallback];
