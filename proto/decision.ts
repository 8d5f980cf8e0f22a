import type { Reason } from "./findings.ts";
import type { ResizeRefusal } from "./resize.ts";

export const REMEDIES = ["evict", "fail"] as const;
export type Remedy = (typeof REMEDIES)[number];

export type WaitCode = "grace" | "evidence" | "next-failure" | "stale-view" | "node-warming" | "rate-limit" | "retry";

export type RefusalCode =
  | "report-only"
  | "dry-run"
  | "kept"
  | "paused"
  | "main-succeeded"
  | "work-in-progress"
  | "not-the-node"
  | "daemon"
  | "budget-spent"
  | "budget-unknown"
  | "not-replaced"
  | "engine-cannot-take-it"
  | "breaker-open"
  | "disruption-budget"
  | "forbidden"
  | "ceiling"
  | "would-restart"
  | "already-resized"
  | "autoscaled"
  | "critical"
  | ResizeRefusal;

interface Grounds {
  /** The finding that the decision is about. */
  reason: Reason;
  /** One clause for a person. */
  why: string;
  /** The name of the policy that sets this rule in the pod's namespace, if one does. */
  policy?: string;
  /** Beside `wait` and `refuse`: the container from which a raise is withheld. */
  container?: string;
}

/** What to do about a pod. Logs, Events, `--dry-run`, `explain` and `replay` all print this value. */
export type Decision =
  | (Grounds & { verdict: "wait"; code: WaitCode })
  | (Grounds & { verdict: "refuse"; code: RefusalCode; remedy?: Remedy })
  | (Grounds & { verdict: "act"; remedy: Remedy })
  /**
   * `refusal`: the kubelet has refused a larger raise, which this cuts down or takes back. `requestBytes`: this gives
   * back a raise that is no longer needed. Otherwise `toBytes` is the most to ask for, if there is room.
   */
  | (Grounds & {
      verdict: "resize";
      container: string;
      fromBytes: number;
      toBytes: number;
      refusal?: ResizeRefusal;
      requestBytes?: number;
    });

/**
 * How an attempt to end a pod came out. `abandoned`: the pod or the evidence changed first.
 * `unsure`: the API server gave no clear answer, so the pod itself will tell.
 */
export type Outcome = "done" | "abandoned" | "disruption-budget" | "forbidden" | "unsure";
