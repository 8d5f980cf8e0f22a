import type { Answer } from "../../runs/answer.ts";
import { asideBlocks, comparisonRows, findingBlocks, type Row } from "./explain-rows.ts";
import { describeOutcome, styleVerdict } from "./outcome.ts";
import { pad } from "./table.ts";
import type { Part, Terminal } from "./terminal.ts";

const LABEL_WIDTH = 8;

/** The verdict, and then a block for each cause with the one that matters first. */
export function explainLines(answer: Answer, terminal: Terminal, nowMs: number): string[] {
  const blocks = [...findingBlocks(answer, nowMs), comparisonRows(answer, nowMs), ...asideBlocks(answer, nowMs)].filter(
    (rows) => rows.length > 0,
  );
  const title: Part = ["bold", `${answer.kind} ${answer.namespace}/${answer.name}: `];
  return [
    terminal.line(title, [styleVerdict(answer), answer.verdict], describeOutcome(answer, nowMs)),
    ...blocks.flatMap((rows, index) => [...(index > 0 ? [""] : []), ...layRows(rows, terminal)]),
  ];
}

export function layRows(rows: Row[], terminal: Terminal): string[] {
  return rows.flatMap(([label, style, text], index) => {
    const head = pad([[style, rows[index - 1]?.[0] === label ? "" : label]], { width: LABEL_WIDTH });
    // The bar keeps a log's line from passing for one of ours.
    const bar: Part = ["dim", label === "Log" || label === "Error" ? "| " : ""];
    return terminal.hang([...head, bar], text);
  });
}
