import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { watch } from "chokidar";
import type { JournalRecord } from "../../../proto/journal.ts";
import { codeOf } from "../../base/errors.ts";
import { decodeFrames } from "./frame.ts";
import { byStamp, merge } from "./order.ts";
import { isSegmentName } from "./segments.ts";

/** chokidar drops a change that follows another within 50 ms, so the files are read once that has passed. */
const SETTLE_MS = 80;
/** How many records are remembered, to drop duplicates. A record can arrive out of order, but never by this many. */
const WINDOW = 4096;

/** Gives each new record once. It ends only with an error. */
export function follow(tail: JournalFollower, take: (records: JournalRecord[]) => void): Promise<never> {
  return new Promise((_, reject) => {
    let isDue = false;
    const drain = (): void => {
      isDue = false;
      Promise.try(() => take(tail.read())).catch(reject);
    };
    const prompt = (): void => {
      if (!isDue) setTimeout(drain, SETTLE_MS);
      isDue = true;
    };
    watch(tail.dir, { ignoreInitial: true, depth: 0 }).on("all", prompt).on("ready", drain).on("error", reject);
  });
}

/** Reads the records that have been added to a journal's folder since the last call. */
export class JournalFollower {
  private recent: JournalRecord[] = [];

  /** `offsets` say how far each file has been read. */
  constructor(
    readonly dir: string,
    private readonly offsets: Map<string, number> = new Map(),
  ) {}

  /** Notes records that have been read already, since they may be written again. */
  remember(records: JournalRecord[]): void {
    this.recent = merge([...this.recent, ...records]).slice(-WINDOW);
  }

  read(): JournalRecord[] {
    const names = unlessGone(() => readdirSync(this.dir).filter(isSegmentName));
    for (const name of this.offsets.keys()) if (!names.includes(name)) this.offsets.delete(name);
    const read = merge(names.flatMap((name) => unlessGone(() => this.readOn(name))));
    const floor = this.recent.length < WINDOW ? undefined : this.recent[0];
    const known = new Set(this.recent.map(keyOf));
    const fresh = read.filter((record) => !known.has(keyOf(record)) && !(floor && byStamp(record, floor) < 0));
    this.remember(fresh);
    return fresh;
  }

  private readOn(name: string): JournalRecord[] {
    const path = join(this.dir, name);
    const { size } = statSync(path);
    const known = this.offsets.get(name) ?? 0;
    if (size === known) return [];
    const offset = size < known ? 0 : known;
    const { records, end } = decodeFrames(readFileSync(path).subarray(offset));
    this.offsets.set(name, offset + end);
    return records;
  }
}

function keyOf({ run, seq, kind }: JournalRecord): string {
  return `${run}/${seq}/${kind}`;
}

function unlessGone<T>(read: () => T[]): T[] {
  try {
    return read();
  } catch (error) {
    if (codeOf(error) === "ENOENT") return [];
    throw error;
  }
}
