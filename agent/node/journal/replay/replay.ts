import type { Config } from "../../../../proto/config.ts";
import type { Checkpoint, JournalRecord } from "../../../../proto/journal.ts";
import { UserError } from "../../../base/errors.ts";
import { byStamp, isStart } from "../order.ts";
import type { Recording } from "../read.ts";
import { upgraded } from "../upgrade.ts";
import { AgentLifetime, isConclusion } from "./agent-lifetime.ts";
import { compare, type Difference, FirstConclusions } from "./compare.ts";
import { LifetimeReplay } from "./lifetime-replay.ts";
import { type ReplayEntry, ReplayLog } from "./replay-log.ts";

/**
 * Runs the rules over a recording, under `config` or else under each run's own. `defaults` fill in what an earlier
 * version's configuration lacks. No step is kept once it has been given, since a full journal has too many.
 */
export class Replay {
  private readonly outcome = new ReplayLog();
  private readonly runs = new Map<number, AgentLifetime>();
  private readonly recorded = new FirstConclusions();
  private readonly replayed = new FirstConclusions();

  constructor(
    private readonly recording: Recording,
    private readonly defaults: Config,
    private readonly config?: Config,
  ) {
    const { wholeFrom } = recording;
    for (const record of recording) {
      if (record.kind === "pod") this.outcome.pods.add(record.pod);
      const run = this.runs.get(record.run);
      run?.add(upgraded(record));
      if (run && isConclusion(record)) this.recorded.add(record);
      const mayBegin = !run && isStart(record) && (!wholeFrom || byStamp(record, wholeFrom) >= 0);
      if (mayBegin) this.runs.set(record.run, new AgentLifetime(record));
    }
    if (this.runs.size === 0) throw new UserError("the recording has no start or checkpoint to begin at");
  }

  get pods(): ReplayLog["pods"] {
    return this.outcome.pods;
  }

  /** Runs the rules as it is iterated, which can be done once. */
  *steps(): Generator<ReplayEntry> {
    let rerun: LifetimeReplay | undefined;
    for (const record of this.recording) {
      const run = this.runs.get(record.run);
      if (!run) continue;
      if (run !== rerun?.run) rerun = this.begin(run, rerun);
      rerun.take(upgraded(record));
      yield* this.takeSteps();
    }
    if (rerun) this.outcome.close(rerun.finish(), rerun.run.last.time);
    yield* this.takeSteps();
  }

  /** Complete once `steps` has ended. */
  differences(): Difference[] {
    return compare(this.recorded, this.replayed);
  }

  private begin(run: AgentLifetime, previous: LifetimeReplay | undefined): LifetimeReplay {
    const { defaults, config, outcome } = this;
    const { start } = run;
    const handedOn = previous?.finish();
    const memory = config && previous && handedOn ? carry(handedOn, previous.run.last, start) : start.memory;
    const [rules, limits] = [
      { ...defaults.rules, ...start.config.rules },
      { ...defaults.limits, ...start.config.limits },
    ];
    const own = { ...defaults, ...start.config, rules, limits };
    outcome.noteHoles(run);
    return new LifetimeReplay(run, { config: config ?? own, liveConfig: own, memory, outcome });
  }

  private takeSteps(): ReplayEntry[] {
    const steps = this.outcome.steps.splice(0);
    for (const step of steps) if (step.kind !== "note") this.replayed.add(step);
    return steps;
  }
}

function carry(memory: Checkpoint, last: JournalRecord, start: JournalRecord): Checkpoint {
  const shiftMs = start.at - last.at - Math.max(0, start.time - last.time);
  return { ...memory, ends: memory.ends.map((at) => at + shiftMs) };
}
