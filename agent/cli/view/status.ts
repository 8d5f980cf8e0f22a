import type { NodeStatus, StepStatus } from "../../../proto/status.ts";
import { plural } from "../../base/text.ts";
import { formatDuration, formatRoughly, formatSize } from "../../base/units.ts";
import { describeDecision } from "../../model/describe-decision.ts";
import { type Part, shorten, type Terminal } from "./terminal.ts";

type Progress = NonNullable<StepStatus["progress"]>;

const PHASE_WIDTH = 9;
const PERCENT_WIDTH = 5;
const NARROWEST_NAME = 8;

export function statusLines(status: NodeStatus, terminal: Terminal): string[] {
  const { node, steps, finding } = status;
  const troubled = steps.filter((step) => step.findings.length > 0).length;
  const counts = `${plural(steps.length, "step")}, ${troubled || "none"} with findings${status.dryRun ? " (dry run)" : ""}`;
  const stale = status.watching ? [] : ["the agent cannot watch the API server, so this may be out of date"];
  return [
    ...terminal.hang([], `Node ${node}: ${counts}`, "bold"),
    ...[...stale, ...status.degraded].flatMap((problem) => terminal.hang([["yellow", "! "]], problem)),
    ...(finding ? terminal.hang([["red", "! "]], finding.message) : []),
    ...(steps.length > 0 ? ["", ...tableLines(steps.toSorted(byUrgency), terminal)] : []),
  ];
}

function tableLines(steps: StepStatus[], terminal: Terminal): string[] {
  const barWidth = terminal.width >= 100 ? 20 : terminal.width >= 56 ? 10 : 5;
  const rows = steps.map((step) => ({
    step,
    name: `${step.namespace}/${step.name}`,
    figures: [...figuresOf(step), ...usageOf(step)],
  }));
  const widest = (texts: string[]): number => Math.max(...texts.map((text) => text.length));
  const titles = ["DONE", "RATE", "LEFT", "MEMORY", "CPU"];
  const widths = titles.map((title, column) => widest([title, ...rows.map((row) => row.figures[column] ?? "")]));
  // A narrow terminal drops the count and the rate, to leave room for the names.
  const hasUsage = steps.some(({ usage }) => usage) && terminal.width >= 60;
  const isNarrow = terminal.width < (hasUsage ? 100 : 72);
  const columns = [...(isNarrow ? [2] : [0, 1, 2]), ...(hasUsage ? [3, 4] : [])];
  const cells = (figures: string[]): string => columns.map((c) => `  ${figures[c]?.padStart(widths[c] ?? 0)}`).join("");
  const room = terminal.width - PHASE_WIDTH - barWidth - PERCENT_WIDTH - cells(titles).length - 4;
  const nameWidth = Math.min(widest(["POD", ...rows.map((row) => row.name)]), Math.max(NARROWEST_NAME, room));
  const lead = (name: string, phase: string): string =>
    `${shorten(name, nameWidth).padEnd(nameWidth)}  ${phase.padEnd(PHASE_WIDTH)}  `;
  const header = `${lead("POD", "PHASE")}${"PROGRESS".padEnd(barWidth + PERCENT_WIDTH)}${cells(titles)}`;
  return [
    terminal.line(["dim", header]),
    ...rows.flatMap(({ step, name, figures }) => {
      const progress = [
        ...(step.progress ? bar(step.progress, barWidth) : [" ".repeat(barWidth + PERCENT_WIDTH)]),
        cells(figures),
      ];
      const row = terminal.line(lead(name, step.deleting ? "Deleting" : step.phase), ...progress);
      return [row.trimEnd(), ...troubleLines(step, terminal)];
    }),
  ];
}

function troubleLines({ findings, decision, waitMs, ended }: StepStatus, terminal: Terminal): string[] {
  const lines = findings.flatMap((finding) => terminal.hang([["red", "  ! "]], finding.message));
  if (ended) return [...lines, ...terminal.hang(["  > "], `the agent has ${ended}ed the pod`, "yellow")];
  if (!decision) return lines;
  const left = waitMs === undefined ? "" : ` (${formatDuration(Math.ceil(waitMs / 1000) * 1000)} left)`;
  return [...lines, ...terminal.hang(["  > "], describeDecision(decision) + left, "yellow")];
}

function bar({ done, total }: Progress, width: number): Part[] {
  const share = total > 0 ? Math.min(1, Math.max(0, done / total)) : 0;
  const filled = Math.floor(share * width);
  // Dividing first would show 29/100 as 28%.
  const percent = `${share < 1 ? Math.floor((done * 100) / total) || 0 : 100}%`.padStart(PERCENT_WIDTH);
  return [["green", "█".repeat(filled)], ["dim", "░".repeat(width - filled)], percent];
}

function figuresOf({ progress, phase }: StepStatus): string[] {
  if (!progress) return ["", "", ""];
  const { done, total, perSecond, leftMs } = progress;
  const isMoving = phase === "Running" && done < total;
  return [
    `${compact(done)}/${compact(total)}`,
    isMoving && perSecond ? rate(perSecond) : "",
    isMoving && leftMs !== undefined ? formatRoughly(leftMs) : "",
  ];
}

function usageOf({ usage }: StepStatus): string[] {
  const cpu = usage?.cores === undefined ? "" : `${Math.round(usage.cores * 1000)}m`;
  return [usage ? formatSize(usage.memoryBytes) : "", cpu];
}

function compact(count: number): string {
  return count < 100_000 ? String(count) : count.toLocaleString("en", { notation: "compact" });
}

function rate(perSecond: number): string {
  const [amount, unit] =
    perSecond >= 0.1 ? [perSecond, "s"] : perSecond >= 1 / 600 ? [perSecond * 60, "m"] : [perSecond * 3600, "h"];
  return `${amount < 10 ? amount.toFixed(1) : compact(Math.round(amount))}/${unit}`;
}

function byUrgency(a: StepStatus, b: StepStatus): number {
  const rank = ({ findings, phase }: StepStatus): number =>
    (phase === "Succeeded" || phase === "Failed" ? 2 : 0) + (findings.length > 0 ? 0 : 1);
  return rank(a) - rank(b) || `${a.namespace}/${a.name}`.localeCompare(`${b.namespace}/${b.name}`);
}
