import type { Api } from "../harness/api.ts";
import type { Cluster } from "../harness/cluster.ts";
import type { Scene } from "../harness/scene.ts";
import type { Release } from "./dist.ts";
import type { Controller } from "./install.ts";
import type { PodHistory } from "./pod-history.ts";

/** One half of a case, in a namespace of its own. */
export interface Side {
  scene: Scene;
  cluster: Cluster;
  api: Api;
  namespace: string;
  release: Release;
  /** The engine's other releases. */
  others: Release[];
  withAgent: boolean;
  pods: PodHistory;
  /** Prints what was measured. Called before the assertions, so that a failure shows it too. */
  note(text: string): void;
}

/** The cases of a wave run at once, so those that race or time something keep clear of those that load the node. */
export const WAVES = ["races", "timed", "faults", "samples", "bulk", "mix", "alone"] as const;

export interface Case<Seen = unknown> {
  name: string;
  wave: (typeof WAVES)[number];
  /** The agent's configuration. */
  config?: object;
  /** What RBAC forbids the agent. */
  deny?: string[];
  /** Set where the half without the agent would show nothing that another case's does not. */
  agentOnly?: boolean;
  /** The case starts a recorder itself. Any other gets one in its half with the agent. */
  startsRecorder?: boolean;
  /** Why the case cannot run on this release. */
  skip?(release: Release, others: Release[]): string | undefined;
  run(side: Side): Promise<Seen>;
  compare?(without: Seen, withAgent: Seen): void;
}

export interface Suite {
  install(cluster: Cluster, release: Release): Promise<Controller[]>;
  prepare?(side: Side): Promise<void>;
  cases: Case[];
}

export const times = <T>(count: number, make: (index: number) => T) => Array.from({ length: count }, (_, i) => make(i));

/** Such as `18 Succeeded, 2 Failed`. */
export function tally(values: unknown[]) {
  const groups = Map.groupBy(values, String);
  return [...groups].map(([value, members]) => `${members.length} ${value}`).join(", ") || "none";
}

export const seconds = (ms: number) => `${(ms / 1000).toFixed(1)} s`;
