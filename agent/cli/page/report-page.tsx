/** @jsxImportSource hono/jsx */
import type { JSX } from "hono/jsx/jsx-runtime";
import { plural } from "../../base/text.ts";
import { describePeriod, describePlace, listCaveats, summarizeReport } from "../../runs/report/summary.ts";
import { listTables, type ReportTable } from "../../runs/report/tables.ts";
import type { Report } from "../../runs/report/types.ts";
import type { Row } from "../view/explain-rows.ts";
import { renderDocument, Section } from "./document.tsx";
import { Facts } from "./facts.tsx";
import script from "./sort.browser.js" with { type: "text" };
import { DailyRuns, SMALL_TREND_HELP, SmallTrend } from "./trend.tsx";

/** A browser takes seconds to lay out a longer table. */
const MOST_ROWS = 1000;

export function renderReportPage(report: Report, nowMs: number): string {
  const tables = listTables(report, { rows: MOST_ROWS, causes: MOST_ROWS, flaky: MOST_ROWS, unused: MOST_ROWS });
  const body = (
    <>
      <header>
        <p class="dim">{describePeriod(report)}</p>
        <h1>{describePlace(report)}</h1>
        {report.total.runs === 0 && <p>No run is known to have ended in this time.</p>}
        <Facts rows={summarizeReport(report).map(({ label, text }): Row => [label, "dim", text])} />
        <Facts rows={[...listCaveats(report), ...report.warnings].map((text): Row => ["Warning", "yellow", text])} />
      </header>
      {report.total.runs > 0 && <DailyRuns report={report} />}
      {tables.map((table) => (
        <SortedTable table={table} report={report} />
      ))}
    </>
  );
  return renderDocument({ title: `${describePlace(report)}, ${describePeriod(report)}`, body, script, nowMs });
}

function SortedTable({ table, report }: { table: ReportTable; report: Report }): JSX.Element {
  const { title, columns, rows, omitted } = table;
  const notes = columns.flatMap(({ key, title, help }) =>
    help ? { title, help: key === "trend" ? SMALL_TREND_HELP : help } : [],
  );
  return (
    <Section title={title}>
      <div class="scrolls">
        <table>
          <thead>
            <tr>
              {columns.map(({ key, title, isNumber }) => (
                <th scope="col" class={isNumber ? "number" : undefined}>
                  {key === "trend" ? title : <button type="button">{title}</button>}
                </th>
              ))}
            </tr>
          </thead>
          <tbody>
            {rows.map((cells, place) => (
              <tr>
                {cells.map(({ text, value }, index) => {
                  const { key, isNumber, isName } = columns[index] ?? {};
                  const figures = key === "trend" ? report.rows[place] : undefined;
                  return (
                    <td class={isNumber ? "number" : isName ? "name" : undefined} data-value={value}>
                      {figures ? <SmallTrend figures={figures} period={report.period} /> : text}
                    </td>
                  );
                })}
              </tr>
            ))}
          </tbody>
        </table>
      </div>
      {omitted > 0 && <p>It leaves out {plural(omitted, "row")}, which --json has.</p>}
      {notes.length > 0 && (
        <details class="dim">
          <summary>What the columns mean</summary>
          <Facts rows={notes.map(({ title, help }): Row => [title, "dim", help])} />
        </details>
      )}
    </Section>
  );
}
