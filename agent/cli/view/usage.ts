import { sum } from "../../base/sum.ts";
import { plural } from "../../base/text.ts";
import { formatSize } from "../../base/units.ts";
import type { ResourceAdvice, StepAdvice } from "../../sizing/advice.ts";
import { NOTABLE_DISK_BYTES } from "../../sizing/disk.ts";
import { toQuantity } from "../../sizing/quantity.ts";
import { GAP, type Row, Table } from "./table.ts";
import { type Part, type Style, shorten, type Terminal } from "./terminal.ts";

const BAR_WIDTH = 10;
const NARROWEST_BAR = 3;
const ARROW = " → ";
const NO_ADVICE = "not enough data";

const RESOURCES = {
  memory: { rough: formatSize, unit: "GiB-h" },
  cpu: {
    rough: (cores: number) => toQuantity("cpu", cores < 1 ? cores : Number(cores.toFixed(1))),
    unit: "core-h",
  },
  disk: { rough: formatSize, unit: "" },
};
type Resource = keyof typeof RESOURCES;
type Advice = Omit<ResourceAdvice, "measuredRuns">;
const BOTH = ["memory", "cpu"] as const;
const DISK_NOTE =
  "Disk is a pod's emptyDirs and logs. The writable layer is not counted, so ephemeral-storage is never lowered.";

const FIGURES = {
  resource: {},
  used: { title: "USED", isRight: true, gap: " " },
  bar: { gap: " " },
  request: { title: "REQUEST", isRight: true },
  newRequest: { gap: "" },
  limit: { title: "LIMIT", isRight: true },
  newLimit: { gap: "" },
  freed: { title: "FREES", isRight: true },
};
type Cells = Row<keyof typeof FIGURES>;

/** A line for each resource of each container. Its name stands to their left where that fits, and otherwise above them. */
export function usageLines(
  steps: StepAdvice[],
  terminal: Terminal,
  withNamespace: boolean,
  hasHeaders: boolean = true,
): string[] {
  const cells = steps.flatMap((step) => listShown(step).map(([resource, advice]) => cellsOf(resource, advice, 0)));
  const unitWidth = Math.max(" core-h".length, NO_ADVICE.length - new Table({ freed: FIGURES.freed }, cells).width);
  const room = terminal.width - GAP.length - new Table(FIGURES, cells).width - unitWidth;
  const barWidth = Math.min(BAR_WIDTH, Math.max(NARROWEST_BAR, room));
  const table = new Table({ ...FIGURES, bar: { ...FIGURES.bar, width: barWidth } }, cells);
  const figures = (resource: Resource, advice: Advice): Part[] => {
    const row = table.row(cellsOf(resource, advice, barWidth));
    if (!advice.suggested) return [...row, GAP, ["dim", NO_ADVICE]];
    return advice.freedHours ? [...row, ["dim", ` ${RESOURCES[resource].unit}`]] : row;
  };
  const names = namesOf(steps, withNamespace);
  const left = new Table(
    { name: { title: "STEP" }, runs: { title: "RUNS", isRight: true } },
    steps.map(({ runs }, index) => ({ name: names[index], runs: String(runs) })),
  );
  const isBeside = left.width + GAP.length + table.width + unitWidth <= terminal.width;
  const lead = (name: string, runs: string): Part[] => [
    ...(isBeside ? left.row({ name: [["bold", name]], runs }) : []),
    GAP,
  ];
  const line = (...parts: Part[]): string => terminal.line(...parts).trimEnd();

  const rows = steps.flatMap((step, index) => {
    const [name, runs] = [names[index] as string, plural(step.runs, "run")];
    const heading = line(["bold", shorten(name, terminal.width - runs.length - GAP.length)], GAP, ["dim", runs]);
    // In a pipe each line has the name, so that it can be searched for.
    const isNamed = (resource: Resource): boolean => resource === "memory" || terminal.width === Infinity;
    const start = (resource: Resource): Part[] => (isNamed(resource) ? lead(name, String(step.runs)) : lead("", ""));
    return [
      ...(isBeside ? [] : [...(index > 0 ? [""] : []), heading]),
      ...listShown(step).map(([resource, advice]) => line(...start(resource), ...figures(resource, advice))),
      ...step.notes.flatMap((note) => terminal.hang([...start("cpu"), ["yellow", "! "]], note)),
    ];
  });
  const header = `${isBeside ? left.header : ""}${GAP}${table.header}`;
  const footer = [summaryOf(steps), ...(cells.some(({ resource }) => resource === "disk") ? [DISK_NOTE] : [])];
  return hasHeaders ? [line(["dim", header]), ...rows, "", ...footer.flatMap((text) => terminal.hang([], text))] : rows;
}

/** Most steps write next to nothing, and get no line for it. */
function listShown(step: StepAdvice): [Resource, Advice][] {
  const { disk } = step;
  const shown = BOTH.map((resource): [Resource, Advice] => [resource, step[resource]]);
  const isNotable = disk && (disk.request || disk.limit || (disk.used ?? 0) > NOTABLE_DISK_BYTES);
  return isNotable ? [...shown, ["disk", disk]] : shown;
}

function cellsOf(resource: Resource, advice: Advice, barWidth: number): Cells {
  const { busy: used = advice.used, isLowerBound, atMost, request, limit, suggested, freedHours } = advice;
  const { rough } = RESOURCES[resource];
  const quantity = (amount: number | undefined): string =>
    amount ? toQuantity(resource === "cpu" ? "cpu" : "memory", amount) : "none";
  const change = (from: number = 0, to: number = 0): Part[] =>
    suggested && from !== to ? [[to > from ? "yellow" : "green", ARROW + quantity(to)]] : [];
  const seen = used ? `${isLowerBound ? "≥" : ""}${rough(used)}` : "?";
  return {
    resource,
    used: atMost ? `≤${rough(atMost)}` : seen,
    bar: bar(advice, barWidth),
    request: quantity(request),
    newRequest: change(request, suggested?.request),
    limit: quantity(limit),
    newLimit: change(limit, suggested?.limit),
    freed: suggested && freedHours ? formatHours(freedHours) : undefined,
  };
}

/** How much of the request was used. */
function bar(advice: Advice, width: number): Part[] {
  const { request, atMost: used = advice.busy ?? advice.used } = advice;
  if (!used || !request) return [];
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

function summaryOf(steps: StepAdvice[]): string {
  if (steps.every(({ memory, cpu, disk }) => !memory.suggested && !cpu.suggested && !disk))
    return "There is not enough data for advice.";
  const [memory, cpu] = BOTH.map((resource) => formatHours(sum(steps, (step) => step[resource].freedHours ?? 0)));
  return `Suggestions (→) would free ${memory} GiB-hours and ${cpu} core-hours over these runs.`;
}

function formatHours(hours: number): string {
  const size = Math.abs(hours);
  if (size > 0 && size < 0.0005) return "~0";
  return hours.toLocaleString("en", { maximumFractionDigits: size < 0.1 ? 3 : size < 1 ? 2 : size < 10 ? 1 : 0 });
}
