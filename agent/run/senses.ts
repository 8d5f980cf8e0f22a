import type { Config } from "../../proto/config.ts";
import type { FactObservation } from "../../proto/observation.ts";
import type { Clock } from "../base/clock.ts";
import type { OnFault } from "../base/errors.ts";
import type { PodState } from "../core/pod-state.ts";
import { evictionsProbe } from "../engines/argo/api/evictions.ts";
import { jobProbe, taskRunProbe, wantedLabelsProbe } from "../engines/argo/api/wanted-labels.ts";
import type { Api } from "../kube/api.ts";
import type { Cgroups } from "../sources/cgroups/cgroups.ts";
import { OomWatcher } from "../sources/cgroups/oom-watcher.ts";
import { processesProbe } from "../sources/cgroups/processes.ts";
import { eventsProbe } from "../sources/events/events-probe.ts";
import type { Probe } from "../sources/probe.ts";
import { Prober } from "../sources/prober.ts";
import { exitFilesProbe } from "../sources/volumes/exit-files.ts";
import { mountsProbe } from "../sources/volumes/mounts.ts";

export interface SensesOptions {
  api: Api;
  clock: Clock;
  config: Config;
  kubeletDir: string;
  cgroups: Cgroups;
  progressProbe: Probe | undefined;
  observe(observation: FactObservation): void;
  onDegraded(problem: string | undefined): void;
  onFault: OnFault;
}

/** Gathers what the Pod object does not say, for the pods that need it and the rules that are on. */
export class Senses {
  private readonly probers: Prober[];
  private readonly oom: OomWatcher;
  private readonly cgroups: Cgroups;

  constructor(options: SensesOptions) {
    const { api, clock, config, kubeletDir, cgroups, progressProbe, observe, onDegraded, onFault } = options;
    const isOn = (...reasons: (keyof Config["rules"])[]): boolean =>
      reasons.some((reason) => config.rules[reason].action !== "off");
    const ifNeeded = (probe: Probe, isWatched: boolean): Probe =>
      isWatched ? probe : { ...probe, schedule: undefined };
    const probes = [
      ifNeeded(eventsProbe(api, clock), isOn("SandboxFailed", "VolumeStuck")),
      processesProbe(cgroups),
      ifNeeded(exitFilesProbe(kubeletDir), isOn("ExecutorHung")),
      mountsProbe,
      ifNeeded(taskRunProbe(api), isOn("SupersededAttempt")),
      jobProbe(api),
      evictionsProbe(api),
      ifNeeded(wantedLabelsProbe(api), config.readWorkflows && isOn("PodMetadataMissing")),
      ...(progressProbe ? [progressProbe] : []),
    ];
    this.cgroups = cgroups;
    this.probers = probes.map((probe) => new Prober(probe, clock, observe, onFault));
    this.oom = new OomWatcher({
      cgroups,
      clock,
      kernelLog: config.kernelLog,
      onKills: (uid, value) => observe({ kind: "fact", uid, name: "oomKills", value }),
      onDegraded,
    });
  }

  review(state: PodState): void {
    const { pod, facts, gone } = state;
    for (const prober of this.probers) prober.review(state);
    if (!gone) {
      this.oom.follow(pod, facts.oomKills?.value);
      return;
    }
    this.oom.drop(pod.uid);
    this.cgroups.forget(pod.uid);
  }

  stop(): void {
    this.oom.stop();
    for (const prober of this.probers) prober.stop();
  }
}
