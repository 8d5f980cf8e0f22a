import type { NodeStatus, StepStatus } from "../../../proto/status.ts";
import { plural } from "../../base/text.ts";
import { formatDuration, formatRoughly, formatSize } from "../../base/units.ts";
import { describeDecision } from "../../model/describe-decision.ts";
import { type Column, GAP, pad, type Row, Table } from "./table.ts";
import { type Part, shorten, type Terminal } from "./terminal.ts";

type Progress = NonNullable<StepStatus["progress"]>;

const PHASE_WIDTH = 9;
const PERCENT_WIDTH = 5;
const NARROWEST_NAME = 8;

export function statusLines(status: NodeStatus, terminal: Terminal, hasHeaders: boolean = true): string[] {
  const { node, steps, finding } = status;
  if (!hasHeaders) return tableLines(steps.toSorted(byUrgency), terminal).slice(1);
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
  // A narrow terminal drops the count and the rate, to leave room for the names.
  const hasUsage = steps.some(({ usage }) => usage) && terminal.width >= 60;
  const isNarrow = terminal.width < (hasUsage ? 100 : 72);
  const figures = [...(isNarrow ? [] : ["DONE", "RATE"]), "LEFT", ...(hasUsage ? ["MEMORY", "CPU"] : [])];
  const columns: Record<string, Column> = {
    phase: { title: "PHASE", width: PHASE_WIDTH },
    progress: { title: "PROGRESS", width: barWidth + PERCENT_WIDTH },
    ...Object.fromEntries(figures.map((title) => [title, { title, isRight: true }])),
  };
  const cells = (step: StepStatus, nameWidth: number): Row<string> => ({
    name: shorten(`${step.namespace}/${step.name}`, nameWidth),
    phase: step.deleting ? "Deleting" : step.phase,
    progress: step.progress ? bar(step.progress, barWidth) : "",
    ...figuresOf(step),
    ...usageOf(step),
  });
  const rows = (nameWidth: number): Row<string>[] => steps.map((step) => cells(step, nameWidth));
  const room = Math.max(NARROWEST_NAME, terminal.width - GAP.length - new Table(columns, rows(Infinity)).width);
  const table = new Table<string>({ name: { title: "POD" }, ...columns }, rows(room));
  return [
    terminal.line(["dim", table.header]),
    ...steps.flatMap((step) => [
      terminal.line(...table.row(cells(step, room))).trimEnd(),
      ...troubleLines(step, terminal),
    ]),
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
  const percent = pad(`${share < 1 ? Math.floor((done * 100) / total) || 0 : 100}%`, {
    width: PERCENT_WIDTH,
    isRight: true,
  });
  return [["green", "█".repeat(filled)], ["dim", "░".repeat(width - filled)], ...percent];
}

function figuresOf({ progress, phase }: StepStatus): Row<string> {
  if (!progress) return { DONE: "", RATE: "", LEFT: "" };
  const { done, total, perSecond, leftMs } = progress;
  const isMoving = phase === "Running" && done < total;
  return {
    DONE: `${compact(done)}/${compact(total)}`,
    RATE: isMoving && perSecond ? rate(perSecond) : "",
    LEFT: isMoving && leftMs !== undefined ? formatRoughly(leftMs) : "",
  };
}

function usageOf({ usage }: StepStatus): Row<string> {
  const cpu = usage?.cores === undefined ? "" : `${Math.round(usage.cores * 1000)}m`;
  return { MEMORY: usage ? formatSize(usage.memoryBytes) : "", CPU: cpu };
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
