import type { Config } from "../../../proto/config.ts";
import type { Conclusion, JournalRecord, Memory } from "../../../proto/journal.ts";
import type { PodSnapshot } from "../../../proto/snapshot.ts";
import { UserError } from "../../base/errors.ts";
import { plural } from "../../base/text.ts";
import { byStamp, isStart, type StartRecord } from "../order.ts";
import type { Recording } from "../read.ts";
import { compare, type Difference } from "./compare.ts";
import { type Audience, Rerun } from "./rerun.ts";
import { isConclusion } from "./script.ts";

/** Where the replay had to assume something, or can say no more. */
export interface Note {
  kind: "note";
  uid?: string;
  text: string;
}

export interface Replay {
  steps: ((Conclusion | Note) & { time: number })[];
  differences: Difference[];
  /** Each pod's last snapshot. */
  pods: Map<string, PodSnapshot>;
}

/**
 * Runs the rules over a recording, under `config` or else under each run's own. `defaults` fill in what an earlier
 * version's configuration lacks.
 */
export function replay(recording: Recording, defaults: Config, config?: Config): Replay {
  const { records } = recording;
  const from = recording.wholeFrom ?? records.find(isStart);
  if (!from) throw new UserError("the recording has no start or checkpoint to begin at");
  const outcome = new Outcome(records);
  const recorded: Conclusion[] = [];
  let handedOn: { memory: Memory; last: JournalRecord } | undefined;
  for (const run of Map.groupBy(records, (record) => record.run).values()) {
    const start = run.filter(isStart).find((record) => byStamp(record, from) >= 0);
    const last = run.at(-1);
    if (!start || !last) continue;
    const ownConfig = { ...defaults, ...start.config, rules: { ...defaults.rules, ...start.config.rules } };
    outcome.noteHoles(start, run);
    const memory = config && handedOn ? carry(handedOn.memory, handedOn.last, start) : start.memory;
    const rerun = new Rerun(run, {
      start: { ...start, config: ownConfig },
      config: config ?? ownConfig,
      memory,
      audience: outcome,
    });
    rerun.play();
    handedOn = { memory: rerun.fold.memory, last };
    for (const record of run) if (isConclusion(record) && record.seq > start.seq) recorded.push(record);
  }
  if (handedOn) outcome.close(handedOn.memory, handedOn.last.time);
  const { steps, pods } = outcome;
  return {
    steps,
    pods,
    differences: compare(
      recorded,
      steps.filter((step) => step.kind !== "note"),
    ),
  };
}

function carry(memory: Memory, last: JournalRecord, start: StartRecord): Memory {
  const shiftMs = start.at - last.at - Math.max(0, start.time - last.time);
  return { ...memory, ends: memory.ends.map((at) => at + shiftMs) };
}

class Outcome implements Audience {
  readonly steps: Replay["steps"] = [];
  readonly pods: Replay["pods"] = new Map();
  readonly parted: Audience["parted"] = new Map();
  private readonly noted = new Set<string>();

  constructor(records: JournalRecord[]) {
    for (const record of records) if (record.kind === "pod") this.pods.set(record.uid, record.pod);
  }

  conclude(conclusion: Conclusion, time: number): void {
    this.steps.push({ ...conclusion, time });
  }

  note(uid: string | undefined, time: number, text: string): void {
    if (!this.noted.has(`${uid}/${text}`)) this.steps.push({ kind: "note", uid, time, text });
    this.noted.add(`${uid}/${text}`);
  }

  noteHoles(start: StartRecord, run: JournalRecord[]): void {
    const kept = run.filter((record) => record.seq > start.seq && record.kind !== "checkpoint").length;
    const missing = (run.at(-1)?.seq ?? 0) - start.seq - kept;
    if (start.kind === "checkpoint") {
      this.note(
        undefined,
        start.time,
        "The start of this run has been dropped, so waits that were under way begin anew.",
      );
    }
    if (missing > 0) {
      const text = `This run lacks ${plural(missing, "record")}, dropped or damaged. Healthy pods and progress go first.`;
      this.note(undefined, start.time, text);
    }
  }

  close(memory: Memory, time: number): void {
    for (const [uid, how] of this.parted) {
      const phase = this.pods.get(uid)?.phase;
      if (how !== "ended-in-replay" || (phase !== "Succeeded" && phase !== "Running")) continue;
      this.note(uid, time, `These rules end this pod, and the recording last shows it ${phase}.`);
    }
    for (const [uid, { decision }] of Object.entries(memory.pods)) {
      if (decision?.verdict === "wait") this.note(uid, time, "The recording ends before this wait does.");
    }
  }
}
