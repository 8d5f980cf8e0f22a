import { plural } from "../../base/text.ts";
import { summarizeGaps } from "../reach.ts";
import { formatAmount, formatLost, formatMinute, formatShare } from "./format.ts";
import type { Figures, Report, Unused } from "./types.ts";

/** A report's sentences, as the terminal and the HTML page both show them. */

export function describePlace({ namespace }: Report): string {
  return namespace === undefined ? "All namespaces" : `Namespace ${namespace}`;
}

export function describePeriod({ period: { from, to } }: Report): string {
  return `${formatMinute(from)} to ${formatMinute(to)} UTC`;
}

/** The totals, a line for each. */
export function summarizeReport({ total }: Report): { label: string; text: string }[] {
  const { runs, succeeded, failed, cancelled, successRate, classes, lost } = total;
  const count = (parts: [string, number][]): string =>
    parts.flatMap(([word, count]) => (count > 0 ? `${formatAmount(count)} ${word}` : [])).join(", ");
  const rate = successRate === undefined ? "" : ` (${formatShare(successRate)} success)`;
  const lines = {
    Runs: `${formatAmount(runs)}: ${count(Object.entries({ succeeded, failed, cancelled }))}${rate}`,
    Failures: failed > 0 && `by class: ${count(Object.entries(classes).sort(([, a], [, b]) => b - a))}`,
    Lost: lost ? describeLost(lost) : "unknown",
    Unused: describeUnused(total),
    Agent: describeSaved(total),
  };
  return Object.entries(lines).flatMap(([label, text]) => (text && runs > 0 ? { label, text } : []));
}

function describeLost({ seconds, failedSeconds, retriedSeconds }: NonNullable<Figures["lost"]>): string {
  if (seconds === 0) return "no time";
  if (retriedSeconds === 0) return `${formatLost(seconds)} in failed runs`;
  const retried = `${formatLost(retriedSeconds)} in retried attempts`;
  return failedSeconds === 0
    ? retried
    : `${formatLost(seconds)}: ${formatLost(failedSeconds)} in failed runs, ${retried}`;
}

function describeUnused({ cpu, memory, pods }: Figures): string {
  if (pods === undefined) return "unknown";
  if (!cpu && !memory) return "unknown: no agent measured a step that succeeded";
  const describe = (figure: Unused | undefined, name: string, unit: string): string => {
    if (!figure) return `${name} unknown`;
    if (figure.requested === 0) return `no ${name} was requested`;
    return `${formatAmount(figure.unused)} ${unit} (${formatShare(figure.unused / figure.requested)} of requests)`;
  };
  return `${describe(cpu, "CPU", "core-hours")}, ${describe(memory, "memory", "GiB-hours")}`;
}

function describeSaved({ saved }: Figures): string {
  if (!saved) return "unknown";
  const { raisedSteps, endedPods, endedInGoodRuns } = saved;
  const deeds = [
    raisedSteps > 0 && `saved ${plural(raisedSteps, "step")} from an OOM kill`,
    endedPods > 0 && `ended ${plural(endedPods, "pod")}, ${endedInGoodRuns || "none"} in a run that then succeeded`,
  ];
  return deeds.filter(Boolean).join("; ") || "was not seen to save a step or end a pod";
}

/** What the figures lack. */
export function listCaveats({ period: { completeSince, gaps }, total }: Report): string[] {
  const { runs, countedOnly, pods = 0, cpu, memory } = total;
  const measured = Math.min(cpu?.pods ?? pods, memory?.pods ?? pods);
  const sentences = [
    completeSince &&
      `History is complete only since ${formatMinute(completeSince)} UTC, so earlier runs may be missing`,
    ...summarizeGaps(gaps).map((sentence) => sentence.charAt(0).toUpperCase() + sentence.slice(1)),
    countedOnly > 0 &&
      `Of ${formatAmount(countedOnly)} of the ${formatAmount(runs)} runs, history has only the verdict and the cause, so the other figures leave them out`,
    measured < pods &&
      `Unused requests rest on ${formatAmount(measured)} of the ${formatAmount(pods)} pods that succeeded`,
  ];
  return sentences.flatMap((sentence) => (sentence ? `${sentence}.` : []));
}
