import type { JournalRecord } from "../../../proto/journal.ts";
import { UserError } from "../../base/errors.ts";
import { plural } from "../../base/text.ts";
import { decodeFrames, recordAt } from "./frame.ts";
import { byStamp, isStart } from "./order.ts";
import { findSources, type JournalFile } from "./sources.ts";

/** One for each lane, and some for the records that were written again later. */
const OPEN_FILES = 6;
/** The columns of the index. */
const [RUN, PLACE, FILE, OFFSET, COLUMNS] = [0, 1, 2, 3, 4] as const;

/**
 * A journal's records, in order and each once. They are decoded anew each time that they are gone through, since a
 * command in the agent's pod shares the agent's memory limit.
 */
export class Recording implements Iterable<JournalRecord> {
  /** What could not be read, one sentence each. */
  readonly warnings: string[] = [];
  /** By file, where its last whole frame ends. */
  readonly ends = new Map<string, number>();
  /** The oldest start or checkpoint that the notable lane still has. Before it, a pod's records may have gaps. */
  wholeFrom: JournalRecord | undefined;
  private readonly index: Float64Array;
  private readonly order: Uint32Array;
  private readonly open = new Map<number, Buffer>();

  constructor(private readonly sources: JournalFile[]) {
    const parts = sources.map((source, file) => this.survey(source, file));
    this.index = new Float64Array(Bun.concatArrayBuffers(parts));
    const compare = (a: number, b: number): number =>
      this.cell(a, RUN) - this.cell(b, RUN) || this.cell(a, PLACE) - this.cell(b, PLACE);
    this.order = new Uint32Array(this.index.length / COLUMNS)
      .map((_, row) => row)
      .sort((a, b) => compare(a, b) || a - b)
      .filter((row, at, rows) => at === 0 || compare(rows[at - 1] ?? 0, row) !== 0);
  }

  get size(): number {
    return this.order.length;
  }

  *[Symbol.iterator](): Generator<JournalRecord> {
    for (const row of this.order) {
      const record = recordAt(this.bytesOf(this.cell(row, FILE)), this.cell(row, OFFSET));
      if (record) yield record;
    }
  }

  private survey({ name, read }: JournalFile, file: number): Float64Array {
    const { records, offsets, damagedBytes, newer, end } = decodeFrames(read());
    if (damagedBytes > 0) this.warnings.push(`${name}: skipped ${plural(damagedBytes, "damaged byte")}`);
    if (newer > 0) this.warnings.push(`${name}: skipped ${plural(newer, "record")} that only a later version can read`);
    this.ends.set(name, end);
    for (const start of name.startsWith("routine-") ? [] : records.filter(isStart)) {
      if (!this.wholeFrom || byStamp(start, this.wholeFrom) < 0) this.wholeFrom = start;
    }
    const placeOf = ({ seq, kind }: JournalRecord): number => seq + (kind === "checkpoint" ? 0.5 : 0);
    return new Float64Array(records.flatMap((record, n) => [record.run, placeOf(record), file, offsets[n] ?? 0]));
  }

  private cell(row: number, column: number): number {
    return this.index[row * COLUMNS + column] ?? 0;
  }

  private bytesOf(file: number): Buffer {
    const known = this.open.get(file);
    if (known) return known;
    const bytes = this.sources[file]?.read() ?? Buffer.alloc(0);
    const [oldest = 0] = this.open.keys();
    if (this.open.size >= OPEN_FILES) this.open.delete(oldest);
    this.open.set(file, bytes);
    return bytes;
  }
}

export async function readRecording(path: string): Promise<Recording> {
  const recording = new Recording(await findSources(path));
  if (recording.size > 0) return recording;
  throw new UserError([`${path} holds no journal record`, ...recording.warnings.slice(0, 1)].join("; "));
}
