import type { FactName, Facts } from "../../../proto/observation.ts";
import type { PodState } from "../core/pod-state.ts";

/** Reads one fact that no watch delivers: when a rule needs it, and by its own schedule while it has a topic. */
export interface Probe<Name extends FactName = FactName> {
  name: Name;
  /** Limits this probe's reads on the node. One that reads only a few of the node's files needs no limit. */
  perSecond?: number;
  schedule?: {
    /** What there is to look for in this pod, if anything. A new topic starts the schedule over. */
    topic(state: PodState): string | undefined;
    /** The pause before the next read, given how many reads the topic has had. */
    gapMs(state: PodState, reads: number): number;
    /** Puts reads off to the next multiple of this, so that many pods share one wake-up. */
    gridMs?(state: PodState): number;
  };
  /** Resolves to nothing where it could not be read. It is then tried again, with backoff. */
  read(state: PodState): Promise<Facts[Name] | undefined> | Facts[Name] | undefined;
}
