import { sum } from "../../base/sum.ts";
import { plural } from "../../base/text.ts";
import { describePeriod, describePlace, listCaveats, summarizeReport } from "../../runs/report/summary.ts";
import { type Cell, listTables, type ReportColumn, type ReportTable } from "../../runs/report/tables.ts";
import { describeTrend } from "../../runs/report/trend.ts";
import type { Report } from "../../runs/report/types.ts";
import { GAP, pad, type Row, Table } from "./table.ts";
import { printable, type Style, shorten, type Terminal } from "./terminal.ts";

const MOST_ROWS: Record<ReportTable["key"], number> = { rows: 20, causes: 8, flaky: 5, unused: 5 };
/** A name is cut to this before a column is left out, and further only once none can be. */
const ROOMY_NAME = 28;
const NARROWEST_NAME = 8;
const LABEL_WIDTH = 10;

export function reportLines(report: Report, terminal: Terminal): string[] {
  const heading = terminal.hang([], `${describePlace(report)}, ${describePeriod(report)}`, "bold");
  const caveats = listCaveats(report).flatMap((caveat) => terminal.hang([], caveat, "yellow"));
  if (report.total.runs === 0) return [...heading, ...caveats, "No run is known to have ended in this time."];
  const totals = summarizeReport(report).flatMap(({ label, text }) =>
    terminal.hang(pad([["dim", label]], { width: LABEL_WIDTH }), text),
  );
  const tables = listTables(report, MOST_ROWS).flatMap((table) => {
    const title =
      table.omitted > 0 ? `${table.title} (${table.rows.length} of ${table.rows.length + table.omitted})` : table.title;
    const lines = drawTable(table, terminal);
    return ["", ...terminal.hang([], title, "cyan"), ...lines];
  });
  const more =
    report.rows.length > MOST_ROWS.rows ? ` --no-headers lists all ${plural(report.rows.length, report.by)}.` : "";
  return [
    ...heading,
    ...caveats,
    "",
    ...totals,
    ...tables,
    "",
    ...terminal.hang([], `Trend: ${describeTrend(report.period)}${more}`, "dim"),
  ];
}

export function reportRows(report: Report, terminal: Terminal): string[] {
  const [table] = listTables(report);
  return table ? drawTable(table, terminal).slice(1) : [];
}

/** The header and the rows, within the terminal's width. A pipe gets every column whole. */
function drawTable({ columns, rows }: ReportTable, terminal: Terminal): string[] {
  const measured = columns.map((column, index) => ({
    ...{ ...column, index },
    widest: rows.reduce((most, row) => Math.max(most, Bun.stringWidth(printable(row[index]?.text ?? ""))), 0),
  }));
  const shown = fitColumns(measured, terminal.width);
  const titled = shown.map(({ key, title, isNumber, width }) => [
    key,
    { title: title.toUpperCase(), isRight: isNumber, width },
  ]);
  const table = new Table<string>(Object.fromEntries(titled), []);
  const toRow = (row: Cell[]): Row<string> =>
    Object.fromEntries(
      shown.map(({ key, index, width }) => {
        const { text = "", value } = row[index] ?? {};
        return [key, [[styleCell(key, value), shorten(printable(text), width)]]];
      }),
    );
  return [
    terminal.line(["bold", table.header.trimEnd()]),
    ...rows.map((row) => terminal.line(...table.row(toRow(row))).trimEnd()),
  ];
}

function fitColumns<C extends ReportColumn & { widest: number }>(
  columns: C[],
  room: number,
): (C & { width: number })[] {
  const findWidth = ({ title, widest, isName }: C, longest: number): number =>
    Math.max(title.length, isName ? Math.min(widest, longest) : widest);
  const shown = [...columns];
  const fits = (longest: number): boolean =>
    sum(shown, (column) => findWidth(column, longest) + GAP.length) - GAP.length <= room;
  const spare = columns.filter((column) => column.spare).sort((a, b) => (b.spare ?? 0) - (a.spare ?? 0));
  for (const column of spare) if (!fits(ROOMY_NAME)) shown.splice(shown.indexOf(column), 1);
  let longest = Math.max(...columns.map(({ widest }) => widest));
  while (longest > NARROWEST_NAME && !fits(longest)) longest -= 1;
  return shown.map((column) => ({ ...column, width: findWidth(column, longest) }));
}

function styleCell(key: string, value: number | undefined): Style | undefined {
  if (value === 0 && key !== "success") return "dim";
  return key === "failed" ? "red" : undefined;
}
