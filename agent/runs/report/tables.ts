import { formatSeconds } from "../../base/units.ts";
import { formatAmount, formatLost, formatShare, NONE, UNKNOWN } from "./format.ts";
import { describeTrend, drawTrend, findTrend } from "./trend.ts";
import type { CauseCount, Figures, FlakyStep, Report, ReportRow, Unused } from "./types.ts";

/** A report's tables, as the terminal and the HTML page both show them. */

export interface ReportTable {
  key: "rows" | "causes" | "flaky" | "unused";
  title: string;
  columns: ReportColumn[];
  /** The worst first. Each has a cell for every column. */
  rows: Cell[][];
  /** How many more there are. */
  omitted: number;
}

export interface ReportColumn {
  key: string;
  title: string;
  /** What it means, where its title does not say. */
  help?: string;
  isNumber?: true;
  /** It holds users' names, which can be long. */
  isName?: true;
  /** Where room is short, the column with the highest goes first. One that has none stays. */
  spare?: number;
}

export interface Cell {
  text: string;
  /** To sort by. Absent for words, and for what is unknown. */
  value?: number;
}

type Column<Row> = ReportColumn & { cell(row: Row): Cell };

/** Those that have a row. `most` bounds their rows. */
export function listTables(report: Report, most: Partial<Record<ReportTable["key"], number>> = {}): ReportTable[] {
  const { by, rows, total, flakySteps } = report;
  const toTable = <Row>(key: ReportTable["key"], title: string, columns: Column<Row>[], rows: Row[]): ReportTable => ({
    ...{ key, title, columns: columns.map(({ cell: _, ...column }) => column) },
    rows: rows.slice(0, most[key]).map((row) => columns.map(({ cell }) => cell(row))),
    omitted: Math.max(0, rows.length - (most[key] ?? Infinity)),
  });
  const name = nameColumn(report, by);
  return [
    toTable<ReportRow>("rows", `By ${by}, worst first`, [name, ...rowColumns(report)], rows),
    toTable("causes", "Why runs failed", causeColumns(report), total.causes),
    toTable("flaky", "Flaky steps", [nameColumn(report, "template"), ...FLAKY_COLUMNS], flakySteps),
    toTable<ReportRow>("unused", "Requests that went unused", [name, ...UNUSED_COLUMNS], rankByUnused(report)),
  ].filter((table) => table.rows.length > 0);
}

type Named = Pick<ReportRow, "namespace" | "template">;

function nameRow(report: Report, { namespace, template }: Named): string {
  if (template === undefined) return namespace;
  return report.namespace === undefined ? `${namespace}/${template}` : template;
}

function nameColumn(report: Report, by: Report["by"]): Column<Named> {
  return {
    key: "name",
    title: by === "template" ? "Template" : "Namespace",
    isName: true,
    cell: (row) => ({ text: nameRow(report, row) }),
  };
}

function numbers<Row>(
  column: ReportColumn,
  read: (row: Row) => number | undefined,
  format: (value: number, row: Row) => string = formatAmount,
  absent: (row: Row) => string = () => NONE,
): Column<Row> {
  const cell = (row: Row): Cell => {
    const value = read(row);
    return { text: value === undefined ? absent(row) : format(value, row), value };
  };
  return { ...column, isNumber: true, cell };
}

