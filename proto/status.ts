import type { Decision, Remedy } from "./decision.ts";
import type { StoredFinding } from "./findings.ts";
import type { PodSnapshot } from "./snapshot.ts";

/** The socket in the state folder on which a running agent answers HTTP GET with a `NodeStatus`. */
export const STATUS_SOCKET = "agent.sock";

export interface NodeStatus extends AgentFolders {
  version: 1;
  agentVersion: string;
  node: string;
  dryRun: boolean;
  landlock?: Confinement;
  /** Whether the agent's view of the node is current. */
  watching: boolean;
  /** The parts of the agent that do not work at present, one sentence each. */
  degraded: string[];
  finding?: StoredFinding;
  steps: StepStatus[];
}

/** Whether Landlock keeps the agent from writing outside its state folder, and if not, why. */
export interface Confinement {
  inForce: boolean;
  cause?: "kernel" | "seccomp" | "plugin" | "failed";
  error?: string;
}

export interface StepStatus extends Pick<PodSnapshot, "uid" | "name" | "namespace" | "engine" | "owner" | "phase"> {
  deleting: boolean;
  /** `perSecond` and `leftMs` need two readings. */
  progress?: { done: number; total: number; perSecond?: number; leftMs?: number };
  /** What its containers use now. Memory is without page cache, and `cores` needs two readings. */
  usage?: { memoryBytes: number; cores?: number };
  findings: StoredFinding[];
  decision?: Decision;
  /** Until the agent next looks at a waiting decision. */
  waitMs?: number;
  ended?: Remedy;
}

/** The folders that the agent reads, as it sees them. */
export interface AgentFolders {
  kubeletDir: string;
  cgroupDir: string;
  podLogsDir?: string;
  /** The node's `/proc`. Without it no process is looked at. */
  procDir?: string;
}
