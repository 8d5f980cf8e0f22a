import { plural } from "../../base/text.ts";
import { formatSize, memoryQuantity } from "../../base/units.ts";
import { cpuQuantity, type ResourceAdvice, type StepAdvice } from "../../sizing/advice.ts";
import { type Part, type Style, shorten, type Terminal } from "./terminal.ts";

const GAP = "  ";
const BAR_WIDTH = 10;
const NARROWEST_BAR = 3;
const ARROW = " → ";
const NO_ADVICE = "not enough data";

const RESOURCES = {
  memory: { rough: formatSize, exact: memoryQuantity, unit: "GiB-h" },
  cpu: {
    rough: (cores: number) => cpuQuantity(cores < 1 ? cores : Number(cores.toFixed(1))),
    exact: cpuQuantity,
    unit: "core-h",
  },
};
type Resource = keyof typeof RESOURCES;
const BOTH: Resource[] = ["memory", "cpu"];

const TITLES = { used: "USED", request: "REQUEST", newRequest: "", limit: "LIMIT", newLimit: "", freed: "FREES" };
type Cells = Record<keyof typeof TITLES, string>;

/** Two lines for each container. Its name stands to their left where that fits, and otherwise above them. */
export function usageLines(steps: StepAdvice[], terminal: Terminal, withNamespace: boolean): string[] {
  const room = terminal.width - GAP.length - new Figures(steps, 0).width;
  const table = new Figures(steps, Math.min(BAR_WIDTH, Math.max(NARROWEST_BAR, room)));
  const names = namesOf(steps, withNamespace);
  const nameWidth = names.reduce((widest, name) => Math.max(widest, Bun.stringWidth(name)), "STEP".length);
  const runsWidth = steps.reduce((widest, { runs }) => Math.max(widest, String(runs).length), "RUNS".length);
  const isBeside = nameWidth + runsWidth + 2 * GAP.length + table.width <= terminal.width;
  const lead = (name: string, runs: string): Part[] =>
    isBeside
      ? [["bold", name], " ".repeat(nameWidth - Bun.stringWidth(name)), GAP, runs.padStart(runsWidth), GAP]
      : [GAP];
  const line = (...parts: Part[]): string => terminal.line(...parts).trimEnd();

  const rows = steps.flatMap((step, index) => {
    const [name, runs] = [names[index] as string, plural(step.runs, "run")];
    const heading = line(["bold", shorten(name, terminal.width - runs.length - GAP.length)], GAP, ["dim", runs]);
    // In a pipe each line has the name, so that it can be searched for.
    const isNamed = (resource: Resource): boolean => resource === "memory" || terminal.width === Infinity;
    const start = (resource: Resource): Part[] => (isNamed(resource) ? lead(name, String(step.runs)) : lead("", ""));
    return [
      ...(isBeside ? [] : [...(index > 0 ? [""] : []), heading]),
      ...BOTH.map((resource) => line(...start(resource), ...table.row(resource, step[resource]))),
      ...notesOf(step).flatMap((note) => terminal.hang([...start("cpu"), ["yellow", "! "]], note)),
    ];
  });
  const header = `${isBeside ? `${"STEP".padEnd(nameWidth)}${GAP}${"RUNS".padStart(runsWidth)}` : ""}${GAP}${table.header}`;
  return [line(["dim", header]), ...rows, "", ...terminal.hang([], summaryOf(steps))];
}

/** The columns from the resource's name on. */
class Figures {
  readonly header: string;
  readonly width: number;
  private readonly widths: Record<keyof Cells, number>;

  constructor(
    steps: StepAdvice[],
    private readonly barWidth: number,
  ) {
    const rows = [TITLES, ...steps.flatMap((step) => BOTH.map((resource) => cellsOf(resource, step[resource])))];
    const widest = (column: string): number =>
      rows.reduce((n, row) => Math.max(n, row[column as keyof Cells].length), 0);
    this.widths = Object.fromEntries(Object.keys(TITLES).map((column) => [column, widest(column)])) as never;
    const parts = [this.columns("", TITLES, [" ".repeat(barWidth)]), GAP, TITLES.freed.padStart(this.widths.freed)];
    this.header = parts
      .flat()
      .map((part) => (typeof part === "string" ? part : part[1]))
      .join("");
    this.width = this.header.length + Math.max(" core-h".length, NO_ADVICE.length - this.widths.freed);
  }

