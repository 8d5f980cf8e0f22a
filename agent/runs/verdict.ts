import type { Config } from "../../proto/config.ts";
import { SECOND } from "../base/clock.ts";
import { msOf } from "../base/time.ts";
import { isCause } from "../model/causes/cause.ts";
import type { RunId } from "../model/kinds.ts";
import { isTerminal } from "../model/pod.ts";
import { configFor } from "../model/policy.ts";
import type { RunObject } from "../model/run.ts";
import { type Assessment, assessRun } from "./assess-run.ts";
import { type Evidence, gatherEvidence, ownerOf } from "./evidence.ts";
import { followReferences } from "./references.ts";
import { keyOfRun, type RunIndex } from "./run-index.ts";

export interface Judgement extends Assessment {
  /** For a schedule, that of its latest run, unless the schedule itself is what is blocked. */
  evidence: Evidence;
  /** Those of the objects that its steps refer to, and that theirs do. */
  followed: Judgement[];
}

/** A chain of references ends here. */
export const DEEPEST_REFERENCE = 8;

/** The verdict on one run. `explain` and `stuck` both get theirs here. */
export function judge(index: RunIndex, id: RunId, config: Config, nowMs: number): Judgement {
  const assess = (evidence: Evidence): Judgement => assessFollowing(index, evidence, config, nowMs);
  const own = gatherEvidence(index, id, nowMs);
  const kind = id.kind.starts?.kind;
  const name = kind && latestRunName(own, index.ownedBy(id, kind));
  if (!kind || !name) return assess(own);
  // A schedule takes its latest run's verdict, unless the next run cannot start.
  const latest = gatherEvidence(index, { ...id, kind, name }, nowMs);
  const { cause } = own.run;
  if (!cause || isCause(cause, "NotDue")) return assess(latest);
  const noted = assess({ ...latest, run: { ...latest.run, notes: [...(latest.run.notes ?? []), cause] } });
  const hasEnded = latest.run.phase !== "active" && latest.pods.every(({ snapshot }) => isTerminal(snapshot));
  // A run that is stuck is itself the reason why it blocks the schedule.
  const isOverdue =
    isCause(cause, "ScheduleMissed") || (isCause(cause, "ScheduleBlocked") && noted.verdict !== "stuck");
  return cause.isStuck && (hasEnded || isOverdue) ? assess(own) : noted;
}

/** Each object is judged once, and one that is still being judged is not followed, so references may form a circle. */
function assessFollowing(index: RunIndex, root: Evidence, config: Config, nowMs: number): Judgement {
  const judged = new Map<string, Judgement | undefined>([[keyOfRun(root.id), undefined]]);
  const assess = (own: Evidence, depth: number): Judgement => {
    const evidence = followReferences(index, own, (id) => {
      const key = keyOfRun(id);
      if (!judged.has(key) && depth < DEEPEST_REFERENCE) {
        judged.set(key, undefined);
        judged.set(key, assess(gatherEvidence(index, id, nowMs), depth + 1));
      }
      return judged.get(key);
    });
    return { evidence, followed: [], ...assessRun(evidence, configFor(config, root.id.namespace), nowMs) };
  };
  return { ...assess(root, 0), followed: [...judged.values()].flatMap((each) => each ?? []) };
}

/** A history limit of 0 deletes a run that succeeds, and can leave an older one that failed. That is not the latest. */
export function latestRunName({ id, uid, run }: Evidence, runs: RunObject[]): string | undefined {
  const createdMs = ({ metadata }: RunObject): number => msOf(metadata?.creationTimestamp) ?? 0;
  const [latest] = runs
    .filter((each) => ownerOf(each, id.kind)?.uid === uid)
    .sort((a, b) => createdMs(b) - createdMs(a));
  return latest && createdMs(latest) >= (run.startedMs ?? 0) - SECOND ? latest.metadata?.name : undefined;
}
