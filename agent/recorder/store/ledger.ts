import { DAY } from "../../base/clock.ts";

/** One stored object, as far as the choice of what to drop needs it. */
export interface Entry {
  type: "run" | "template" | "log";
  namespace: string;
  name: string;
  bytes: number;
  /** When its run finished, or its template's latest. */
  timeMs: number;
  template: string;
  schedule?: string;
  /** Absent for a success. */
  cause?: string;
  /** Its run may go on, and is not counted yet. */
  isOpen?: boolean;
}

type Name = Pick<Entry, "type" | "namespace" | "name">;

interface Holding {
  bytes: number;
  entries: Map<string, Entry>;
  /** What goes next, last first. */
  plan: Ranked[];
}

/** What goes first has the lowest. */
const RANKS = { oldSuccess: 0, oldRepeat: 1, success: 2, repeat: 3, latestOfCause: 4, latest: 5 };

type Ranked = { entry: Entry; rank: number };

/** A plan goes out of date as runs arrive, and making one sorts all of a namespace. */
const LONGEST_PLAN = 100;

/** Knows the size of all that history holds, and what should go first. */
export class Ledger {
  bytes = 0;
  private readonly holdings = new Map<string, Holding>();

  find({ type, namespace, name }: Name): Entry | undefined {
    return this.holdings.get(namespace)?.entries.get(`${type}/${name}`);
  }

  set(entry: Entry): void {
    const { type, namespace, name, bytes } = entry;
    const holding = this.holdings.getOrInsertComputed(namespace, () => ({ bytes: 0, entries: new Map(), plan: [] }));
    const growth = bytes - (this.find(entry)?.bytes ?? 0);
    holding.entries.set(`${type}/${name}`, entry);
    holding.bytes += growth;
    this.bytes += growth;
  }

  delete(name: Name): void {
    const [holding, entry] = [this.holdings.get(name.namespace), this.find(name)];
    if (!holding || !entry) return;
    holding.entries.delete(`${name.type}/${name.name}`);
    holding.bytes -= entry.bytes;
    this.bytes -= entry.bytes;
    if (holding.entries.size === 0) this.holdings.delete(name.namespace);
  }

  all(): Entry[] {
    return [...this.holdings.values()].flatMap(({ entries }) => [...entries.values()]);
  }

  /**
   * What to drop next, from the namespace that holds most, so that no tenant can push another below its own share.
   * But while that holds less than half, others' old successes and repeats go before its templates' latest runs do.
   */
  pick(nowMs: number, mayGo: (entry: Entry) => boolean): Entry | undefined {
    let lastResort: Entry | undefined;
    for (const holding of [...this.holdings.values()].sort((a, b) => b.bytes - a.bytes)) {
      const isValid = ({ entry }: Ranked): boolean => this.find(entry) === entry && mayGo(entry);
      while (holding.plan.length > 0 && !isValid(holding.plan.at(-1) as Ranked)) holding.plan.pop();
      if (holding.plan.length === 0) holding.plan = makePlan([...holding.entries.values()], nowMs, mayGo);
      const next = holding.plan.at(-1);
      // A newcomer of a lower rank must not wait behind a plan that was never used.
      if (next && next.rank >= RANKS.latestOfCause) holding.plan = [];
      if (!next || (lastResort && next.rank > RANKS.oldRepeat)) continue;
      if (next.rank < RANKS.latest || holding.bytes > this.bytes / 2) return next.entry;
      lastResort = next.entry;
    }
    return lastResort;
  }
}

/** A template's latest run and latest failure go last, since without them an earlier one would pass for the latest. */
function makePlan(entries: Entry[], nowMs: number, mayGo: (entry: Entry) => boolean): Ranked[] {
  const seen = new Set<string>();
  const isFirst = (...key: (string | undefined)[]): boolean => seen.size < seen.add(key.join("\n")).size;
  const rank = ({ type, timeMs, template, schedule, cause }: Entry): number => {
    const isOld = nowMs - timeMs > DAY;
    if (type === "template") return RANKS.latest;
    if (type === "log")
      return isOld ? RANKS.oldRepeat : isFirst(type, template, cause) ? RANKS.latestOfCause : RANKS.repeat;
    const isLatestRun = isFirst(type, template, schedule);
    if (cause === undefined) return isLatestRun ? RANKS.latest : isOld ? RANKS.oldSuccess : RANKS.success;
    const isLatestOfCause = isFirst(type, template, schedule, "failed", cause);
    if (isFirst(type, template, schedule, "failed")) return RANKS.latest;
    return isLatestOfCause ? RANKS.latestOfCause : isOld ? RANKS.oldRepeat : RANKS.repeat;
  };
  // A template's record outlives its runs' records.
  const newestFirst = entries.sort(
    (a, b) => b.timeMs - a.timeMs || Number(b.type === "template") - Number(a.type === "template"),
  );
  const ranks = Map.groupBy(newestFirst.filter(mayGo), rank);
  const lowest = Math.min(...ranks.keys());
  return (ranks.get(lowest) ?? []).slice(-LONGEST_PLAN).map((entry) => ({ entry, rank: lowest }));
}
