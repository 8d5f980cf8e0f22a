import { SECOND } from "../../base/clock.ts";
import { sum } from "../../base/sum.ts";
import { msOf } from "../../base/time.ts";
import { PHASES, type Phase } from "../../model/phase.ts";
import type { Verdict } from "../../model/run.ts";
import { hasEnded } from "../../model/run.ts";
import type { Answer } from "../answer.ts";
import type { Leg, Placed } from "./schedule.ts";
import { addByPhase, addSeconds, clipSpans, findHighest } from "./spans.ts";
import type { Chart, ChartRow, FanOut, Span } from "./types.ts";

/** These keep a chart readable, and its record small. */
const MOST_ROWS = 60;
const MOST_SPANS = 40;
const WORST_FIRST: Verdict[] = ["stuck", "failed", "running", "waiting", "succeeded"];
/** The time until a step's turn says nothing of that step. */
const WAITS: Phase[] = ["queue", "suspended", "controller"];
const STRAGGLER = { timesMedian: 1.5, secondsOverMedian: 5, timesUpperQuartile: 1.25, leastSteps: 3 };
/** The name of the row for the time that belongs to no step. */
const RUN_ROW = "(the run)";

/** The rows that the terminal and the page draw. A record from before runs were timed gives each step one unknown span. */
export function toChart({ timing, since, steps, history }: Answer): Chart | undefined {
  if (!timing || timing.chart) return timing?.chart;
  const beganMs = (msOf(since) ?? 0) - timing.seconds * SECOND;
  const rows = [...history, ...steps].flatMap(({ name, verdict, started, since }): ChartRow[] => {
    const [start = 0, end = 0] = [started, since].map((time) => Math.round(((msOf(time) ?? NaN) - beganMs) / SECOND));
    const spans = clipSpans([{ phase: "unknown", start, seconds: end - start }], 0, timing.seconds);
    return spans.map((span) => ({ name, verdict, isCritical: false, start: span.start, seconds: span.seconds, spans }));
  });
  return limitRows(rows, timing.seconds);
}

export function drawChart(steps: Placed[], path: Leg[], seconds: number): Chart {
  const critical = new Set(path.map(({ step }) => step));
  const rows = [...Map.groupBy(steps, keyRow).values()].map((own) => toRow(own, critical));
  const spans = path.flatMap(({ step, spans }) => (step ? [] : spans));
  const own = spans.map(({ start }) => ({ name: RUN_ROW, isCritical: true, start, seconds: seconds - start, spans }));
  return limitRows([...rows, ...own.slice(0, 1)], seconds);
}

export function keyRow({ stage, name }: Placed): string {
  return stage.fanOut === undefined ? `step ${stage.task ?? name}` : `fan-out ${stage.fanOut}`;
}

export function nameRow({ stage, name }: Placed): string {
  return stage.fanOut ?? stage.title ?? name;
}

function limitRows(rows: ChartRow[], seconds: number): Chart {
  const rank = ({ verdict, isCritical }: ChartRow): number => (verdict ? Number(isCritical) : 2);
  const ranked = rows.toSorted((a, b) => rank(b) - rank(a) || b.seconds - a.seconds);
  const omittedSteps = sum(ranked.slice(MOST_ROWS), ({ fanOut }) => fanOut?.steps ?? 1) || undefined;
  const kept = new Set(ranked.slice(0, MOST_ROWS));
  return { seconds, rows: rows.filter((row) => kept.has(row)).sort((a, b) => a.start - b.start), omittedSteps };
}

/** One step, with all its attempts. */
interface Member {
  attempts: Placed[];
  last: Placed;
  spans: Span[];
  /** Without its waits. */
  seconds: number;
}

function toRow(attempts: Placed[], critical: Set<Placed | undefined>): ChartRow {
  const members = [...Map.groupBy(attempts, ({ stage, name }) => stage.task ?? name).values()].map(toMember);
  const onPath = members.filter((member) => member.attempts.some((attempt) => critical.has(attempt)));
  const shown = findHighest(onPath.length > 0 ? onPath : members, ({ last }) => last.end) as Member;
  const start = (findHighest(attempts, ({ ready }) => -ready) as Placed).ready;
  const end = (findHighest(attempts, (attempt) => attempt.end) as Placed).end;
  const tries =
    findHighest(shown.attempts, ({ attempt = 0 }) => attempt)?.attempt ??
    shown.attempts.filter(({ isRetried }) => isRetried).length + 1;
  return {
    ...{ name: nameRow(shown.last), isCritical: onPath.length > 0, start, seconds: end - start },
    verdict: WORST_FIRST.find((verdict) => members.some(({ last }) => last.verdict === verdict)),
    spans: shown.spans.slice(-MOST_SPANS),
    attempts: tries > 1 ? tries : undefined,
    fanOut: members.length > 1 ? describeFanOut(members) : undefined,
  };
}

/** Without the waits for a turn, as a fan-out's spread gives it. */
export function addOwnSeconds(spans: Span[]): number {
  return addSeconds(spans.filter(({ phase }) => !WAITS.includes(phase)));
}

function toMember(own: Placed[]): Member {
  const attempts = own.toSorted((a, b) => a.end - b.end);
  const spans = attempts.flatMap((attempt, index) => clipSpans(attempt.spans, attempts[index - 1]?.end ?? 0, Infinity));
  const seconds = addOwnSeconds(spans);
  return { attempts, last: attempts.at(-1) as Placed, spans, seconds };
}

function describeFanOut(members: Member[]): FanOut {
  const bySeconds = members.toSorted((a, b) => a.seconds - b.seconds);
  const ended = bySeconds.filter(({ last }) => hasEnded(last));
  const sample = ended.length > 0 ? ended : bySeconds;
  const at = (list: Member[], share: number): Member => list[Math.floor((list.length - 1) * share)] as Member;
  const [median, slowest] = [at(sample, 0.5), at(bySeconds, 1)];
  // One that failed stopped early, so it says nothing of how long the work takes.
  const peers = bySeconds.filter((member) => member === slowest || member.last.verdict !== "failed");
  const succeeded = peers.filter(({ last }) => last.verdict === "succeeded");
  const usual = at(succeeded.length > 0 ? succeeded : peers, 0.5);
  const isStraggler =
    peers.length >= STRAGGLER.leastSteps &&
    slowest.seconds >= Math.max(usual.seconds * STRAGGLER.timesMedian, usual.seconds + STRAGGLER.secondsOverMedian) &&
    slowest.seconds >= at(peers.slice(0, -1), 0.75).seconds * STRAGGLER.timesUpperQuartile;
  return {
    ...{ steps: members.length, unfinished: members.length - ended.length },
    failed: ended.filter(({ last }) => last.verdict === "failed").length,
    ...{ fastest: at(sample, 0).seconds, median: median.seconds, slowest: at(sample, 1).seconds },
    straggler: isStraggler ? describeStraggler(slowest, usual) : undefined,
  };
}

function describeStraggler({ last, seconds, spans }: Member, median: Member): FanOut["straggler"] {
  const [own, usual] = [addByPhase(spans), addByPhase(median.spans)];
  const phases = PHASES.filter((phase) => !WAITS.includes(phase));
  const phase = findHighest(phases, (each) => (own[each] ?? 0) - (usual[each] ?? 0)) ?? "unknown";
  return { name: last.stage.title ?? last.name, seconds, phase, node: last.node };
}
