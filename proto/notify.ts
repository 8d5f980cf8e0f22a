import type { CauseClass, Reason } from "./findings.ts";

/** Notifications: the routes, what a webhook is sent, and what `doctor` reads. Times are in RFC 3339. */

export const RUN_EVENTS = ["failed", "stuck", "recovered"] as const;
export type RunEvent = (typeof RUN_EVENTS)[number];

/** It has a URL, or the name of a Secret in the recorder's namespace that holds one. */
export interface Receiver {
  format: "slack" | "webhook";
  url?: string;
  secret?: string;
}

/** It is no part of `Config`, which agents store in their journals. */
export interface Route {
  /** Names, in which `*` stands for any text. */
  namespaces: string[];
  on: RunEvent[];
  receiver: Receiver;
}

/** The body of a webhook's POST. Within a version, fields and events may be added. */
export type Message = {
  version: 1;
  /** The same if the message is sent again. It is also in the header `Idempotency-Key`. */
  id: string;
  time: string;
} & (RunNews | Digest | { event: "test" });

/** Its sentences quote only names. `…` stands for any text that may be a parameter, or come from a log or a message. */
export interface OutwardCause {
  reason: Reason;
  class: CauseClass;
  summary: string;
  fix?: string;
}

export interface RunNews {
  event: RunEvent;
  namespace: string;
  /** Such as `Workflow`, or a declared engine's name. */
  kind: string;
  name: string;
  template: string;
  /** The first step that has the cause. */
  step?: string;
  /** Absent for `recovered`. */
  cause?: OutwardCause;
  /** Whether none of the template's recent runs failed, or was sent as stuck, in this way. Absent where that is unknown. */
  isNew?: boolean;
  /** Tells more, in a POSIX shell. */
  command: string;
}

/** The runs that had no message of their own. */
export interface Digest {
  event: "digest";
  /** When the first was held back. */
  since: string;
  /** How many there are. Those beyond its ten groups are only counted here. */
  runs: number;
  groups: DigestGroup[];
}

export interface DigestGroup extends Pick<RunNews, "event" | "namespace" | "cause" | "command"> {
  runs: number;
  /** The names of the first few. */
  examples: string[];
}

/** The Lease that holds what has been sent and what waits is named as the recorder's, with this suffix. */
export const NOTIFY_LEASE_SUFFIX = "-notify";
export const NOTIFY_STATE_ANNOTATION = "history.stepwarden/notify-state";

/** On the recorder's Lease, if it has routes: a `NotifyStatus` in JSON. */
export const NOTIFY_STATUS_ANNOTATION = "history.stepwarden/notify";
/** On the same: a word that asks for a test message to each receiver. */
export const NOTIFY_TEST_ANNOTATION = "history.stepwarden/notify-test";

export interface NotifyStatus {
  receivers: { name: string; queued: number; problem?: string; sentAt?: string; testProblem?: string }[];
  /** The routes' namespaces that the recorder does not watch. */
  unwatched?: string[];
  /** The word of the last test that is over. */
  tested?: string;
  /** Why its state cannot be stored. */
  problem?: string;
}
