import { readdirSync, readFileSync, statSync } from "node:fs";
import { basename, join } from "node:path";
import type { JournalRecord } from "../../proto/journal.ts";
import { codeOf, messageOf, UserError } from "../base/errors.ts";
import { plural } from "../base/text.ts";
import { decodeFrames } from "./frame.ts";
import { isStart, merge } from "./order.ts";
import { isSegmentName, journalDir } from "./segments.ts";

/** A journal's files, by name. */
export type Segments = Map<string, Buffer>;

export interface Recording {
  records: JournalRecord[];
  /** The oldest start or checkpoint that the notable lane still has. Before it, a pod's story may have holes. */
  wholeFrom?: JournalRecord;
  /** What could not be read, one sentence each. */
  warnings: string[];
}

/** `path` is a state folder, the journal's folder, one of its files, or a bundle. */
export async function loadSegments(path: string): Promise<Segments> {
  try {
    const segments = statSync(path).isDirectory() ? readFolder(findJournal(path)) : await readFile(path);
    if (segments.size > 0) return segments;
  } catch (error) {
    if (codeOf(error) === "EACCES") throw new UserError(`${path} cannot be read: permission denied. Run this as root.`);
    if (codeOf(error) !== "ENOENT") throw new UserError(`${path} cannot be read: ${messageOf(error)}`);
  }
  throw new UserError(`there is no journal in ${path}. Give the agent's state folder, or a bundle.`);
}

export function decodeSegments(segments: Segments): Recording {
  const warnings: string[] = [];
  const starts: JournalRecord[] = [];
  const records = [...segments].flatMap(([name, bytes]) => {
    const { records, damagedBytes, newer } = decodeFrames(bytes);
    if (damagedBytes > 0) warnings.push(`${name}: skipped ${plural(damagedBytes, "damaged byte")}`);
    if (newer > 0) warnings.push(`${name}: skipped ${plural(newer, "record")} that only a later stepwarden can read`);
    if (!name.startsWith("routine-")) starts.push(...records.filter(isStart));
    return records;
  });
  return { records: merge(records), wholeFrom: merge(starts)[0], warnings };
}

export async function readRecording(path: string): Promise<Recording> {
  const recording = decodeSegments(await loadSegments(path));
  if (recording.records.length > 0) return recording;
  throw new UserError([`${path} holds no journal record`, ...recording.warnings.slice(0, 1)].join("; "));
}

export function findJournal(dir: string): string {
  return readdirSync(dir).some(isSegmentName) ? dir : journalDir(dir);
}

function readFolder(dir: string): Segments {
  const segments: Segments = new Map();
  for (const name of readdirSync(dir).filter(isSegmentName).sort()) {
    try {
      segments.set(name, readFileSync(join(dir, name)));
    } catch (error) {
      // A running agent may drop a file at any moment.
      if (codeOf(error) !== "ENOENT") throw error;
    }
  }
  return segments;
}

async function readFile(path: string): Promise<Segments> {
  const bytes = readFileSync(path);
  const isArchive = (bytes[0] === 0x1f && bytes[1] === 0x8b) || bytes.toString("latin1", 257, 262) === "ustar";
  if (!isArchive) return new Map([[basename(path), bytes]]);
  const segments: Segments = new Map();
  for (const [name, file] of await new Bun.Archive(bytes).files()) {
    if (isSegmentName(basename(name))) segments.set(basename(name), Buffer.from(await file.arrayBuffer()));
  }
  return segments;
}
