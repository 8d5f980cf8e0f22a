import type { Config } from "../../../proto/config.ts";
import type { JournalRecord, Memory } from "../../../proto/journal.ts";
import { UserError } from "../../base/errors.ts";
import { byStamp, isStart } from "../order.ts";
import type { Recording } from "../read.ts";
import { compare, type Difference, type Timed } from "./compare.ts";
import { Outcome } from "./outcome.ts";
import { Rerun } from "./rerun.ts";
import { isConclusion, Script } from "./script.ts";

export interface Replay extends Pick<Outcome, "steps" | "pods"> {
  differences: Difference[];
}

/**
 * Runs the rules over a recording, under `config` or else under each run's own. `defaults` fill in what an earlier
 * version's configuration lacks.
 */
export function replay(recording: Recording, defaults: Config, config?: Config): Replay {
  const outcome = new Outcome();
  const { scripts, recorded } = study(recording, outcome);
  let rerun: Rerun | undefined;
  for (const record of recording) {
    const script = scripts.get(record.run);
    if (!script) continue;
    if (script !== rerun?.script) {
      const { start } = script;
      const handedOn = rerun?.finish();
      const memory = config && rerun && handedOn ? carry(handedOn, rerun.script.last, start) : start.memory;
      const own = { ...defaults, ...start.config, rules: { ...defaults.rules, ...start.config.rules } };
      outcome.noteHoles(script);
      rerun = new Rerun(script, {
        config: config ?? own,
        isTrial: !Bun.deepEquals(config ?? own, own),
        memory,
        outcome,
      });
    }
    rerun.take(record);
  }
  if (!rerun) throw new UserError("the recording has no start or checkpoint to begin at");
  outcome.close(rerun.finish(), rerun.script.last.time);
  const { steps, pods } = outcome;
  const replayed = steps.filter((step) => step.kind !== "note");
  return { steps, pods, differences: compare(recorded, replayed) };
}

function study(recording: Recording, outcome: Outcome): { scripts: Map<number, Script>; recorded: Timed[] } {
  const scripts = new Map<number, Script>();
  const recorded: Timed[] = [];
  const { wholeFrom } = recording;
  for (const record of recording) {
    if (record.kind === "pod") outcome.see(record.pod);
    const script = scripts.get(record.run);
    script?.add(record);
    if (script && isConclusion(record)) recorded.push(record);
    const mayBegin = !script && isStart(record) && (!wholeFrom || byStamp(record, wholeFrom) >= 0);
    if (mayBegin) scripts.set(record.run, new Script(record));
  }
  return { scripts, recorded };
}

function carry(memory: Memory, last: JournalRecord, start: JournalRecord): Memory {
  const shiftMs = start.at - last.at - Math.max(0, start.time - last.time);
  return { ...memory, ends: memory.ends.map((at) => at + shiftMs) };
}
