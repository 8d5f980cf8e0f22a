import { clean } from "../../base/text.ts";
import { formatSeconds } from "../../base/units.ts";
import type { RunList, RunRow } from "../../runs/answer.ts";
import { type Row, Table } from "./table.ts";
import type { Terminal } from "./terminal.ts";
import { ageOf, describePlace, VERDICT_STYLES } from "./verdict.ts";

const COLUMNS = {
  run: { title: "RUN" },
  verdict: { title: "VERDICT" },
  started: { title: "STARTED", isRight: true },
  took: { title: "TOOK", isRight: true },
  cause: { title: "CAUSE", width: 0 },
};

/** The header, and one line for each run. A terminal cuts the cause to fit, and a pipe gets all of it. */
export function runsLines({ namespace, runs }: RunList, terminal: Terminal, nowMs: number): string[] {
  const toRow = (run: RunRow): Row<keyof typeof COLUMNS> => ({
    // What `stepwarden explain` takes.
    run: `${run.kind.toLowerCase()}/${run.name}${namespace === undefined ? ` -n ${run.namespace}` : ""}`,
    verdict: [[run.trouble && run.verdict === "succeeded" ? "yellow" : VERDICT_STYLES[run.verdict], run.verdict]],
    started: run.startedAt ? `${ageOf(run.startedAt, nowMs)} ago` : "-",
    took: run.seconds === undefined ? "-" : formatSeconds(run.seconds),
    cause: run.reason && `${run.reason}: ${run.summary}`,
  });
  const rows = runs.map(toRow);
  const table = new Table(COLUMNS, rows);
  const room = Math.max(30, terminal.width - table.width + COLUMNS.cause.title.length);
  const cut = (cause: string): string => clean(cause, room);
  const lines = rows.map((row) =>
    terminal.line(...table.row({ ...row, cause: row.cause && cut(String(row.cause)) })).trimEnd(),
  );
  return runs.length > 0 ? [terminal.line(["bold", table.header]), ...lines] : [];
}

/** Says what the list rests on, so that an empty one is never taken for an all-clear that it is not. */
export function runsFooter(list: RunList, terminal: Terminal, nowMs: number, failedOnly: boolean): string[] {
  const { namespace, labelSelector, runs, more, history } = list;
  const what = failedOnly ? "failed run" : "run";
  const sentences = [
    runs.length === 0 &&
      `No ${what}${labelSelector ? " with these labels" : ""} is known in ${describePlace(namespace)}.`,
    more && `These are the last ${runs.length}; --since gives more.`,
    history
      ? `History has every ${what} of the last ${ageOf(history.since, nowMs)}${history.gaps.length > 0 ? ", but for the time in which the recorder was down" : ""}.`
      : labelSelector
        ? "History keeps no labels, so any runs that were deleted are missing."
        : "No history was found here, so any runs that were deleted are missing.",
  ];
  return [...(runs.length > 0 ? [""] : []), ...terminal.hang([], sentences.filter(Boolean).join(" "), "dim")];
}
