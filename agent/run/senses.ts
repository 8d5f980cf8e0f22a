import type { Config } from "../../proto/config.ts";
import type { FactObservation } from "../../proto/observation.ts";
import type { Clock } from "../base/clock.ts";
import type { OnFault } from "../base/errors.ts";
import type { Api } from "../kube/api.ts";
import type { PodState } from "../node/pod-state.ts";
import type { Cgroups } from "../observe/cgroups/cgroups.ts";
import { OomWatcher } from "../observe/cgroups/oom-watcher.ts";
import { eventsProbe } from "../observe/probes/events.ts";
import { evictionsProbe } from "../observe/probes/evictions.ts";
import { exitFilesProbe } from "../observe/probes/exit-files.ts";
import { mountsProbe } from "../observe/probes/mounts.ts";
import { jobProbe, taskRunProbe, wantedLabelsProbe } from "../observe/probes/owners.ts";
import type { Probe } from "../observe/probes/probe.ts";
import { Prober } from "../observe/probes/prober.ts";
import { processesProbe } from "../observe/probes/processes.ts";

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
