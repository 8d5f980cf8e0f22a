import { plural } from "../../base/text.ts";
import { formatSeconds } from "../../base/units.ts";
import { PHASE_WORDS, PHASES, type Phase, toKnownPhase } from "../../model/phase.ts";
import type { Answer } from "../../runs/answer.ts";
import { toChart } from "../../runs/timing/chart.ts";
import { addSeconds, findHighest } from "../../runs/timing/spans.ts";
import type { Chart, ChartRow, FanOut, PhaseSeconds, Saving } from "../../runs/timing/types.ts";
import { layRows } from "./explain.ts";
import type { Row } from "./explain-rows.ts";
import { GAP, pad, Table } from "./table.ts";
import { type Part, type Style, shorten, type Terminal } from "./terminal.ts";
import { VERDICT_STYLES } from "./verdict.ts";

/** Each phase has a mark of its own, so that a bar can be read without colour. */
const MARKS: Record<Phase, [Style, string]> = {
  suspended: ["dim", "z"],
  backoff: ["red", "b"],
  queue: ["yellow", "q"],
  controller: ["dim", "·"],
  scheduling: ["yellow", "s"],
  sandbox: ["blue", "v"],
  pull: ["magenta", "p"],
  startup: ["blue", "+"],
  init: ["cyan", "i"],
  work: ["green", "█"],
  upload: ["cyan", "u"],
  unknown: ["dim", "?"],
};
/** Where a fan-out's other steps were under way. */
const OTHERS: [Style, string] = ["dim", "─"];
const CRITICAL = "*";
/** For a pipe, and for a very wide terminal. */
const [PIPE_WIDTH, WIDEST] = [100, 160];
/** It leaves a few letters beside the longest remark. */
const NARROWEST_NAME = 16;
const TOOK_WIDTH = 6;
const LEAST_NOTE_WIDTH = 20;

/** A bar for each step, the totals along the critical path, and the change that would save most. */
export function timeLines(answer: Answer, terminal: Terminal): string[] {
  const chart = toChart(answer);
  if (!chart?.rows.length) {
    const why = answer.timing ? "No time has passed in it." : "No run is left whose time could be drawn.";
    return ["", terminal.line(["dim", why])];
  }
  const { phases = {}, saving } = answer.timing ?? {};
  const blocks = [
    chartLines(chart, terminal),
    totalLines(phases, chart, terminal),
    legendLines(phases, chart, terminal),
    saving ? layRows(savingRows(saving), terminal) : [],
  ];
  return blocks.flatMap((lines) => (lines.length > 0 ? ["", ...lines.map((line) => line.trimEnd())] : []));
}

function chartLines({ rows, seconds, omittedSteps }: Chart, terminal: Terminal): string[] {
  const width = terminal.width === Infinity ? PIPE_WIDTH : Math.min(terminal.width, WIDEST);
  const widest = Math.max(4, ...rows.map((row) => Bun.stringWidth(row.name + describeRow(row))));
  const nameWidth = Math.min(Math.max(NARROWEST_NAME, Math.floor(width / 3)), widest);
  const cells = width - 2 - nameWidth - 2 * GAP.length - TOOK_WIDTH;
  const lay = (mark: Part, name: Part[], bar: Part[], took: Part): string =>
    terminal.line(
      ...[mark, " ", ...pad(name, { width: nameWidth })],
      ...pad(bar, { width: cells, gap: GAP }),
      ...pad([took], { width: TOOK_WIDTH, isRight: true, gap: GAP }),
    );
  const lines = rows.flatMap((row) => {
    const { isCritical, verdict = "succeeded", fanOut } = row;
    const remark = describeRow(row);
    const name: Part[] = [
      [isCritical ? "bold" : undefined, shortenToCells(row.name, Math.max(4, nameWidth - remark.length))],
      [verdict === "succeeded" ? "dim" : VERDICT_STYLES[verdict], remark],
    ];
    return [
      lay(["bold", isCritical ? CRITICAL : " "], name, drawBar(row, seconds, cells), formatSeconds(row.seconds)),
      ...(fanOut ? terminal.hang(["    "], describeFanOut(fanOut), fanOut.straggler ? "yellow" : "dim") : []),
    ];
  });
  return [
    lay(" ", [["dim", "STEP"]], [["dim", drawAxis(seconds, cells)]], ["dim", "TOOK"]),
    ...lines,
    ...(omittedSteps ? [terminal.line(["dim", `  and ${plural(omittedSteps, "more step")}`])] : []),
  ];
}

/** Some scripts take two cells for a character. */
function shortenToCells(text: string, cells: number): string {
  let length = cells;
  while (length > 2 && Bun.stringWidth(shorten(text, length)) > cells) length--;
  return shorten(text, length);
}

/** Ticks at round times, with room for their labels. */
function drawAxis(seconds: number, cells: number): string {
  const steps = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10_800, 21_600, 43_200];
  const least = (10 * seconds) / cells;
  const step = steps.find((each) => each >= least) ?? Math.ceil(least / 86_400) * 86_400;
  let axis = "";
  for (let at = 0; at < seconds; at += step) {
    const longer = `${axis.padEnd(Math.round((at * cells) / seconds))}|${formatSeconds(at)}`;
    if (longer.length <= cells) axis = longer;
  }
  return axis;
}

