import type { Facts, Pace } from "../../../../proto/observation.ts";
import type { PodSnapshot } from "../../../../proto/snapshot.ts";
import { SECOND } from "../../../base/clock.ts";
import { isTerminal } from "../../../model/pod.ts";
import { findKills } from "../../../sizing/need.ts";
import type { PodState } from "../../core/pod-state.ts";
import { containerRuns } from "../cgroups/container-runs.ts";
import type { SourceContext } from "../source.ts";
import { type PodMeter, type PodSample, UNSEEN } from "./pod-meter.ts";
import type { PodSampler } from "./pod-sampler.ts";

/** A growing peak is journalled at most this often. */
const JOURNAL_GAP_MS = 5 * SECOND;

/** Joins a pod's meter with its status, and tells the rules and the journal what has changed. */
export class MeasuredPod {
  /** The snapshot that was last reviewed. */
  pod: PodSnapshot | undefined;
  readonly meter: PodMeter;
  /** What `usageSoFar` last said: when, the sum of the peaks, and how often a run had begun or ended. */
  private notified = { at: -Infinity, peakBytes: 0, changes: 0 };
  /** The sample that was last found to hold no news. */
  private checked: PodSample | undefined;
  /** What the kills were last looked for in. */
  private killInputs: unknown[] = [];
  private pace: Facts["pace"] = {};

  constructor(
    readonly state: PodState,
    readonly sampler: PodSampler,
    private readonly context: Pick<SourceContext, "sinks" | "observe">,
  ) {
    this.meter = sampler.meter;
  }

  /** Whether the latest sample agrees with the status on which containers run. Without inotify it may not. */
  get isCurrent(): boolean {
    const { last, runs } = this.meter;
    return containerRuns(this.state.pod).every(
      ({ id, ended }) => !!last?.containers.has(id) !== ended || runs.get(id)?.usage.ended,
    );
  }

  /** Its containers run in a sandbox that their cgroups do not show. */
  isOpaque(): boolean {
    if (!this.state.pod.hasRuntimeClass) return false;
    this.nameRuns();
    return !this.meter.showsContainers;
  }

  notifyPace(): void {
    const { starved } = this.meter.pressure;
    const paces = [...this.meter.runs].flatMap(([id, { pace, usage }]): [string, Pace][] =>
      // However little it gets, a container that waits for CPU has work to do.
      !pace || usage.ended
        ? []
        : [[id, id === starved?.id ? { ...pace, starved: starved.pace, activity: "busy" } : pace]],
    );
    const pace = Object.fromEntries(this.isOpaque() ? [] : paces);
    if (!Bun.deepEquals(pace, this.pace))
      this.context.observe({ kind: "fact", uid: this.state.pod.uid, name: "pace", value: pace });
    this.pace = pace;
  }

  notifyChanges(): void {
    const { notified, meter } = this;
    if (this.checked === meter.last && meter.last) return;
    const { at, peakBytes, changes } = this.mark();
    const mayNotify = at - notified.at >= JOURNAL_GAP_MS || isTerminal(this.state.pod);
    const hasGrown = peakBytes > notified.peakBytes * 1.05;
    if (changes !== notified.changes || (hasGrown && mayNotify)) this.notifyUsage();
    else if (!hasGrown) this.checked = meter.last;
  }

  notifyUsage(): void {
    const { state, meter } = this;
    this.nameRuns();
    this.notified = this.mark();
    const value = Object.fromEntries([...meter.runs].map(([id, { usage }]) => [id, structuredClone(usage)]));
    if (!state.gone) this.context.observe({ kind: "fact", uid: state.pod.uid, name: "usageSoFar", value });
  }

  /** The status shows only a container's last two runs, and may show neither once its pod is being deleted. */
  rememberKills(): void {
    const { state, meter } = this;
    const inputs = [state.pod, state.facts.oomKills, state.facts.usageSoFar, state.facts.resizes];
    if (inputs.every((input, n) => input === this.killInputs[n])) return;
    this.killInputs = inputs;
    let hasChanged = false;
    for (const [id, bytes] of state.pod.containers.flatMap((container) => [...findKills(state, container)])) {
      const usage = meter.runs.get(id)?.usage;
      if (!usage || usage.killedAtBytes === bytes) continue;
      usage.killedAtBytes = bytes;
      hasChanged = true;
    }
    if (hasChanged) this.notifyUsage();
  }

  /** The status shows only a container's last two ids, so each run is named while it can be. */
  nameRuns(): void {
    for (const { name, id, previous } of this.state.pod.containers) {
      for (const run of [id, previous?.id].flatMap((one) => this.meter.runs.get(one ?? "") ?? []))
        run.usage.name = name;
    }
  }

  /** What no container's cgroup accounts for was the work of the one container that was never sampled. */
  nameUnseenRun(): void {
    const { runs } = this.meter;
    const [missed, ...others] = this.state.pod.containers.filter(({ id }) => id && !runs.has(id));
    const unseen = runs.get(UNSEEN);
    if (!unseen || !missed || others.length > 0) return;
    unseen.usage.name = missed.name;
    this.notifyUsage();
  }

  private mark(): MeasuredPod["notified"] {
    const usages = [...this.meter.runs.values()].map(({ usage }) => usage);
    return {
      at: this.context.sinks.clock.now(),
      peakBytes: usages.reduce((sum, { peakBytes = 0 }) => sum + peakBytes, 0),
      changes: usages.length + usages.filter(({ ended }) => ended).length,
    };
  }
}
