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
  plan: Entry[];
}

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
    const holding = this.holdings.get(namespace) ?? { bytes: 0, entries: new Map(), plan: [] };
    const growth = bytes - (this.find(entry)?.bytes ?? 0);
    holding.entries.set(`${type}/${name}`, entry);
    holding.bytes += growth;
    this.bytes += growth;
    this.holdings.set(namespace, holding);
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

  /** What to drop next. It is always of the namespace that holds most, so no tenant can push another below its own share. */
  pick(nowMs: number, mayGo: (entry: Entry) => boolean): Entry | undefined {
    for (const holding of [...this.holdings.values()].sort((a, b) => b.bytes - a.bytes)) {
      const isValid = (entry: Entry): boolean => this.find(entry) === entry && mayGo(entry);
      while (holding.plan.length > 0 && !isValid(holding.plan.at(-1) as Entry)) holding.plan.pop();
      if (holding.plan.length === 0) holding.plan = makePlan([...holding.entries.values()], nowMs, mayGo);
      const entry = holding.plan.at(-1);
      if (entry) return entry;
    }
    return undefined;
  }
}

/**
 * Successes go before the repeats of a cause, and those of before yesterday before last night's. Then come older
 * causes. A template's latest run and latest failure go last, since without them an earlier one would pass for the latest.
 */
function makePlan(entries: Entry[], nowMs: number, mayGo: (entry: Entry) => boolean): Entry[] {
  const seen = new Set<string>();
  const isFirst = (...key: (string | undefined)[]): boolean => seen.size < seen.add(key.join("\n")).size;
  const rank = ({ type, timeMs, template, schedule, cause }: Entry): number => {
    if (type === "template") return 5;
    const isLatestRun = type === "run" && isFirst(template, schedule);
    const isLatestFailure = cause !== undefined && isFirst(type, template, schedule, "failed");
    const isLatestOfCause = cause !== undefined && isFirst(type, template, schedule, "failed", cause);
    if (isLatestRun || isLatestFailure) return 5;
    if (isLatestOfCause) return 4;
    return (nowMs - timeMs > DAY ? 0 : 2) + Number(cause !== undefined);
  };
  // A template's record outlives its runs' records.
  const newestFirst = entries.sort(
    (a, b) => b.timeMs - a.timeMs || Number(b.type === "template") - Number(a.type === "template"),
  );
  const ranks = Map.groupBy(newestFirst, (entry) => (mayGo(entry) ? rank(entry) : Infinity));
  const lowest = Math.min(...ranks.keys());
  // Each of the last kind is missed, so a new arrival of another kind must be looked for every time.
  return lowest === Infinity ? [] : (ranks.get(lowest) ?? []).slice(lowest < 4 ? -LONGEST_PLAN : -1);
}
