import type { Facts } from "../../../../proto/observation.ts";
import type { ContainerSnapshot, PodSnapshot } from "../../../../proto/snapshot.ts";
import { Alarm, type Cancel, SECOND } from "../../../base/clock.ts";
import { askedMemory } from "../../../model/memory.ts";
import { isEnded, isTerminal } from "../../../model/pod.ts";
import { configFor } from "../../../model/policy.ts";
import { raisesMemory } from "../../../model/rule.ts";
import type { PodState } from "../../core/pod-state.ts";
import { listContainers } from "../cgroups/hierarchy.ts";
import type { Reader, SourceContext } from "../source.ts";
import type { MemoryReader } from "../usage/counters.ts";
import { Gauge } from "./gauge.ts";

const TICK_MS = 50;
const CLIMBING_TICK_MS = 25;
/** Where nothing is raised, only a state that lasts is of interest. */
const REPORTING_TICK_MS = 10 * SECOND;
/** How often a pod's containers are listed where they cannot be watched, and its cgroup looked for. */
const LIST_GAP_MS = SECOND / 2;
/** While all pods together change by less than this, none is looked at more often than this. */
const STILL_BYTES = 2 ** 20;
const STILL_GAP_MS = 200;

interface WatchedPod {
  state: PodState;
  path?: string;
  unwatch?: Cancel;
  listAt: number;
  /** The containers that ran before the pod was followed. */
  earlierIds: string[];
  /** By container id. */
  gauges: Map<string, Gauge>;
  /** Absent while a finding from the agent's last run awaits the first reading. */
  notified?: Facts["nearLimit"];
  loans: Facts["loans"];
}

/**
 * Tells the rules which containers are near their memory limit. An urgent reader takes the pods whose limit may be
 * raised, and tells within milliseconds. One that is not urgent takes the others.
 */
export class HeadroomReader implements Reader {
  private readonly pods = new Map<string, WatchedPod>();
  private readonly alarm: Alarm;
  /** The cgroup that holds all pods. */
  private root: { path: string; chargedBytes: number } | undefined;
  private drift = 0;
  private swept = { drift: 0, at: -Infinity };

  constructor(
    private readonly context: SourceContext,
    private readonly reader: MemoryReader,
    private readonly isUrgent: boolean,
  ) {
    this.alarm = new Alarm(context.sinks.clock, () => this.tick());
  }

  review(state: PodState): void {
    const { pod, gone } = state;
    const known = this.pods.get(pod.uid);
    if (gone || isTerminal(pod) || !pod.containers.some(({ memoryLimit }) => memoryLimit)) {
      known?.unwatch?.();
      this.pods.delete(pod.uid);
    } else if (known) {
      if (known.notified) this.notify(known);
    } else if (raisesMemory(configFor(this.context.config, pod.namespace)) === this.isUrgent) {
      this.pods.set(pod.uid, {
        state,
        listAt: 0,
        gauges: new Map(),
        loans: {},
        earlierIds: pod.containers.flatMap(({ id }) => id ?? []),
        notified: state.tracked.size > 0 ? undefined : {},
      });
      this.alarm.by(this.context.sinks.clock.now() + (this.isUrgent ? 0 : REPORTING_TICK_MS));
    }
  }

  stop(): void {
    for (const { unwatch } of this.pods.values()) unwatch?.();
    this.pods.clear();
    this.alarm.set(Infinity);
  }

  private tick(): void {
    const now = this.context.sinks.clock.now();
    this.readDrift();
    const isStill = this.drift - this.swept.drift < STILL_BYTES && now - this.swept.at < STILL_GAP_MS;
    const isClimbing = !isStill && this.sweep(now);
    const gapMs = !this.isUrgent ? REPORTING_TICK_MS : isClimbing ? CLIMBING_TICK_MS : TICK_MS;
    if (this.pods.size > 0) this.alarm.set(now + gapMs);
  }

  /** Reads the containers that are due, and returns whether any climbs. */
  private sweep(now: number): boolean {
    let isClimbing = false;
    for (const watched of this.pods.values()) {
      let hasChanged = now >= watched.listAt && this.list(watched, now);
      for (const [id, gauge] of watched.gauges) {
        if (!gauge.isDue(now, this.drift)) continue;
        const { pod, facts } = watched.state;
        const resize = facts.resizes?.value[containerOf(pod, id, gauge.limitBytes)?.name ?? ""];
        hasChanged = gauge.update(now, this.drift, resize) || hasChanged;
        isClimbing ||= gauge.climb.hasRisenLately(now);
      }
      if (hasChanged || !watched.notified) this.notify(watched);
    }
    this.swept = { drift: this.drift, at: isClimbing ? -Infinity : now };
    return isClimbing;
  }

  private readDrift(): void {
    const chargedBytes = this.root && this.reader.chargedBytes(this.root.path);
    this.drift += chargedBytes === undefined ? 2 ** 30 : Math.abs(chargedBytes - (this.root?.chargedBytes ?? 0));
    if (this.root) this.root.chargedBytes = chargedBytes ?? 0;
  }

  /** Returns whether a container that was near its limit, or had a loan, has gone. */
  private list(watched: WatchedPod, now: number): boolean {
    const { cgroups } = this.context;
    const { uid } = watched.state.pod;
    if (!watched.path) {
      watched.path = cgroups.podFolder(uid);
      if (watched.path && this.isUrgent)
        watched.unwatch = cgroups.watchContainers(uid, () => Object.assign(watched, { listAt: 0 }));
      const path = watched.path?.match(/^.*?kubepods[^/]*/)?.[0];
      if (path) this.root ??= { path, chargedBytes: 0 };
    }
    watched.listAt = watched.unwatch ? Infinity : now + LIST_GAP_MS;
    const before = watched.gauges;
    watched.gauges = new Map();
    for (const { id, path } of watched.path ? listContainers(watched.path) : []) {
      const isNew = !watched.earlierIds.includes(id);
      watched.gauges.set(id, before.get(id) ?? new Gauge(path, this.reader, now, isNew));
    }
    return [...before].some(([id, { near, loan }]) => (near || loan) && !watched.gauges.has(id));
  }

  private notify(watched: WatchedPod): void {
    const { pod } = watched.state;
    const value: Facts["nearLimit"] = {};
    // That a container filled its raise still matters once it has ended.
    const loans = Object.fromEntries(Object.entries(watched.loans).filter(([, { state }]) => state === "filled"));
    for (const [id, { near, loan, limitBytes }] of watched.gauges) {
      const container = containerOf(pod, id, limitBytes);
      if (near && container) value[container.name] = near;
      if (loan && container) loans[container.name] = loan;
      else if (container) delete loans[container.name];
    }
    if (!Bun.deepEquals(loans, watched.loans)) {
      watched.loans = loans;
      this.context.observe({ kind: "fact", uid: pod.uid, name: "loans", value: loans });
    }
    if (Bun.deepEquals(value, watched.notified)) return;
    watched.notified = value;
    this.context.observe({ kind: "fact", uid: pod.uid, name: "nearLimit", value });
  }
}

/** The status can take a second to name a new container, so until then it is known by its limit, if only one has that. */
function containerOf({ containers }: PodSnapshot, id: string, limitBytes: number): ContainerSnapshot | undefined {
  const named = containers.find((container) => container.id === id);
  if (named) return named;
  const [first, second] = containers.filter(
    (container) =>
      !container.id && !isEnded(container) && Math.abs(askedMemory(container).limitBytes - limitBytes) < 2 ** 16,
  );
  return second ? undefined : first;
}
