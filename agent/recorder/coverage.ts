import * as v from "valibot";
import type { Config } from "../../proto/config.ts";
import { type Coverage, OVERLAP_MS } from "../../proto/history.ts";
import { formatTime, msOf } from "../base/time.ts";
import { isWatchedNamespace } from "../model/policy.ts";

const MOST_GAPS = 20;

const time = v.pipe(
  v.string(),
  v.check((text) => Number.isFinite(Date.parse(text))),
);
const names = v.array(v.string());
const schema = v.pipe(
  v.string(),
  v.parseJson(),
  v.object({
    ...{ since: time, until: time, countedUntil: time, namespaces: names, excludeNamespaces: names },
    gaps: v.array(v.object({ from: time, to: time })),
  }),
);

/** Keeps track of how far history is complete, from where the last recorder left off. */
export class CoverageKeeper {
  current: Coverage;
  private readonly inherited: Coverage | undefined;

  constructor(
    stored: string | undefined,
    private readonly config: Config,
    nowMs: number,
  ) {
    const parsed = v.safeParse(schema, stored);
    this.inherited = parsed.success ? parsed.output : undefined;
    const now = formatTime(nowMs);
    this.current = this.inherited ?? {
      ...{ since: now, until: now, countedUntil: formatTime(0) },
      ...{ namespaces: config.namespaces, excludeNamespaces: config.excludeNamespaces, gaps: [] },
    };
  }

  /** Whether an earlier recorder has counted a run that ended then. Its record may have been pruned since. */
  wasCounted(namespace: string, endedMs: number): boolean {
    const { inherited } = this;
    if (!inherited || !isWatchedNamespace(inherited, namespace)) return false;
    return endedMs < (msOf(inherited.countedUntil) ?? 0) - OVERLAP_MS;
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
    this.current = { ...this.current, until, countedUntil, namespaces, excludeNamespaces };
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
