import type { Config } from "../../../proto/config.ts";
import type { JournalRecord, Memory } from "../../../proto/journal.ts";
import { UserError } from "../../base/errors.ts";
import { byStamp, isStart } from "../order.ts";
import type { Recording } from "../read.ts";
import { upgraded } from "../upgrade.ts";
import { compare, type Difference, type Timed } from "./compare.ts";
import { isConclusion, RecordedRun } from "./recorded-run.ts";
import { ReplayLog } from "./replay-log.ts";
import { RunReplay } from "./run-replay.ts";

export interface Replay extends Pick<ReplayLog, "steps" | "pods"> {
  differences: Difference[];
}

/**
 * Runs the rules over a recording, under `config` or else under each run's own. `defaults` fill in what an earlier
 * version's configuration lacks.
 */
export function replay(recording: Recording, defaults: Config, config?: Config): Replay {
  const outcome = new ReplayLog();
  const { runs, recorded } = study(recording, outcome);
  let rerun: RunReplay | undefined;
  for (const record of recording) {
    const run = runs.get(record.run);
    if (!run) continue;
    if (run !== rerun?.run) {
      const { start } = run;
      const handedOn = rerun?.finish();
      const memory = config && rerun && handedOn ? carry(handedOn, rerun.run.last, start) : start.memory;
      const own = { ...defaults, ...start.config, rules: { ...defaults.rules, ...start.config.rules } };
      outcome.noteHoles(run);
      rerun = new RunReplay(run, {
        config: config ?? own,
        isTrial: !Bun.deepEquals(config ?? own, own),
        memory,
        outcome,
      });
    }
    rerun.take(upgraded(record));
  }
  if (!rerun) throw new UserError("the recording has no start or checkpoint to begin at");
  outcome.close(rerun.finish(), rerun.run.last.time);
  const { steps, pods } = outcome;
  const replayed = steps.filter((step) => step.kind !== "note");
  return { steps, pods, differences: compare(recorded, replayed) };
}

function study(recording: Recording, outcome: ReplayLog): { runs: Map<number, RecordedRun>; recorded: Timed[] } {
  const runs = new Map<number, RecordedRun>();
  const recorded: Timed[] = [];
  const { wholeFrom } = recording;
  for (const record of recording) {
    if (record.kind === "pod") outcome.see(record.pod);
    const run = runs.get(record.run);
    run?.add(upgraded(record));
    if (run && isConclusion(record)) recorded.push(record);
    const mayBegin = !run && isStart(record) && (!wholeFrom || byStamp(record, wholeFrom) >= 0);
    if (mayBegin) runs.set(record.run, new RecordedRun(record));
  }
  return { runs, recorded };
}

function carry(memory: Memory, last: JournalRecord, start: JournalRecord): Memory {
  const shiftMs = start.at - last.at - Math.max(0, start.time - last.time);
  return { ...memory, ends: memory.ends.map((at) => at + shiftMs) };
}
