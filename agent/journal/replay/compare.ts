import type { Conclusion } from "../../../proto/journal.ts";
import { formatDuration } from "../../base/units.ts";
import { findingKey } from "../../core/pod-state.ts";
import { NEAR_MS } from "./recorded-run.ts";

export type Timed = Conclusion & { time: number };

/** How the replay differs from the recording, for one pod or, with no `uid`, for the node. */
export interface Difference {
  uid?: string;
  onlyRecorded: string[];
  onlyReplayed: string[];
}

export function compare(recorded: Timed[], replayed: Timed[]): Difference[] {
  const before = Map.groupBy(recorded, ({ uid }) => uid);
  const after = Map.groupBy(replayed, ({ uid }) => uid);
  return [...new Set([...before.keys(), ...after.keys()])].flatMap((uid) => {
    const [live, rerun] = [firstOfEach(before.get(uid)), firstOfEach(after.get(uid))];
    const onlyRecorded = [...live.keys()].filter((gist) => !rerun.has(gist));
    const onlyReplayed = [...rerun].flatMap(([gist, step]) => {
      const twin = live.get(gist);
      if (!twin) return gist;
      const byMs = step.time - twin.time;
      const isMoved = step.kind === "decided" && "remedy" in step.decision && Math.abs(byMs) > NEAR_MS;
      return isMoved ? `${gist}, ${formatDuration(Math.abs(byMs))} ${byMs < 0 ? "sooner" : "later"}` : [];
    });
    return onlyRecorded.length + onlyReplayed.length > 0 ? { uid, onlyRecorded, onlyReplayed } : [];
  });
}

function firstOfEach(conclusions: Timed[] = []): Map<string, Timed> {
  const firsts = new Map<string, Timed>();
  for (const conclusion of conclusions) {
    const gist = gistOf(conclusion);
    if (gist && !firsts.has(gist)) firsts.set(gist, conclusion);
  }
  return firsts;
}

/** Waits and wording are left out: they change with any timing, and touch no pod. */
function gistOf(conclusion: Conclusion): string | undefined {
  if (conclusion.kind === "revised") return undefined;
  if (conclusion.kind !== "decided") return `${conclusion.kind} ${findingKey(conclusion.finding)}`;
  const { decision } = conclusion;
  if (decision.verdict === "wait") return undefined;
  if (decision.verdict === "act") return `${decision.remedy} for ${decision.reason}`;
  if (decision.remedy) return `would ${decision.remedy} for ${decision.reason}`;
  return `leave despite ${decision.reason} (${decision.code})`;
}