/** A cell shows the phase that fills most of it. A step that is shorter than a cell still gets one. */
function drawBar({ start, seconds, spans }: ChartRow, total: number, cells: number): Part[] {
  const scale = cells / Math.max(1, total);
  const first = Math.min(cells - 1, Math.round(start * scale));
  const last = Math.max(first + 1, Math.round((start + seconds) * scale));
  const parts: [Style, string][] = [];
  for (let cell = first; cell < last; cell++) {
    const [from, to] = [
      cell === first ? start : cell / scale,
      cell === last - 1 ? start + seconds : (cell + 1) / scale,
    ];
    const shares = new Map<Phase, number>();
    for (const span of spans) {
      const share = Math.min(to, span.start + span.seconds) - Math.max(from, span.start);
      if (share > 0) shares.set(span.phase, (shares.get(span.phase) ?? 0) + share);
    }
    const [phase] = findHighest(shares, ([, share]) => share) ?? [];
    const [style, mark] = phase ? MARKS[toKnownPhase(phase)] : OTHERS;
    const before = parts.at(-1);
    if (before?.[0] === style) before[1] += mark;
    else parts.push([style, mark]);
  }
  return [" ".repeat(first), ...parts];
}

/** What follows a row's name. */
function describeRow({ verdict, attempts, fanOut }: ChartRow): string {
  if (fanOut) return ` ×${fanOut.steps}`;
  const remark = verdict && verdict !== "succeeded" ? verdict : attempts && `${attempts} tries`;
  return remark ? ` (${remark})` : "";
}

export function describeFanOut({ steps, unfinished, failed, fastest, median, slowest, straggler }: FanOut): string {
  const spread =
    fastest === slowest
      ? `${formatSeconds(median)} each`
      : `${formatSeconds(fastest)} to ${formatSeconds(slowest)} each, median ${formatSeconds(median)}`;
  const lost =
    straggler?.phase === "unknown"
      ? ""
      : `, the extra in ${straggler && PHASE_WORDS[toKnownPhase(straggler.phase)].label}`;
  return [
    failed > 0 && `${failed} failed`,
    unfinished > 0 && `${unfinished} unfinished`,
    unfinished === 0 ? spread : unfinished === steps ? `${spread} so far` : `those that ended took ${spread}`,
    straggler &&
      `straggler ${straggler.name}: ${formatSeconds(straggler.seconds)}${straggler.node ? ` on ${straggler.node}` : ""}${lost}`,
  ]
    .filter(Boolean)
    .join("; ");
}

/** It is the legend too. Beside each phase stands the step that has the longest stretch of it. */
function totalLines(phases: PhaseSeconds, { rows, seconds }: Chart, terminal: Terminal): string[] {
  const onPath = rows.flatMap(({ name, isCritical, spans }) =>
    isCritical ? spans.map((span) => ({ name, ...span })) : [],
  );
  const totals = PHASES.flatMap((phase) => (phases[phase] ? { phase, total: phases[phase] } : [])).sort(
    (a, b) => b.total - a.total,
  );
  const hasSeveral = rows.filter(({ verdict }) => verdict).length > 1;
  const cells = totals.map(({ phase, total }) => {
    const most = findHighest(
      onPath.filter((span) => span.phase === phase),
      (span) => span.seconds,
    );
    const share = Math.round((100 * total) / seconds);
    const isWorthNaming = most && share >= 5 && (most.detail || (hasSeveral && most.seconds * 2 > total));
    const part = most && most.seconds < total ? `${formatSeconds(most.seconds)} ` : "";
    return {
      phase: [MARKS[phase], ` ${PHASE_WORDS[phase].label}`] satisfies Part[],
      ...{ total: formatSeconds(total), share: share > 0 ? `${share}%` : "<1%" },
      most: isWorthNaming ? `${part}in ${most.name}${most.detail ? `: ${most.detail}` : ""}` : "",
    };
  });
  if (cells.length === 0) return [];
  const table = new Table({ phase: { gap: "  " }, total: { isRight: true }, share: { isRight: true } }, cells);
  const hasRoom = terminal.width >= table.width + LEAST_NOTE_WIDTH;
  return [
    terminal.line(["bold", `${CRITICAL} Critical path, ${formatSeconds(seconds)}`]),
    ...cells.flatMap((row) => terminal.hang([...table.row(row), GAP], hasRoom ? row.most : "", "dim")),
  ];
}

function legendLines(phases: PhaseSeconds, { rows }: Chart, terminal: Terminal): string[] {
  const drawn = new Set(rows.flatMap(({ spans }) => spans.map(({ phase }) => phase)));
  const others = PHASES.filter((phase) => drawn.has(phase) && !phases[phase]);
  const entries = others.map((phase) => `${MARKS[phase][1]} ${PHASE_WORDS[phase].label}`);
  const hasGap = ({ seconds, spans }: ChartRow): boolean => seconds > addSeconds(spans);
  if (rows.some(hasGap)) entries.push(`${OTHERS[1]} other steps or attempts`);
  return entries.length > 0 ? terminal.hang([["dim", "  Also drawn: "]], entries.join(", "), "dim") : [];
}

export function savingRows({ summary, fix }: Saving): Row[] {
  return [
    ["Save", "yellow", summary],
    ["Fix", "green", fix],
  ];
}
