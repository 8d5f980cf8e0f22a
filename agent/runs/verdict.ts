import type { Config } from "../../proto/config.ts";
import { SECOND } from "../base/clock.ts";
import { msOf } from "../base/time.ts";
import { isCause } from "../model/causes/cause.ts";
import type { Kind, RunId } from "../model/kinds.ts";
import { isTerminal } from "../model/pod.ts";
import { configFor } from "../model/policy.ts";
import type { RunObject } from "../model/run.ts";
import type { Assessment } from "./assess-run.ts";
import { assessRun } from "./assess-run.ts";
import type { Evidence } from "./evidence.ts";
import { gatherEvidence, ownerOf } from "./evidence.ts";
import type { RunIndex } from "./run-index.ts";

export interface Judgement extends Assessment {
  /** For a schedule, that of its latest run, unless the schedule itself is what is blocked. */
  evidence: Evidence;
}

/** The verdict on one run. `explain` and `stuck` both get theirs here. */
export function judge(index: RunIndex, id: RunId, config: Config, nowMs: number): Judgement {
  const own = gatherEvidence(index, id, nowMs);
  const evidence = id.kind.starts ? withLatestRun(index, own, id.kind.starts.kind, nowMs) : own;
  return { evidence, ...assessRun(evidence, configFor(config, id.namespace), nowMs) };
}

/** A schedule takes its latest run's verdict. If that run has ended and the next is blocked, it reports the blockage. */
function withLatestRun(index: RunIndex, schedule: Evidence, kind: Kind, nowMs: number): Evidence {
  const name = latestRunName(schedule, index.ownedBy(schedule.id, kind));
  if (!name) return schedule;
  const latest = gatherEvidence(index, { ...schedule.id, kind, name }, nowMs);
  const { cause } = schedule.run;
  if (cause?.isStuck && latest.run.phase !== "active" && latest.pods.every(({ snapshot }) => isTerminal(snapshot)))
    return schedule;
  if (!cause || isCause(cause, "NotDue")) return latest;
  return { ...latest, run: { ...latest.run, notes: [...(latest.run.notes ?? []), cause] } };
}

/** A history limit of 0 deletes a run that succeeds, and can leave an older one that failed. That is not the latest. */
export function latestRunName({ id, uid, run }: Evidence, runs: RunObject[]): string | undefined {
  const createdMs = ({ metadata }: RunObject): number => msOf(metadata?.creationTimestamp) ?? 0;
  const [latest] = runs
    .filter((each) => ownerOf(each, id.kind)?.uid === uid)
    .sort((a, b) => createdMs(b) - createdMs(a));
  return latest && createdMs(latest) >= (run.startedMs ?? 0) - SECOND ? latest.metadata?.name : undefined;
}
