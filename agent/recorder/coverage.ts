import * as v from "valibot";
import type { Config } from "../../proto/config.ts";
import { type Coverage, OVERLAP_MS } from "../../proto/history.ts";
import { parseAnnotation } from "../base/annotation.ts";
import { hashText } from "../base/label-value.ts";
import { formatTime, msOf } from "../base/time.ts";
import { isWatchedNamespace } from "../model/policy.ts";
import { TIME } from "../runs/run-record.ts";

const MOST_GAPS = 20;
/** The Lease is written every few seconds. In a larger burst, only its record shows that a run has been counted. */
const MOST_COUNTED = 1000;
/** With more, the fault is not one namespace's. */
const MOST_BEHIND = 20;

/** A run that has ended, and is not yet in history. */
export interface Unwritten {
  namespace: string;
  endedMs: number;
  /** A crash could lose it. */
  isFragile: boolean;
  isRefused: boolean;
}

const names = v.array(v.string());
const schema = v.object({
  ...{ since: TIME, until: TIME, countedUntil: TIME, namespaces: names, excludeNamespaces: names },
  counted: v.optional(names),
  gaps: v.array(v.object({ from: TIME, to: TIME })),
  behind: v.optional(v.array(v.object({ namespace: v.string(), until: TIME, countedUntil: TIME }))),
  ownGaps: v.optional(v.array(v.object({ namespace: v.string(), from: TIME, to: TIME }))),
});

/** Keeps track of how far history is complete, from where the last recorder left off. */
export class CoverageKeeper {
  current: Coverage;
  private readonly inherited: Coverage | undefined;
  private readonly countedBefore: Set<string>;
  /** When each of the lately counted runs ended, by its hash. */
  private readonly counted = new Map<string, number>();

  constructor(
    stored: string | undefined,
    private readonly config: Config,
    nowMs: number,
  ) {
    this.inherited = parseAnnotation(schema, stored);
    this.countedBefore = new Set(this.inherited?.counted);
    const now = formatTime(nowMs);
    this.current = this.inherited ?? {
      ...{ since: now, until: now, countedUntil: formatTime(0) },
      ...{ namespaces: config.namespaces, excludeNamespaces: config.excludeNamespaces, gaps: [] },
    };
  }

  /** Whether an earlier recorder has counted a run that ended then. Its record may have been pruned since. */
  wasCounted(namespace: string, endedMs: number, attempt?: string): boolean {
    const { inherited } = this;
    if (!inherited || !isWatchedNamespace(inherited, namespace)) return false;
    if (endedMs < (msOf(narrowCoverage(inherited, namespace).countedUntil) ?? 0) - OVERLAP_MS) return true;
    if (!attempt || !this.countedBefore.has(toHash(attempt))) return false;
    this.noteCounted(attempt, endedMs);
    return true;
  }

  noteCounted(attempt: string, endedMs: number): void {
    this.counted.set(toHash(attempt), endedMs);
    const [first = ""] = this.counted.keys();
    if (this.counted.size > MOST_COUNTED) this.counted.delete(first);
  }

  /** Everything has been listed for the first time. */
  begin(nowMs: number): void {
    if (this.inherited) this.addGap(msOf(this.inherited.until) ?? 0, nowMs);
    else this.current = { ...this.current, since: formatTime(nowMs) };
    const { behind = [], ownGaps: before = [] } = this.current;
    const [to, oldest] = [formatTime(nowMs), formatTime(nowMs - this.config.history.retentionMs)];
    const ownGaps = [
      ...before.filter((gap) => gap.to > oldest),
      ...behind.map(({ namespace, until }) => ({ namespace, from: until, to })),
    ];
    for (const gap of ownGaps.splice(0, ownGaps.length - MOST_BEHIND))
      this.addGap(Date.parse(gap.from), Date.parse(gap.to));
    this.current = { ...this.current, until: to, ownGaps, behind: behind.map((each) => ({ ...each, until: to })) };
  }

  /** Every run that has ended by now is in history, but for these. One that is refused holds back only its own namespace. */
  advance(nowMs: number, unwritten: Unwritten[]): void {
    const { namespaces, excludeNamespaces } = this.config;
    const findOldest = (runs: Unwritten[]): string =>
      formatTime(runs.reduce((ms, { endedMs }) => Math.min(ms, endedMs), nowMs));
    const findTimes = (runs: Unwritten[]): Pick<Coverage, "until" | "countedUntil"> => ({
      until: findOldest(runs.filter(({ isFragile }) => isFragile)),
      countedUntil: findOldest(runs),
    });
    const refused = new Set(unwritten.flatMap(({ namespace, isRefused }) => (isRefused ? namespace : [])));
    if (refused.size > MOST_BEHIND) refused.clear();
    const { until, countedUntil } = findTimes(unwritten.filter(({ namespace }) => !refused.has(namespace)));
    const behind = [...refused].map((namespace) => ({
      namespace,
      ...findTimes(unwritten.filter((run) => run.namespace === namespace)),
    }));
    for (const [hash, endedMs] of this.counted)
      if (endedMs < Date.parse(countedUntil) - OVERLAP_MS) this.counted.delete(hash);
    this.current = {
      ...this.current,
      until,
      countedUntil,
      behind,
      counted: [...this.counted.keys()],
      namespaces,
      excludeNamespaces,
    };
  }

  /** Gaps that touch become one. So do the oldest, once there are too many, since a gap must never be forgotten. */
  addGap(fromMs: number, toMs: number): void {
    const added = { from: formatTime(Math.min(fromMs, toMs)), to: formatTime(toMs) };
    const oldest = formatTime(toMs - this.config.history.retentionMs);
    const all = [...this.current.gaps.filter(({ to }) => to > oldest), added];
    const gaps: Coverage["gaps"] = [];
    for (const [index, gap] of all.sort((a, b) => a.from.localeCompare(b.from)).entries()) {
      const last = gaps.at(-1);
      if (!last || (gap.from > last.to && index > all.length - MOST_GAPS)) gaps.push({ ...gap });
      else if (gap.to > last.to) last.to = gap.to;
    }
    this.current = { ...this.current, gaps };
  }
}

/** As it holds in one namespace. */
export function narrowCoverage(coverage: Coverage, namespace: string | undefined): Coverage {
  const { behind = [], ownGaps = [], gaps } = coverage;
  const { until, countedUntil } = behind.find((each) => each.namespace === namespace) ?? coverage;
  const own = ownGaps.flatMap(({ from, to, ...gap }) => (gap.namespace === namespace ? { from, to } : []));
  return { ...coverage, until, countedUntil, gaps: [...own, ...gaps] };
}

function toHash(attempt: string): string {
  return hashText(attempt).slice(0, 10);
}
