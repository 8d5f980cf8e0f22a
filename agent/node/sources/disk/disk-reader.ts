import type { Facts } from "../../../../proto/observation.ts";
import { briefOf } from "../../../base/errors.ts";
import { isTerminal } from "../../../model/pod.ts";
import type { PodState } from "../../core/pod-state.ts";
import { DEFAULT_POD_LOGS_DIR } from "../logs/paths.ts";
import type { Reader, SourceContext } from "../source.ts";
import type { MemoryReader } from "../usage/counters.ts";
import type { PodSampler } from "../usage/pod-sampler.ts";
import { NodeDisk } from "./node-disk.ts";
import { PodDisk } from "./pod-disk.ts";
import { WalkScheduler } from "./walk-scheduler.ts";

export type DiskResult = Facts["disk"] & { nodeBytes?: number };

/** Measures each step's disk use. The samples of its cgroups tell when a container comes or goes. */
export class DiskReader implements Reader {
  private readonly pods = new Map<PodState, PodDisk>();
  private readonly results = new WeakMap<PodState, Facts["disk"]>();
  readonly scheduler: WalkScheduler | undefined;

  constructor(
    private readonly context: SourceContext,
    private readonly counters: MemoryReader,
  ) {
    const { config, kubeletDir, podLogsDir = DEFAULT_POD_LOGS_DIR, sinks, onDegraded } = context;
    if (!config.readKubeletDir) return;
    const disk = new NodeDisk([`${kubeletDir}/pods`, ...(config.readPodLogs ? [podLogsDir] : [])]);
    const onUnable = (error: unknown): void => onDegraded("disk", `disk use cannot be measured (${briefOf(error)})`);
    this.scheduler = new WalkScheduler(sinks.clock, disk, onUnable);
  }

  review(state: PodState): void {
    const pod = this.pods.get(state);
    if (!state.gone && !isTerminal(state.pod)) {
      if (!pod) this.pods.set(state, new PodDisk(state, this.context, this.counters, this.scheduler));
    } else if (pod) {
      this.pods.delete(state);
      pod.stop();
      pod.notify();
      this.results.set(state, pod.fact);
    }
  }

  noteSample(state: PodState, { meter, path }: PodSampler): void {
    if (meter.last) this.pods.get(state)?.noteSample(meter.last, path);
  }

  /** For a pod that has ended. If that was while no agent ran, there is only what the journal has. */
  resultOf(state: PodState): DiskResult {
    return { ...(this.results.get(state) ?? state.facts.disk?.value), nodeBytes: this.scheduler?.disk.sizeBytes };
  }

  async flush(): Promise<void> {
    for (const pod of this.pods.values()) pod.notify();
  }

  stop(): void {
    for (const pod of this.pods.values()) pod.stop();
    this.pods.clear();
  }
}
