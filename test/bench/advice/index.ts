import { parseSize } from "../../../agent/base/units.ts";
import { TEMPLATE_ANNOTATION, USAGE_ANNOTATION } from "../../../proto/names.ts";
import { BINARY } from "../../../scripts/build.ts";
import { eventually, type Json } from "../../harness/index.ts";
import { launch, type Section } from "../section.ts";
import { burn, CPU_STEPS, LIMIT_RANGE, MEMORY_STEPS, type Step } from "./steps.ts";

const STAGGER_MS = 1000;
/** A Job that has not ended by then was refused, or found no node. */
const GIVE_UP = { timeoutMs: 90_000 };

interface Outcome {
  succeeded: boolean;
  /** As the slowest of its main containers timed itself. */
  seconds: number;
  requestedBytes: number;
}

const timed = (script: string): string =>
  `set -o pipefail; read from _ </proc/uptime; (${script}) || exit; read to _ </proc/uptime; echo $from $to >/dev/termination-log`;

function toOutcome(job: Json, pods: Json[]): Outcome {
  const times = pods.map(({ status }) => status.containerStatuses?.[0].state.terminated?.message?.split(" ") ?? [0, 0]);
  const { containers, initContainers = [] } = job.spec.template.spec;
  const requests = [...containers, ...initContainers].map(
    ({ resources }) => parseSize(resources.requests?.memory ?? "0") ?? 0,
  );
  return {
    succeeded: job.status.succeeded === job.spec.completions,
    seconds: Math.max(...times.map(([from, to]) => to - from)),
    requestedBytes: requests.reduce((a, b) => a + b),
  };
}

/** Runs varied steps, pastes the advice of `usage` unread, and runs them again. */
export const advice: Section = async (t, show) => {
  await launch(t);
  const ranged = await t.addNamespace();
  await ranged.create({
    apiVersion: "v1",
    kind: "LimitRange",
    metadata: { name: "range" },
    spec: { limits: [LIMIT_RANGE] },
  });

  const run = async (name: string, step: Step, rows: Json[]): Promise<Outcome> => {
    const api = step.isRanged ? ranged : t.api;
    const advised = (container: string): object => {
      const row = rows.find((each) => each.template === name && each.container === container);
      if (!row && rows.length > 0) throw new Error(`usage has no row for container ${container} of ${name}`);
      return row && { resources: row.resources };
    };
    const busy = { script: burn(99, 2), main: { resources: { requests: { cpu: "700m" } } } };
    const neighbour = step.hasNeighbour && (await t.labelledPod(busy));
    const init = step.init?.map((each) => ({ ...each, ...advised(each.name) }));
    const options = { script: timed(step.script), main: { ...step.main, ...advised("main") }, init };
    const made = await t.job({ ...step, ...options, annotations: { [TEMPLATE_ANNOTATION]: name } }, api);
    const hasEnded = ({ status }: Json): boolean => status.completionTime || status.failed;
    const job = await api.waitFor(made, hasEnded, GIVE_UP).catch(() => made);
    if (neighbour) await t.api.delete(neighbour).then(() => t.api.waitGone(neighbour));
    const pods = await eventually(async () => {
      const all = await api.list("Pod", { labelSelector: `job-name=${made.metadata.name}` });
      return (job === made || all.every(({ metadata }) => metadata.annotations[USAGE_ANNOTATION])) && all;
    }, GIVE_UP);
    return toOutcome(job, pods);
  };
  const runAll = async (rows: Json[], cpuSteps: Record<string, Step>): Promise<Map<string, Outcome>> => {
    const outcomes = new Map<string, Outcome>();
    const staggered = Object.entries(MEMORY_STEPS).map(async ([name, step], index) => {
      await Bun.sleep(index * STAGGER_MS);
      outcomes.set(name, await run(name, step, rows));
    });
    await Promise.all(staggered);
    for (const [name, step] of Object.entries(cpuSteps)) outcomes.set(name, await run(name, step, rows));
    return outcomes;
  };
  const usage = async (...flags: string[]): Promise<Json[]> =>
    JSON.parse(await t.node.run([BINARY, "usage", "-A", "--json", ...flags])).steps;

  const steps = { ...MEMORY_STEPS, ...CPU_STEPS };
  const before = await runAll([], CPU_STEPS);
  const odd = [...before].flatMap(([name, { succeeded }]) => (succeeded === !!steps[name]?.dies ? name : []));
  show({
    measure: `As declared, ended otherwise than planned ${odd.join(" ")}`,
    value: odd.length,
    unit: "steps",
    target: 0,
  });
  const [usual, tight] = [await usage(), await usage("--limits")];

  for (const [label, rows, cpuSteps] of [
    ["the advice", usual, CPU_STEPS],
    ["--limits", tight, {}],
  ] as const) {
    const pairs = [...(await runAll(rows, cpuSteps))].map(([name, now]) => ({
      name,
      now,
      old: before.get(name) as Outcome,
    }));
    const failed = pairs.filter(({ now }) => !now.succeeded).map(({ name }) => name);
    const [slowest] = pairs
      .filter(({ old, now }) => old.succeeded && now.succeeded)
      .map(({ name, old, now }) => ({ name, percent: 100 * (now.seconds / old.seconds - 1) }))
      .sort((a, b) => b.percent - a.percent);
    const oversized = pairs.filter(({ name }) => steps[name]?.isOversized);
    const requested = (when: "old" | "now"): number =>
      oversized.reduce((sum, pair) => sum + pair[when].requestedBytes, 0);
    const leastCut = Math.max(...oversized.map(({ old, now }) => (100 * now.requestedBytes) / old.requestedBytes));
    show({
      measure: `Of ${pairs.length} steps, failed with ${label} ${failed.join(" ")}`,
      value: failed.length,
      unit: "steps",
      target: 0,
    });
    show({
      measure: `  the most slowed (${slowest?.name})`,
      value: slowest?.percent ?? Number.NaN,
      unit: "%",
      target: 10,
    });
    show({
      measure: `  memory that the ${oversized.length} oversized ones still request`,
      value: (100 * requested("now")) / requested("old"),
      unit: "%",
      target: 50,
    });
    show({ measure: "  the same, for the one that was cut least", value: leastCut, unit: "%", target: 50 });
  }
};
