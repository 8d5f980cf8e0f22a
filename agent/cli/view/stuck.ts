import { plural } from "../../base/text.ts";
import type { BlockedRun, IdleRun, Survey } from "../../runs/answer.ts";
import { byCause } from "../../runs/survey.ts";
import { Table } from "./table.ts";
import type { Part, Terminal } from "./terminal.ts";
import { ageOf, describeCause, describePlace, VERDICT_STYLES } from "./verdict.ts";

type Listed = BlockedRun | IdleRun;

/** On a terminal each cause heads its runs. In a pipe each line has its cause, so that it can be searched and counted. */
export function stuckLines(
  { namespace, unfinished, partial, runs, idle }: Survey,
  terminal: Terminal,
  nowMs: number,
  hasHeaders: boolean = true,
): string[] {
  const all = [...runs, ...idle];
  if (all.length === 0 && hasHeaders)
    return terminal.hang(
      [],
      `No run ${partial ? "that can be read " : ""}is waiting or stuck in ${describePlace(namespace)}; ${unfinished} running.`,
    );
  // What `stepwarden explain` takes.
  const targetOf = (run: Listed): string =>
    `${run.kind.toLowerCase()}/${run.name}${namespace === undefined ? ` -n ${run.namespace}` : ""}`;
  const table = new Table(
    { verdict: { width: 7 }, age: { width: 6, isRight: true, gap: " " }, target: {} },
    all.map((run) => ({ target: targetOf(run) })),
  );
  const start = (run: Listed): Part[] =>
    table.row({
      verdict: [[VERDICT_STYLES[run.verdict], run.verdict === "running" ? "idle" : run.verdict]],
      age: ageOf(run.since, nowMs) ?? "?",
      target: targetOf(run),
    });
  const quoteLine = (run: Listed): string[] =>
    run.verdict === "running" && run.lastLine
      ? [`Its last line, ${ageOf(run.lastLine.time, nowMs)} ago: ${run.lastLine.text}`]
      : [];
  if (terminal.width === Infinity || !hasHeaders) {
    const describe = (run: Listed): string =>
      [describeCause(run.cause), ...(run.partOf ? [`(in ${run.partOf})`] : []), ...quoteLine(run)].join(" ");
    return all.map((run) => terminal.line(...start(run), `  ${describe(run)}`));
  }
  const lineOf = (run: Listed): string => {
    const asides = [run.step && run.step !== run.name && `  step ${run.step}`, run.partOf && `  in ${run.partOf}`];
    const step = asides.filter(Boolean).join("");
    return terminal.line("  ", ...start(run), ["dim", step]).trimEnd();
  };
  const idleLines = idle.flatMap((run) => [
    lineOf(run),
    ...[describeCause(run.cause), ...quoteLine(run)].flatMap((text) => terminal.hang(["    "], text)),
  ]);
  const stuck = runs.filter(({ verdict }) => verdict === "stuck").length;
  const waiting = `${runs.length - stuck} waiting`;
  const counts = idle.length > 0 ? `, ${waiting} and ${idle.length} idle` : ` and ${waiting}`;
  return [
    ...byCause(runs).flatMap((group) => [
      ...terminal.hang([], describeCause((group[0] as BlockedRun).cause), "bold"),
      ...group.map(lineOf),
      "",
    ]),
    ...(idle.length > 0
      ? [...terminal.hang([], "Running but idle, perhaps by design:", "bold"), ...idleLines, ""]
      : []),
    ...terminal.hang([], `${stuck} stuck${counts}, of ${plural(unfinished, "unfinished run")}.`),
  ];
}
