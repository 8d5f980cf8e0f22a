import { plural } from "../../base/text.ts";
import type { BlockedRun, Survey } from "../../runs/answer.ts";
import { byCause } from "../../runs/survey.ts";
import { Table } from "./table.ts";
import type { Part, Terminal } from "./terminal.ts";
import { ageOf, describeCause, VERDICT_STYLES } from "./verdict.ts";

/** On a terminal each cause heads its runs. In a pipe each line has its cause, so that it can be searched and counted. */
export function stuckLines(
  { namespace, unfinished, partial, runs }: Survey,
  terminal: Terminal,
  nowMs: number,
  hasHeaders: boolean = true,
): string[] {
  const place = namespace === undefined ? "any namespace" : `namespace ${namespace}`;
  if (runs.length === 0 && hasHeaders)
    return terminal.hang(
      [],
      `No run ${partial ? "that can be read " : ""}is waiting or stuck in ${place}; ${unfinished} running.`,
    );
  // What `stepwarden explain` takes.
  const targetOf = (run: BlockedRun): string =>
    `${run.kind.toLowerCase()}/${run.name}${namespace === undefined ? ` -n ${run.namespace}` : ""}`;
  const table = new Table(
    { verdict: { width: 7 }, age: { width: 6, isRight: true, gap: " " }, target: {} },
    runs.map((run) => ({ target: targetOf(run) })),
  );
  const start = (run: BlockedRun): Part[] =>
    table.row({
      verdict: [[VERDICT_STYLES[run.verdict], run.verdict]],
      age: ageOf(run.since, nowMs) ?? "?",
      target: targetOf(run),
    });
  if (terminal.width === Infinity || !hasHeaders) {
    return runs.map((run) =>
      terminal.line(...start(run), `  ${describeCause(run.cause)}${run.partOf ? ` (in ${run.partOf})` : ""}`),
    );
  }
  const lineOf = (run: BlockedRun): string => {
    const asides = [run.step && run.step !== run.name && `  step ${run.step}`, run.partOf && `  in ${run.partOf}`];
    const step = asides.filter(Boolean).join("");
    return terminal.line("  ", ...start(run), ["dim", step]).trimEnd();
  };
  const stuck = runs.filter(({ verdict }) => verdict === "stuck").length;
  return [
    ...byCause(runs).flatMap((group) => [
      ...terminal.hang([], describeCause((group[0] as BlockedRun).cause), "bold"),
      ...group.map(lineOf),
      "",
    ]),
    ...terminal.hang(
      [],
      `${stuck} stuck and ${runs.length - stuck} waiting, of ${plural(unfinished, "unfinished run")}.`,
    ),
  ];
}
