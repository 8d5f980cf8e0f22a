import type { Config } from "../../../proto/config.ts";
import type { PodCheckpoint } from "../../../proto/journal.ts";
import type { FactName, FactObservation, Facts } from "../../../proto/observation.ts";
import type { PodSnapshot } from "../../../proto/snapshot.ts";
import type { AgentFolders, StepStatus } from "../../../proto/status.ts";
import type { Check } from "../../base/check.ts";
import type { Api } from "../../kube/api.ts";
import type { Right } from "../../kube/rights.ts";
import type { EngineBehaviour } from "../../model/engine.ts";
import type { PodState } from "../core/pod-state.ts";
import type { SinkContext } from "../sinks/context.ts";
import type { Cgroups } from "./cgroups/cgroups.ts";
import type { Probe } from "./probe.ts";

/** Something that the agent reads. */
export interface Source<Yielded extends FactName = never> {
  facts: { [Name in Yielded]: FactDeclaration<Facts[Name]> };
  /** The host's folders that it reads, by the name of the DaemonSet's volume. */
  mounts?: ("pods" | "cgroups" | "logs")[];
  rights?(config: Config): Right[];
  /** What `doctor` checks on the node, besides the rights. */
  checks?(context: CheckContext): Check[];
  start?(context: SourceContext): (Reader | Probe)[];
}

export interface FactDeclaration<Value> {
  /** What is read to learn it, as in "the pod's Events must be read first". */
  origin: string;
  /** A line for the timeline, or nothing for a reading that shows nothing. */
  describe?(value: Value): string;
  /**
   * How long the journal keeps a reading. `trouble`: as long as findings, and the pod's history with it. `evidence`,
   * the default: as long as findings if the pod has trouble. `sample`: briefly, unless it is the last before trouble.
   */
  retention?(value: Value): "trouble" | "evidence" | "sample";
  /** What `replay --config` assumes where the live agent never read it: the usual value, or one that ends no pod. */
  assumed?: [value: Value, words: string];
}

export interface CheckContext extends AgentFolders {
  config: Config;
  /** This node's running pods, if the API server could be asked. */
  uids: string[];
}

export interface SourceContext extends Omit<AgentFolders, "cgroupDir"> {
  api: Api;
  config: Config;
  dryRun: boolean;
  recorderLease?: string;
  cgroups: Cgroups;
  sinks: SinkContext;
  nodeType?(): string | undefined;
  engineOf(pod: PodSnapshot): EngineBehaviour;
  /** What the agent's last run knew of a pod. */
  remembered(uid: string): PodCheckpoint | undefined;
  observe(observation: FactObservation): void;
  /** Called with nothing once the part works again. */
  onDegraded(part: string, problem: string | undefined): void;
}

/** Follows pods by its own means. A fact that is simply read from time to time needs only a `Probe`. */
export interface Reader {
  /** Called whenever the rules have looked at a pod, and for the last time when it has gone. */
  review(state: PodState): void;
  /** Called when only fields that the agent writes have changed. */
  reviewWrittenFields?(state: PodState): void;
  /** Called when a cgroup is made for a pod that the watch has not shown. It may turn out to be a step. */
  beginEarly?(uid: string): void;
  /** Called once that pod has been reviewed, or is taken not to be a step. */
  endEarly?(uid: string): void;
  statusOf?(uid: string): Partial<StepStatus>;
  /** Called when the agent begins to shut down. A reader without it is stopped at that point. */
  flush?(): Promise<void>;
  stop(): void;
}
