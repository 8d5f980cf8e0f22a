import type { CauseClass, Reason, StoredFinding } from "../../proto/findings.ts";
import type { FactName } from "../../proto/observation.ts";
import { formatMessage } from "./finding.ts";

/**
 * What ending the pod would lose. `dead`: nothing, since it can never run. `may-start`: its chance to start on this
 * node. `blocked`: the same, but its rule says to fail it rather than replace it. `running`: the work that it is doing.
 * `superseded`: an attempt that its engine has already replaced.
 */
export type Prognosis = "dead" | "may-start" | "blocked" | "running" | "superseded";

/** Both are whole sentences. The summary follows the reason and a colon, so it starts in lower case. */
export interface Wording {
  summary: string;
  fix: string;
}

type Details = Pick<StoredFinding, "class" | "cause" | "subject" | "container" | "containers" | "limitBytes" | "size">;

/** What a rule sees at this moment. It becomes a finding once it has lasted for the rule's wait. */
export interface Symptom extends Wording, Details {
  /** Absent where the symptom is no reason to end the pod. */
  prognosis?: Prognosis;
  /** Why the pod is left alone although its rule says `end`. */
  spared?: { code: "not-the-node" | "work-in-progress"; why: string };
  /** What `action: fail` goes by. */
  blockage?: Blockage;
  /** When the condition began or will begin, if the evidence says so. Otherwise, when it was first seen. */
  since?: number;
  /** When the pod last showed signs of life, which restarts the wait before it is ended. */
  aliveAt?: number;
  /** When it was last seen to fail, for a pod that could have recovered since without showing it. */
  failedAt?: number;
  /** The fact that the symptom rests on. No watch delivers it, so it is read again before acting. */
  evidence?: FactName;
  /** Further facts that could show the symptom to be false. They, too, are read again before acting. */
  recheck?: FactName[];
  /** The pod's own status is enough to report it, and `evidence` matters only for ending the pod. */
  provenByStatus?: true;
  /** It keeps the pod from starting, so it is reported without its wait if the pod fails or is deleted first. */
  explainsEnd?: true;
  /** The step last made progress at this time. The finding clears, and its wait starts over. */
  progressedAt?: number;
  /** The fault is the node's, and counts towards the breaker under this name. */
  nodeCause?: string;
}

/** Something that keeps a pod from starting. Under `fail`, its other fields take the place of the symptom's. */
export interface Blockage extends Pick<Symptom, "spared" | "failedAt" | "evidence" | "recheck"> {
  /** It lasts until someone changes the spec or supplies what is missing. Any other cause may pass by itself. */
  isCertain: boolean;
}

/** The symptom's class, if it has one, overrules its rule's. */
export function toStored(rule: { reason: Reason; class: CauseClass }, symptom: Wording & Details): StoredFinding {
  const { reason } = rule;
  const { summary, fix, cause, subject = "", container, containers, limitBytes, size } = symptom;
  return {
    ...{ reason, message: formatMessage({ reason, summary, fix }), summary, fix },
    ...{ class: symptom.class ?? rule.class, subject },
    ...(cause && { cause }),
    ...(container && { container }),
    ...(containers && { containers }),
    ...(limitBytes !== undefined && { limitBytes }),
    ...(size && { size }),
  };
}
