import { expect } from "bun:test";
import type { Json } from "../../harness/api.ts";
import { statusOf } from "../../harness/scene.ts";
import { defaultTimeoutMs, eventually } from "../../harness/wait.ts";
import { type Case, type Side, seconds, tally, times } from "../case.ts";
import { isAtLeast, type Release } from "../dist.ts";
import { isFinished, phaseOf, shell, submit } from "./workflows.ts";

const RUNS = 100;
/** How many pods are in flight. More would only make a small node's kubelet late. */
const BATCH = 10;
const MINUTE_MS = 60_000;

/**
 * `wait` reads a script's whole output into memory if a later step uses it, and this one is larger than its limit. It
 * is a sparse file, since printing that much would keep a small node busy.
 */
function outgrowsExecutor() {
  const { image } = shell("");
  const dump = {
    name: "dump",
    script: { image, command: ["sh"], source: "truncate -s 200M /var/run/argo/ctr/main/stdout" },
  };
  const next = { name: "next", template: "say", when: "{{=len(steps.dump.outputs.result) > 0}}" };
  const podSpecPatch = JSON.stringify({ containers: [{ name: "wait", resources: { limits: { memory: "48Mi" } } }] });
  return {
    entrypoint: "main",
    templates: [
      { name: "main", steps: [[{ name: "dump", template: "dump" }], [next]] },
      { ...dump, podSpecPatch },
      { name: "say", container: shell("true") },
    ],
  };
}

/** When a run's last container ended, on the clock that Argo uses too. */
function lastExitAt({ pods }: Side, run: string) {
  const statuses = pods.all(run).flatMap(({ status }) => status.containerStatuses ?? []);
  return Math.max(...statuses.map(({ state }) => Date.parse(state.terminated?.finishedAt) || 0));
}

/** The namespace's workflows, once each has ended or has had no live pod for over a minute. */
async function outcomes({ api, pods }: Side): Promise<Json[]> {
  const deadline = performance.now() + defaultTimeoutMs;
  for (let busyAt = performance.now(); ; await Bun.sleep(3000)) {
    if (pods.live().length > 0 && performance.now() < deadline) busyAt = performance.now();
    const workflows = await api.list("Workflow");
    if (workflows.every(isFinished) || performance.now() - busyAt > MINUTE_MS) return workflows;
  }
}

const wakesOf = (pod: Json) => Number(pod.metadata.annotations["stepwarden/wake"] ?? 0);
const skip = (release: Release) =>
  isAtLeast(release, "3.7.1") ? undefined : "Argo has stalled in this way only since 3.7.1";

export const executorOom: Case = {
  name: "executor-oom",
  wave: "alone",
  skip,
  async run(side) {
    const { pods } = side;
    const count = Number(process.env.STEPWARDEN_RUNS ?? RUNS);
    const ended = () => pods.all().length - pods.live().length;
    for (const index of times(count, (i) => i)) {
      await eventually(() => index - ended() < BATCH, { what: "room for another run" });
      await submit(side, `export-${index}`, outgrowsExecutor());
    }
    await eventually(() => ended() >= count, { what: "every pod to end" });
    const workflows = await outcomes(side);
    const delays = workflows
      .filter(isFinished)
      .map(({ metadata, status }) => Date.parse(status.finishedAt) - lastExitAt(side, metadata.name));
    const killed = pods.all().filter((pod) => statusOf(pod, "wait").state.terminated?.reason === "OOMKilled");
    side.note(`${killed.length} executors were OOM-killed; the runs: ${tally(workflows.map(phaseOf))}`);
    side.note(`the slowest of those that ended did so ${seconds(Math.max(...delays))} after its pod`);
    side.note(`pods by their number of wakes: ${tally(pods.all().map((pod) => `with ${wakesOf(pod)}`))}`);
    expect(killed).toHaveLength(count);
    if (side.withAgent) expect(delays.filter((ms) => ms <= MINUTE_MS)).toHaveLength(count);
  },
};
