import { SECOND } from "../../base/clock.ts";
import { plural, quoted } from "../../base/text.ts";
import { msOf } from "../../base/time.ts";
import { formatDuration, formatRoughly, formatSeconds, formatSize } from "../../base/units.ts";
import { PHASE_WORDS, toKnownPhase } from "../../model/phase.ts";
import type { Answer } from "../answer.ts";
import type { Change, Growth, LastGood, Recurrence, Slowness } from "./types.ts";

const MOST_CHANGES = 10;
const MOST_STEPS = 3;

/** One sentence or two, as the terminal, the page and a notification all give it. */
export interface Remark {
  label: "Usual" | "Slow" | "Ends" | "New" | "Again" | "Flaky" | "Node" | "Changed" | "Same" | "Growing";
  isWarning: boolean;
  text: string;
}

const VALUES_UNKNOWN: Record<NonNullable<LastGood["valuesUnknown"]>, string> = {
  unrecorded: "Values of parameters, variables and commands are compared once this run is recorded.",
  key: "Values of parameters, variables and commands cannot be compared, since the recorder's key has changed.",
};

/** All that the comparison with earlier runs has to say, in the order in which to show it. */
export function describeComparison(answer: Answer, nowMs: number): Remark[] {
  const { failures = [], growth = [] } = answer.comparison ?? {};
  return [
    ...failures.flatMap(describeRecurrence),
    ...describeDuration(answer, nowMs),
    ...describeChanges(answer, nowMs),
    ...growth.map((each): Remark => ({ label: "Growing", isWarning: true, text: describeGrowth(each) })),
  ];
}

export function describeDuration({ timing, comparison = {} }: Answer, nowMs: number): Remark[] {
  const { usual, slow, endsAt } = comparison;
  if (!usual || timing?.usualSeconds === undefined) return [];
  const [fastest, slowest] = [formatSeconds(usual.fastest), formatSeconds(usual.slowest)];
  const range = fastest === slowest ? "" : `${fastest} to ${slowest} in `;
  const text = `It usually takes ${formatSeconds(timing.usualSeconds)} (${range}the last ${usual.runs} good runs).`;
  const leftMs = endsAt ? (msOf(endsAt) ?? 0) - nowMs : 0;
  const end = leftMs < 5 * SECOND ? "It should end any moment." : `It should end in about ${formatRoughly(leftMs)}.`;
  const excess = `${formatSeconds(timing.seconds - timing.usualSeconds)} longer than usual.`;
  return [
    { label: "Usual", isWarning: false, text },
    ...(slow
      ? [{ label: "Slow", isWarning: true, text: `It has taken ${excess}${blame(slow)}` } satisfies Remark]
      : []),
    ...(endsAt ? [{ label: "Ends", isWarning: false, text: end } satisfies Remark] : []),
  ];
}

function blame({ step, phase }: Slowness): string {
  const spent =
    phase &&
    `${formatSeconds(phase.seconds)} of ${PHASE_WORDS[toKnownPhase(phase.name)].label} instead of ${formatSeconds(phase.usualSeconds)}`;
  if (!step) return spent ? ` It had ${spent}.` : "";
  const attempts = step.attempts ? ` in ${step.attempts} attempts` : "";
  const took = ` Step "${step.name}" took ${formatSeconds(step.seconds)}${attempts} instead of ${formatSeconds(step.usualSeconds)}`;
  return spent ? `${took}, with ${spent}.` : `${took}.`;
}

export function describeRecurrence({ step, exitCode, isCured, runs, alike, cured, node }: Recurrence): Remark[] {
  const subject = step === undefined ? "It" : `Step "${step}"`;
  const period = runs === 1 ? "the run before" : `the last ${runs} runs`;
  const count = runs === 1 ? period : `${alike} of ${period}`;
  const never = `${subject} did not fail like this in ${period}.`;
  const again = `${subject} failed like this in ${count}${cured > 0 ? `, and a retry cured ${cured}` : ""}.`;
  const basis = exitCode === 1 ? " They share exit code 1, which different errors give." : "";
  const text = `${alike === 0 ? never : again + basis}${isCured ? " A retry cured it this time." : ""}`;
  const remarks: Remark[] = [
    { label: alike === 0 ? "New" : cured > 0 || isCured ? "Flaky" : "Again", isWarning: alike > 0 || !isCured, text },
  ];
  if (node) {
    const elsewhere = `The step succeeded ${plural(node.successesElsewhere, "time")} on other nodes.`;
    const text = `All ${node.failures} of these failures were on node ${node.name}. ${elsewhere}`;
    remarks.push({ label: "Node", isWarning: true, text });
  }
  return remarks;
}

export function describeChanges({ changes = [], comparison }: Answer, nowMs: number): Remark[] {
  if (!comparison?.lastGood) return [];
  const { name, finishedAt, valuesUnknown } = comparison.lastGood;
  const since = `the last good run, ${name}, which ended ${formatRoughly(nowMs - (msOf(finishedAt) ?? 0))} ago`;
  const hidden = changes.length - MOST_CHANGES;
  const lines = [
    changes.length > 0 ? `Since ${since}:` : `No change was found since ${since}.`,
    ...changes.slice(0, MOST_CHANGES).map((change) => `- ${describeChange(change)}`),
    ...(hidden > 0 ? [`and ${hidden} more; --json has them all`] : []),
    ...(valuesUnknown ? [VALUES_UNKNOWN[valuesUnknown]] : []),
  ];
  const isWarning = changes.length > 0;
  return lines.map((text) => ({ label: isWarning ? "Changed" : "Same", isWarning, text }));
}

export function describeChange({ kind, steps, container, name, change, from, to }: Change): string {
  const subjects: Record<Change["kind"], string> = {
    digest: name ? `the image under the tag ${name}` : "the image's digest",
    image: "the image",
    command: "the command or script",
    request: `the ${name} request`,
    limit: `the ${name} limit`,
    nodeType: "the node's type",
    parameter: `parameter "${name}"`,
    variable: `variable "${name}"`,
  };
  const show = (value: string): string => (kind === "digest" ? value.slice(0, "sha256:".length + 12) : value);
  const values = from && to ? ` from ${show(from)} to ${show(to)}` : (from ?? to) ? ` (${from ?? to})` : "";
  const named = steps && `${steps.length > 1 ? "steps" : "step"} ${quoted(steps, MOST_STEPS)}`;
  const place = named ? `, in ${container ? `container "${container}" of ` : ""}${named}` : "";
  return `${subjects[kind]} ${change === "changed" ? change : `was ${change}`}${values}${place}`;
}

export function describeGrowth({ kind, step, container, from, to, bound, runs, runsLeft }: Growth): string {
  const isMemory = kind === "memory";
  const show = isMemory ? formatSize : formatSeconds;
  const owner = step === undefined ? "the run" : `${container ? `container "${container}" of ` : ""}step "${step}"`;
  const limit = isMemory ? `limit of ${formatSize(bound)}` : `deadline of ${formatDuration(bound * SECOND)}`;
  return (
    `The ${kind} of ${owner} has grown from ${show(from)} to ${show(to)} over ${runs} runs. ` +
    `At that pace it reaches its ${limit} ${runsLeft > 1 ? `in about ${runsLeft} runs` : "with the next run"}.`
  );
}
