import * as v from "valibot";
import type { Config } from "../../proto/config.ts";
import { type Coverage, OVERLAP_MS } from "../../proto/history.ts";
import { hashText } from "../base/label-value.ts";
import { formatTime, msOf } from "../base/time.ts";
import { isWatchedNamespace } from "../model/policy.ts";

const MOST_GAPS = 20;
/** The Lease is written every few seconds. In a larger burst, only its record shows that a run has been counted. */
const MOST_COUNTED = 1000;

import { TIME } from "../runs/run-record.ts";

const names = v.array(v.string());
const schema = v.pipe(
  v.string(),
  v.parseJson(),
  v.object({
    ...{ since: TIME, until: TIME, countedUntil: TIME, namespaces: names, excludeNamespaces: names },
    counted: v.optional(names),
    gaps: v.array(v.object({ from: TIME, to: TIME })),
  }),
);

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
    const parsed = v.safeParse(schema, stored);
    this.inherited = parsed.success ? parsed.output : undefined;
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
    if (endedMs < (msOf(inherited.countedUntil) ?? 0) - OVERLAP_MS) return true;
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
    this.current = { ...this.current, until: formatTime(nowMs) };
  }

  /** Nothing that ended before `untilMs` would be lost by a crash now. Nor is anything before `countedMs` yet to be counted. */
  advance(untilMs: number, countedMs: number): void {
    const { namespaces, excludeNamespaces } = this.config;
    const [until, countedUntil] = [formatTime(untilMs), formatTime(Math.min(untilMs, countedMs))];
    for (const [hash, endedMs] of this.counted)
      if (endedMs < Date.parse(countedUntil) - OVERLAP_MS) this.counted.delete(hash);
    this.current = {
      ...this.current,
      until,
      countedUntil,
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

function toHash(attempt: string): string {
  return hashText(attempt).slice(0, 10);
}
