import type { Conclusion } from "../../../../proto/journal.ts";
import { formatDuration, formatSize } from "../../../base/units.ts";
import { findingKey } from "../../core/pod-state.ts";
import { NEAR_MS } from "./agent-lifetime.ts";

/** How the replay differs from the recording, for one pod or, with no `uid`, for the node. */
export interface Difference {
  uid?: string;
  onlyRecorded: string[];
  onlyReplayed: string[];
}

interface First {
  gist: string;
  time: number;
  isRemedy: boolean;
}

/** By pod, when each different conclusion was first reached. */
export class FirstConclusions {
  readonly byPod = new Map<string | undefined, First[]>();
  /** Many pods have the same conclusions, and share one copy of each text. */
  private readonly gists = new Map<string, string>();

  add(conclusion: Conclusion & { time: number }): void {
    const { uid, time } = conclusion;
    const text = gistOf(conclusion);
    const firsts = this.byPod.get(uid) ?? [];
    if (!text || firsts.some(({ gist }) => gist === text)) return;
    const gist = this.gists.getOrInsert(text, text);
    const isRemedy = conclusion.kind === "decided" && "remedy" in conclusion.decision;
    this.byPod.set(uid, firsts.concat({ gist, time, isRemedy }));
  }
}

export function compare(recorded: FirstConclusions, replayed: FirstConclusions): Difference[] {
  return [...new Set([...recorded.byPod.keys(), ...replayed.byPod.keys()])].flatMap((uid) => {
    const [live, rerun] = [recorded.byPod.get(uid) ?? [], replayed.byPod.get(uid) ?? []];
    const onlyRecorded = live.flatMap(({ gist }) => (rerun.some((other) => other.gist === gist) ? [] : gist));
    const onlyReplayed = rerun.flatMap(({ gist, time, isRemedy }) => {
      const twin = live.find((other) => other.gist === gist);
      if (!twin) return gist;
      const byMs = time - twin.time;
      const isMoved = isRemedy && Math.abs(byMs) > NEAR_MS;
      return isMoved ? `${gist}, ${formatDuration(Math.abs(byMs))} ${byMs < 0 ? "sooner" : "later"}` : [];
    });
    return onlyRecorded.length + onlyReplayed.length > 0 ? { uid, onlyRecorded, onlyReplayed } : [];
  });
}

/** Waits and wording are left out: they change with any timing, and touch no pod. */
function gistOf(conclusion: Conclusion): string | undefined {
  if (conclusion.kind === "revised") return undefined;
  if (conclusion.kind !== "decided") return `${conclusion.kind} ${findingKey(conclusion.finding)}`;
  const { decision } = conclusion;
  if (decision.verdict === "wait") return undefined;
  if (decision.verdict === "resize")
    return `resize of "${decision.container}" to ${formatSize(decision.toBytes)} for ${decision.reason}`;
  if (decision.verdict === "act") return `${decision.remedy} for ${decision.reason}`;
  if (decision.remedy) return `would ${decision.remedy} for ${decision.reason}`;
  return `leave despite ${decision.reason} (${decision.code})`;
}
