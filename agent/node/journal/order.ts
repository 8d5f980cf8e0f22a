import type { JournalRecord, Stamp, Start } from "../../../proto/journal.ts";

export type StartRecord = Stamp & Start;

export function isStart(record: JournalRecord): record is StartRecord {
  return record.kind === "start" || record.kind === "checkpoint";
}

/** A checkpoint has the stamp of the last record that it covers, and sorts after that record. */
export function byStamp(a: JournalRecord, b: JournalRecord): number {
  return a.run - b.run || a.seq - b.seq || Number(a.kind === "checkpoint") - Number(b.kind === "checkpoint");
}

/** One record may be in both lanes, and in several files of one. */
export function merge(records: JournalRecord[]): JournalRecord[] {
  return records.sort(byStamp).filter((record, index) => {
    const before = records[index - 1];
    return !before || byStamp(before, record) !== 0;
  });
}
