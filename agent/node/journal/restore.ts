import { readFileSync } from "node:fs";
import type { Checkpoint, JournalRecord } from "../../../proto/journal.ts";
import type { Clock } from "../../base/clock.ts";
import { orUndefined } from "../../base/errors.ts";
import { recentEnds } from "../core/budgets.ts";
import { CheckpointBuilder, emptyCheckpoint } from "./checkpoint-builder.ts";
import { decodeFrames } from "./frame.ts";
import { isStart, merge, type StartRecord } from "./order.ts";
import { LANES, type LaneName, listSegments, segmentPath } from "./segments.ts";

export interface Restored {
  memory: Checkpoint;
  lastRun: number;
}

/** Rebuilds what the agent's last run knew. Files that cannot be read are skipped. */
export function restore(dir: string, clock: Clock): Restored {
  const records = merge(LANES.flatMap((lane) => readTail(dir, lane)));
  const last = records.at(-1);
  if (!last) return { memory: emptyCheckpoint(), lastRun: 0 };
  const memory = foldAll(records);
  // Only the wall clock spans two runs. If it has been set back, no time has passed.
  const lastAt = clock.now() - Math.max(0, clock.wall() - last.time);
  memory.ends = memory.ends.map((at) => at - last.at + lastAt);
  memory.ends = recentEnds(memory, clock.now());
  return { memory, lastRun: last.run };
}

/** How the last run was set up. */
export function lastStart(dir: string): StartRecord | undefined {
  return merge(readTail(dir, "notable")).findLast(isStart);
}

/** Starts at the last checkpoint, or with empty memory if none is left. */
function foldAll(records: JournalRecord[]): Checkpoint {
  let checkpoints = new CheckpointBuilder(emptyCheckpoint(), "checkpoint");
  for (const record of records.slice(Math.max(0, records.findLastIndex(isStart)))) {
    if (isStart(record)) checkpoints = new CheckpointBuilder(record.memory, record.kind);
    else checkpoints.apply(record, record.at);
  }
  return checkpoints.current;
}

/** A lane's files, back to the last one that has a whole checkpoint. */
function readTail(dir: string, lane: LaneName): JournalRecord[] {
  let records: JournalRecord[] = [];
  for (const number of orUndefined(() => listSegments(dir, lane))?.reverse() ?? []) {
    records = records.concat(
      orUndefined(() => decodeFrames(readFileSync(segmentPath(dir, lane, number))))?.records ?? [],
    );
    if (records.some(isStart)) break;
  }
  return records;
}