function rowColumns({ period }: Report): Column<Figures>[] {
  const absentTime = ({ succeeded }: Figures): string => (succeeded > 0 ? UNKNOWN : NONE);
  return [
    numbers({ key: "runs", title: "Runs" }, ({ runs }) => runs),
    numbers({ key: "failed", title: "Failed", spare: 4 }, ({ failed }) => failed),
    numbers({ key: "cancelled", title: "Cancelled", spare: 6 }, ({ cancelled }) => cancelled),
    numbers(
      { key: "success", title: "Success", help: "The share that succeeded, of the runs that were not cancelled." },
      ({ successRate }) => successRate,
      formatShare,
    ),
    {
      key: "trend",
      title: "Trend",
      help: describeTrend(period),
      spare: 1,
      cell: (row) => ({ text: drawTrend(findTrend(row, period)) }),
    },
    numbers(
      { key: "lost", title: "Lost", help: "The time of the runs that failed, and of retried attempts in the others." },
      ({ lost }) => lost?.seconds,
      (seconds, { countedOnly }) => `${countedOnly > 0 ? "≥" : ""}${formatLost(seconds)}`,
      () => UNKNOWN,
    ),
    numbers(
      { key: "usual", title: "Usual", help: "The median duration of the runs that succeeded.", spare: 2 },
      ({ usualSeconds }) => usualSeconds,
      formatSeconds,
      absentTime,
    ),
    numbers(
      { key: "slowest", title: "Slowest", help: "The longest run that succeeded.", spare: 3 },
      ({ slowestSeconds }) => slowestSeconds,
      formatSeconds,
      absentTime,
    ),
    { key: "cause", title: "Main cause", spare: 5, cell: ({ causes }) => ({ text: causes[0]?.reason ?? "" }) },
  ];
}

function causeColumns(report: Report): Column<CauseCount>[] {
  const toKey = (cause: CauseCount): string => `${cause.class} ${cause.reason}`;
  const worst = new Map<string, { row: ReportRow; runs: number }>();
  for (const row of report.rows)
    for (const cause of row.causes)
      if (cause.runs > (worst.get(toKey(cause))?.runs ?? 0)) worst.set(toKey(cause), { row, runs: cause.runs });
  const describeWorst = (cause: CauseCount): Cell => {
    const found = worst.get(toKey(cause));
    return { text: found ? `${nameRow(report, found.row)} (${formatAmount(found.runs)})` : "" };
  };
  return [
    { key: "cause", title: "Cause", cell: ({ reason }) => ({ text: reason }) },
    { key: "class", title: "Class", spare: 1, cell: (cause) => ({ text: cause.class }) },
    numbers({ key: "runs", title: "Runs" }, ({ runs }) => runs),
    { key: "name", title: "Most in", isName: true, spare: 2, cell: describeWorst },
  ];
}

const FLAKY_COLUMNS: Column<FlakyStep>[] = [
  { key: "step", title: "Step", isName: true, cell: ({ step }) => ({ text: step }) },
  numbers({ key: "runs", title: "Runs", spare: 1 }, ({ runs }) => runs),
  numbers(
    { key: "cured", title: "Retry cured", help: "Runs in which it failed, and then passed on a retry." },
    ({ cured }) => cured,
  ),
  numbers({ key: "failed", title: "Failed", help: "Runs that failed because it did." }, ({ failed }) => failed),
  numbers(
    {
      key: "passedNext",
      title: "Next passed",
      help: "How many of those were followed by a run that succeeded.",
      spare: 2,
    },
    ({ passedNext }) => passedNext,
  ),
];

function unusedColumns(key: "cpu" | "memory", title: string, name: string, help: string): Column<Figures>[] {
  const share = (figure?: Unused): number | undefined =>
    figure?.requested ? figure.unused / figure.requested : undefined;
  const absent = (row: Figures): string => (row[key] ? NONE : UNKNOWN);
  return [
    numbers({ key, title, help }, (row) => row[key]?.unused, formatAmount, absent),
    numbers(
      { key: `${key}Share`, title: `Of ${name}`, help: `The share of the ${name} that was requested.`, spare: 1 },
      (row) => share(row[key]),
      formatShare,
      absent,
    ),
  ];
}

const UNUSED_COLUMNS = [
  ...unusedColumns(
    "cpu",
    "Core-hours",
    "CPU",
    "Each container's request over the time that it ran, less its CPU time.",
  ),
  ...unusedColumns(
    "memory",
    "GiB-hours",
    "memory",
    "Each container's request less its peak, over the time that it ran.",
  ),
];

/** By their shares of all the unused CPU and memory, since no price joins the two. */
function rankByUnused({ rows, total }: Report): ReportRow[] {
  const weigh = ({ cpu, memory }: Figures): number =>
    (cpu?.unused ?? 0) / (total.cpu?.unused || 1) + (memory?.unused ?? 0) / (total.memory?.unused || 1);
  return rows.filter((row) => weigh(row) > 0).sort((a, b) => weigh(b) - weigh(a));
}
