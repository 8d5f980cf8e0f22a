import { expect } from "bun:test";
import type { Json } from "../harness/api.ts";
import { eventually } from "../harness/wait.ts";
import type { Side } from "./case.ts";

/** A child is OOM-killed, and its parent then exits as a shell does. */
export const DIES_OF_OOM = "sleep 2; (ulimit -v 400000; tail /dev/zero); sleep 2; exit 137";
export const IDLE_CONFIG = { rules: { StepIdle: { after: "20s" } } };
/** A quiet step is sampled every 30 s, and its first interval holds the work of starting. */
export const WAITS = "sleep 130";
/** A few percent of a core, which is little work but work. */
export const TRICKLES = "for i in $(seq 55); do dd if=/dev/zero of=/dev/null bs=1M count=2000; sleep 2; done";

/** The agent's Events of findings and decisions. */
export async function agentEvents({ api }: Side): Promise<Json[]> {
  const events = await api.list("Event", { fieldSelector: "source=stepwarden" });
  return events.filter(({ reason }) => reason !== "StepUsage");
}

/** The reasons of the Warnings that the agent has given. */
export async function warningsOf(side: Side) {
  const warnings = (await agentEvents(side)).filter(({ type }) => type === "Warning");
  return [...new Set(warnings.map(({ reason }) => reason))].sort();
}

/** A crowded node gives these by chance, as pods start and end. */
const BY_CHANCE = ["FailedScheduling", "FailedMount", "FailedCreatePodSandBox", "FailedKillPod", "Unhealthy"];

/** The reasons of the Warnings from the engine and from Kubernetes, but for those that come by chance. */
export async function othersWarningsOf({ api, note }: Side) {
  const warnings = await api.list("Event", { fieldSelector: "type=Warning,source!=stepwarden" });
  const reasons = [...new Set(warnings.map(({ reason }) => reason))].sort();
  note(`Warnings from others: ${reasons.join(", ") || "none"}`);
  return reasons.filter((reason) => !BY_CHANCE.includes(reason));
}

/** Of the finished runs `waits` and `works`, only the first was idle, although the engine's wrappers poll in both. */
export async function expectOnlyWaiterIdle(side: Side) {
  const usageOf = (run: string) => side.pods.all(run)[0].metadata.annotations["stepwarden/usage"];
  for (const run of ["waits", "works"]) {
    const { containers } = JSON.parse(await eventually(() => usageOf(run)));
    const measured = containers.filter(({ seconds }: Json) => seconds > 30);
    const rate = ({ name, cpuSeconds, seconds }: Json) => `${name} ${((1000 * cpuSeconds) / seconds).toFixed(1)}`;
    side.note(`${run}, in millicores: ${measured.map(rate).join(", ")}`);
  }
  const idle = (await agentEvents(side)).filter(
    ({ reason, involvedObject }) => reason === "StepIdle" && involvedObject.kind === "Pod",
  );
  expect(new Set(idle.map(({ involvedObject }) => involvedObject.name))).toEqual(
    new Set([side.pods.all("waits")[0].metadata.name]),
  );
}
