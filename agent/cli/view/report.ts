import { plural } from "../../base/text.ts";
import { describePeriod, describePlace, listCaveats, summarizeReport } from "../../runs/report/summary.ts";
import { listTables, type ReportColumn, type ReportTable } from "../../runs/report/tables.ts";
import { describeTrend } from "../../runs/report/trend.ts";
import type { Report } from "../../runs/report/types.ts";
import { type Row, Table } from "./table.ts";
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
    terminal.hang([["dim", label.padEnd(LABEL_WIDTH)]], text),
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
  const layOut = (shown: ReportColumn[], longest: number): { table: Table<string>; cells: Row<string>[] } => {
    const cells = rows.map((row): Row<string> => {
      const entries = columns.map(({ key, isName }, index) => {
        const { text = "", value } = row[index] ?? {};
        return [key, [[styleCell(key, value), isName ? shorten(printable(text), longest) : text]]];
      });
      return Object.fromEntries(entries);
    });
    const titled = shown.map(({ key, title, isNumber }) => [key, { title: title.toUpperCase(), isRight: isNumber }]);
    return { table: new Table(Object.fromEntries(titled), cells), cells };
  };
  const fits = (shown: ReportColumn[], longest: number): boolean =>
    layOut(shown, longest).table.width <= terminal.width;
  const shown = [...columns];
  const spare = columns.filter((column) => column.spare).sort((a, b) => (b.spare ?? 0) - (a.spare ?? 0));
  for (const column of spare) if (!fits(shown, ROOMY_NAME)) shown.splice(shown.indexOf(column), 1);
  let [longest, tooLong] = [NARROWEST_NAME, terminal.width];
  if (tooLong === Infinity) longest = Infinity;
  while (tooLong - longest > 1) {
    const middle = Math.floor((longest + tooLong) / 2);
    if (fits(shown, middle)) longest = middle;
    else tooLong = middle;
  }
  const { table, cells } = layOut(shown, longest);
  return [
    terminal.line(["bold", table.header.trimEnd()]),
    ...cells.map((row) => terminal.line(...table.row(row)).trimEnd()),
  ];
}

function styleCell(key: string, value: number | undefined): Style | undefined {
  if (value === 0 && key !== "success") return "dim";
  return key === "failed" ? "red" : undefined;
}
