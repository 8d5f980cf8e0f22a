import type { Conclusion } from "../../../proto/journal.ts";
import { findingKey } from "../../node/pod-state.ts";

/** How the replay parts from the recording, for one pod or, with no `uid`, for the node. */
export interface Difference {
  uid?: string;
  onlyRecorded: string[];
  onlyReplayed: string[];
}

export function compare(recorded: Conclusion[], replayed: Conclusion[]): Difference[] {
  const before = Map.groupBy(recorded, ({ uid }) => uid);
  const after = Map.groupBy(replayed, ({ uid }) => uid);
  return [...new Set([...before.keys(), ...after.keys()])].flatMap((uid) => {
    const [a, b] = [gistsOf(before.get(uid)), gistsOf(after.get(uid))];
    const difference = { uid, onlyRecorded: [...a.difference(b)], onlyReplayed: [...b.difference(a)] };
    return a.symmetricDifference(b).size > 0 ? difference : [];
  });
}

/** Waits and wording are left out: they change with any timing, and touch no pod. */
function gistsOf(conclusions: Conclusion[] = []): Set<string> {
  return new Set(
    conclusions.flatMap((conclusion) => {
      if (conclusion.kind !== "decided") {
        return conclusion.kind === "revised" ? [] : `${conclusion.kind} ${findingKey(conclusion.finding)}`;
      }
      const { decision } = conclusion;
      if (decision.verdict === "wait") return [];
      if (decision.verdict === "act") return `${decision.remedy} for ${decision.reason}`;
      if (decision.remedy) return `would ${decision.remedy} for ${decision.reason}`;
      return `leave despite ${decision.reason} (${decision.code})`;
    }),
  );
}
