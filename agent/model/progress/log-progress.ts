import { stripANSI } from "bun";
import { type Count, findCounts, MAX_LINE_LENGTH, MAX_TOTAL } from "./counts.ts";
import { TQDM } from "./forms.ts";

const MOST_SERIES = 16;
/** Bounds the work for one call, whatever the lines hold. */
const MOST_UPDATES = 1000;
/** tqdm draws an inner bar on a lower row, and then moves the cursor up again. */
const CURSOR_UP = "\x1b[A";
/** A bar that ends each update with a newline draws twice in its last line. */
const LEAST_REDRAWS = 3;
/** A counter that has risen this often with no other in between is not the outer loop of the next that appears. */
const RISES_ALONE = 2;

/** One counter, followed toward its total. */
interface Series extends Count {
  key: string;
  isLowerRow: boolean;
  rises: number;
  /** The number of the last update that showed it. */
  seenAt: number;
  /** The keys of the counters that have run between two of its counts. */
  inner: Set<string>;
  /** It has ended, or another has taken its place. */
  isOver: boolean;
  /** Its updates share a line. */
  isRedrawn: boolean;
}

/** Finds a step's progress in its log, which it is given in order. Gaps are allowed. */
export class LogProgress {
  /** The last update of any counter that is believed. It can change while `value` does not. */
  lastUpdate: string | undefined;
  /** Outer counters first: one that starts over goes to the end. */
  private readonly series = new Map<string, Series>();
  private latest: Series | undefined;
  private updates = 0;
  private endsInCount = false;

  /** Canonical `N/M`. A counter that has finished says nothing of the work that the log shows after it. */
  get value(): string | undefined {
    const leader = this.leader;
    const isPast = leader && isFinished(leader) && !this.endsInCount;
    return leader && !isPast ? toFraction(leader) : undefined;
  }

  /** For a step that still runs. What it does after a download, say, may take hours and log nothing. */
  get unfinishedValue(): string | undefined {
    const { leader } = this;
    return leader && !isFinished(leader) ? toFraction(leader) : undefined;
  }

  /** The same, also if it has finished. */
  get lastValue(): string | undefined {
    return this.leader && toFraction(this.leader);
  }

  /** Whether the next update is known to end a line. Otherwise silence may be a bar that the runtime holds back. */
  get comesInLines(): boolean {
    const { leader, latest } = this;
    if (!leader || isFinished(leader)) return false;
    // Until a counter has risen, a loop inside it may be drawing a bar that is yet to be seen.
    if (leader.rises === 0 && !latest?.rises) return false;
    const involved = [leader, latest, ...[...leader.inner].map((key) => this.series.get(key))];
    return !involved.some((series) => series?.isRedrawn || series?.form.fillsLine);
  }

  private get leader(): Series | undefined {
    const live = [...this.series.values()].filter((series) => !series.isOver && isBelieved(series));
    return live.find(({ form }) => !form.isInnermost) ?? live.at(-1);
  }

  add(lines: readonly string[]): void {
    let left = MOST_UPDATES;
    const drawn: string[][] = [];
    for (let at = lines.length - 1; at >= 0 && left > 0; at--) {
      const updates = (lines[at] as string).split("\r").filter(Boolean).slice(-left);
      left -= updates.length;
      drawn.push(updates);
    }
    for (const updates of drawn.reverse()) for (const update of updates) this.take(update, updates.length);
  }

  private take(update: string, drawsInLine: number): void {
    const text = update.length > 2 * MAX_LINE_LENGTH ? update : stripANSI(update).replaceAll("\b", "").trim();
    if (!text) {
      // tqdm and Spark wipe a bar that has ended.
      if (this.latest && this.endsInCount && update.startsWith("    ")) this.latest.isOver = true;
      return;
    }
    this.endsInCount = false;
    for (const count of findCounts(text)) {
      if (count.done > count.total || count.total < 1 || count.total > MAX_TOTAL) continue;
      const series = this.follow(count, count.form.name === TQDM && update.endsWith(CURSOR_UP));
      series.isRedrawn ||= drawsInLine >= LEAST_REDRAWS;
      if (!isBelieved(series)) continue;
      this.displaceBy(series);
      this.latest = series;
      this.lastUpdate = text;
      this.endsInCount = true;
    }
  }

  private follow(count: Count, isLowerRow: boolean): Series {
    const { form, label, item, done, total } = count;
    const { latest } = this;
    // tqdm draws a lower bar once more, on the top row, as it closes it.
    const isClosing = form.name === TQDM && !isLowerRow && latest?.isLowerRow && !latest.isOver;
    if (isClosing && latest.total === total && latest.done <= done)
      return Object.assign(latest, { done, isOver: done < total });

    const key = `${form.name} ${label} ${total} ${isLowerRow}`;
    let series = this.series.get(key);
    if (!series || (done < series.done && !form.isUnordered)) {
      const isRedrawn = series?.isRedrawn ?? false;
      series = { ...count, key, isLowerRow, rises: 0, seenAt: 0, inner: new Set(), isOver: false, isRedrawn };
      this.series.delete(key);
      this.series.set(key, series);
      this.forgetOldest();
    } else if (done > series.done) {
      for (const other of this.series.values())
        if (other.seenAt > series.seenAt && series.inner.size < MOST_SERIES) series.inner.add(other.key);
      const hasMoved = item === undefined || item !== series.item;
      Object.assign(series, { done, item, rises: series.rises + Number(hasMoved), isOver: false });
    }
    series.seenAt = ++this.updates;
    return series;
  }

  /** Ends each counter that cannot be an outer loop of this one. */
  private displaceBy(current: Series): void {
    for (const other of this.series.values()) {
      if (other === current || other.inner.has(current.key)) continue;
      const { form } = other;
      const canNest = form.mayStopShort || current.isLowerRow;
      const isReplaced = form.name === current.form.name && !canNest;
      const hasStopped = form.mayStopShort && other.rises >= RISES_ALONE && other.inner.size === 0;
      other.isOver ||= isFinished(other) || isReplaced || !!hasStopped || !!form.isInnermost;
    }
  }

  private forgetOldest(): void {
    if (this.series.size <= MOST_SERIES) return;
    const { leader } = this;
    const [key] = this.series.entries().find(([, series]) => series !== leader) ?? [];
    this.series.delete(key ?? "");
  }
}

function isBelieved({ rises, form }: Series): boolean {
  return rises >= (form.rises ?? 0);
}

function isFinished({ done, total }: Count): boolean {
  return done === total;
}

function toFraction({ done, total }: Count): string {
  return `${done}/${total}`;
}
