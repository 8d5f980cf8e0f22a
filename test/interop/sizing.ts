import { expect } from "bun:test";
import { stepwarden } from "../harness/agent/agent.ts";
import type { Json } from "../harness/api.ts";
import { eventually } from "../harness/wait.ts";
import type { Side } from "./case.ts";

const MI = 2 ** 20;

/** `dd` keeps its one block in memory for as long as the pipe's reader makes it wait. */
const hold = (mebibytes: number, seconds: number) => ({
  heldBytes: mebibytes * MI,
  script: `set -o pipefail; dd if=/dev/zero bs=${mebibytes}M count=1 | (sleep ${seconds}; cat >/dev/null)`,
});

/** Each has far too much memory: one is Burstable, one Guaranteed, and one is over in a second. */
export const STEPS = {
  load: { ...hold(150, 8), resources: { requests: { memory: "1Gi", cpu: "300m" }, limits: { memory: "2Gi" } } },
  train: { ...hold(60, 8), resources: { limits: { memory: "768Mi", cpu: "1" } } },
  notify: { ...hold(20, 1), resources: { requests: { memory: "512Mi" }, limits: { memory: "1Gi" } } },
};

/** Runs the steps with the resources of `resourcesOf`, and resolves to the run's name if all succeeded. */
type Run = (resourcesOf: (step: string) => Json) => Promise<string>;

/** Runs badly sized steps, follows the advice, and runs them again. */
export async function sizeAndRunAgain({ cluster, namespace, note }: Side, run: Run) {
  const usage = (...args: string[]) => cluster.node.run([...stepwarden, "usage", "-n", namespace, ...args]);
  const stepOf = (rows: Json[], name: string) =>
    rows.find(({ step, container }) => step === name || container === `step-${name}`);
  const measure = async (name: string, runs: number): Promise<Json[]> => {
    const check = async () => {
      await Bun.sleep(2000);
      const { steps } = JSON.parse(await usage(name, "--json"));
      return Object.keys(STEPS).every((step) => stepOf(steps, step)?.runs === runs) && steps;
    };
    const rows = await eventually(check, { what: `the usage of ${name}`, timeoutMs: 60_000 });
    for (const line of (await usage(name)).split("\n").filter(Boolean)) note(line);
    return rows;
  };
  const requested = (rows: Json[]) => rows.reduce((sum, { memory }) => sum + memory.request, 0);

  const before = await measure(await run((step) => STEPS[step as keyof typeof STEPS].resources), 1);
  const after = await measure(await run((step) => stepOf(before, step).resources), 2);
  note(`memory requested: ${requested(before) / MI}Mi, then ${requested(after) / MI}Mi`);
  expect(before).toHaveLength(Object.keys(STEPS).length);
  for (const [name, { heldBytes }] of Object.entries(STEPS)) {
    const { used, atMost = used } = stepOf(before, name).memory;
    expect(atMost, `the memory of ${name}`).toBeGreaterThanOrEqual(heldBytes);
  }
  expect(requested(after)).toBeLessThanOrEqual(requested(before) / 2);
  expect(after.filter(({ oomKilledRuns }) => oomKilledRuns > 0)).toEqual([]);
  for (const name of Object.keys(STEPS))
    expect(stepOf(after, name).memory.limit).toBe(stepOf(before, name).memory.limit);
  const { requests, limits } = stepOf(after, "train").resources;
  // Disk has no say in whether a pod is Guaranteed.
  expect(limits).toEqual({ cpu: requests.cpu, memory: requests.memory });
  // Both runs are of one template, though their names differ.
  expect(JSON.parse(await usage("--json")).steps.map(({ runs }: Json) => runs)).toEqual([2, 2, 2]);
}