  row(resource: Resource, advice: ResourceAdvice): Part[] {
    const cells = cellsOf(resource, advice);
    const freed: Part[] = cells.freed
      ? [cells.freed.padStart(this.widths.freed), ["dim", ` ${RESOURCES[resource].unit}`]]
      : [];
    const end: Part[] = advice.suggested ? freed : [["dim", NO_ADVICE]];
    return [...this.columns(resource, cells, bar(advice, this.barWidth), advice), GAP, ...end];
  }

  private columns(resource: string, cells: Cells, bar: Part[], advice?: ResourceAdvice): Part[] {
    const { widths } = this;
    const change = (which: "request" | "limit", column: "newRequest" | "newLimit"): Part[] => {
      const isRaised = (advice?.suggested?.[which] ?? 0) > (advice?.[which] ?? 0);
      const padding = " ".repeat(widths[column] - cells[column].length);
      return [GAP, cells[which].padStart(widths[which]), [isRaised ? "yellow" : "green", cells[column]], padding];
    };
    return [
      `${resource.padEnd("memory".length)} ${cells.used.padStart(widths.used)} `,
      ...bar,
      ...change("request", "newRequest"),
      ...change("limit", "newLimit"),
    ];
  }
}

function cellsOf(resource: Resource, advice: ResourceAdvice): Cells {
  const { used, isLowerBound, atMost, request, limit, suggested, freedHours } = advice;
  const { rough, exact } = RESOURCES[resource];
  const quantity = (amount: number | undefined): string => (amount ? exact(amount) : "none");
  const change = (from?: number, to?: number): string => (suggested && from !== to ? ARROW + quantity(to) : "");
  const seen = used ? `${isLowerBound ? "≥" : ""}${rough(used)}` : "?";
  return {
    used: atMost ? `≤${rough(atMost)}` : seen,
    request: quantity(request),
    newRequest: change(request, suggested?.request),
    limit: quantity(limit),
    newLimit: change(limit, suggested?.limit),
    freed: freedHours ? formatHours(freedHours) : "",
  };
}

/** How much of the request was used. */
function bar(advice: ResourceAdvice, width: number): Part[] {
  const { request, atMost: used = advice.used } = advice;
  if (!used || !request) return [" ".repeat(width)];
  const filled = Math.min(width, Math.max(1, Math.round((used / request) * width)));
  const style: Style = used > request ? "red" : "cyan";
  return [
    [style, "█".repeat(filled)],
    ["dim", "░".repeat(width - filled)],
  ];
}

/** A container is named only where its step has several, and a step only where it differs from its template. */
function namesOf(steps: StepAdvice[], withNamespace: boolean): string[] {
  const stepOf = ({ namespace, template, step }: StepAdvice): string => JSON.stringify([namespace, template, step]);
  const byStep = Map.groupBy(steps, stepOf);
  return steps.map((row) => {
    const hasOthers = (byStep.get(stepOf(row))?.length ?? 0) > 1;
    const parts = [withNamespace && row.namespace, row.template, row.step !== row.template && row.step];
    return parts.filter(Boolean).join("/") + (hasOthers ? ` (${row.container})` : "");
  });
}

function notesOf({ runs, oomKilledRuns, throttledRuns, savedRuns, memory }: StepAdvice): string[] {
  const share = (count: number): string => (runs === 1 ? "its only run" : `${count} of ${runs} runs`);
  const isUnexplained = memory.measuredRuns === 0 && oomKilledRuns + throttledRuns === 0;
  return [
    savedRuns > 0 && `saved by a raise of its memory in ${share(savedRuns)}`,
    oomKilledRuns > 0 && `OOM-killed in ${share(oomKilledRuns)}`,
    throttledRuns > 0 && `throttled by its CPU limit in ${share(throttledRuns)}`,
    memory.atMost && !memory.suggested && "too short to tell its own memory from page cache",
    isUnexplained && "no run both succeeded and was measured to its end",
  ].filter((note) => typeof note === "string");
}

function summaryOf(steps: StepAdvice[]): string {
  if (steps.every(({ memory, cpu }) => !memory.suggested && !cpu.suggested))
    return "There is not enough data for advice.";
  const total = (resource: Resource): number => steps.reduce((sum, step) => sum + (step[resource].freedHours ?? 0), 0);
  const [memory, cpu] = BOTH.map((resource) => formatHours(total(resource)));
  return `Suggestions (→) would free ${memory} GiB-hours and ${cpu} core-hours over these runs.`;
}

function formatHours(hours: number): string {
  const size = Math.abs(hours);
  if (size > 0 && size < 0.0005) return "~0";
  return hours.toLocaleString("en", { maximumFractionDigits: size < 0.1 ? 3 : size < 1 ? 2 : size < 10 ? 1 : 0 });
}
