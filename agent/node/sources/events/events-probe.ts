import type { EventsFact } from "../../../../proto/observation.ts";
import type { PodSnapshot } from "../../../../proto/snapshot.ts";
import { doubling } from "../../../base/backoff.ts";
import { type Clock, MINUTE, SECOND } from "../../../base/clock.ts";
import { timeOf } from "../../../base/time.ts";
import type { Api } from "../../../kube/api.ts";
import { awaitsSandbox, isLive, mayBeDead } from "../../../model/pod.ts";
import { eventsFactOf } from "../../../model/snapshot/events-fact.ts";
import type { PodState } from "../../core/pod-state.ts";
import type { Probe } from "../probe.ts";
import { EventReader } from "./event-reader.ts";

/** A healthy pod has its sandbox by then. */
const FIRST_READ_MS = 8 * SECOND;
/** Sooner than any rule ends a dead pod by default. */
const DEAD_POD_READ_MS = SECOND;
/** About five minutes' worth. */
const EAGER_READS = 20;

export function eventsProbe(api: Api, clock: Clock, maySeek: boolean): Probe<"events"> {
  const reader = new EventReader(api, clock, maySeek);
  /** When each Event's timestamp was first read, so that an Event from a clock that runs ahead still ages. */
  const firstRead = new WeakMap<PodState, Map<number, number>>();
  return {
    name: "events",
    perSecond: 2,
    schedule: {
      topic(state) {
        const { pod, facts } = state;
        if (mayHideEviction(state)) return "ended";
        if (awaitsHook(pod)) return `hook ${facts.processes?.value === "some"}`;
        if (mayBeDead(pod)) return "dead";
        return awaitsSandbox(pod) ? `${facts.processes?.value === "some"}` : undefined;
      },
      gapMs: (state, reads) =>
        gapMs(state, reads) * (reads === 0 && mayBeDead(state.pod) ? 1 : reader.costIn(state.pod.namespace)),
    },
    async read(state: PodState): Promise<EventsFact | undefined> {
      const events = await reader.read(state.pod);
      if (!events) return undefined;
      const now = clock.now();
      const times = new Map(events.map(timeOf).map((time) => [time, firstRead.get(state)?.get(time) ?? now]));
      firstRead.set(state, times);
      return eventsFactOf(events, Math.min(api.serverTime, clock.wall()), (time) => now - (times.get(time) ?? now));
    },
  };
}

/** An evicted pod whose containers exit 0 is Succeeded, and only an Event tells of the eviction. */
export function mayHideEviction({ pod, endedAt }: PodState): boolean {
  return pod.phase === "Succeeded" && endedAt !== undefined && !!(pod.hasDiskLimit || pod.disruption);
}

function awaitsHook(pod: PodSnapshot): boolean {
  return isLive(pod) && !mayBeDead(pod) && pod.containers.some(({ startGate }) => startGate === "postStart");
}

function gapMs(state: PodState, reads: number): number {
  const { pod, facts } = state;
  if (mayHideEviction(state)) return reads === 0 ? 0 : Infinity;
  const { sandbox, volume, pulling } = facts.events?.value ?? {};
  // The Events are read once more before the pod is ended, so the later reads only keep its finding true.
  if (mayBeDead(pod)) return reads === 0 ? DEAD_POD_READ_MS : doubling(reads, 30 * SECOND, 10 * MINUTE);
  if (awaitsHook(pod) && (!awaitsSandbox(pod) || facts.processes?.value === "some"))
    return doubling(reads + 1, 20 * SECOND, 4 * MINUTE);
  // With a process in it, the sandbox is up and the pod waits for an image.
  if (facts.processes?.value === "some" || pulling) return doubling(reads + 1, 2 * MINUTE, 10 * MINUTE);
  if (reads === 0) return FIRST_READ_MS;
  // A recovery shows in the pod's status or cgroup, so a known cause is read again only to see whether it changes.
  if (sandbox || volume) return doubling(reads, MINUTE, 4 * MINUTE);
  return reads < EAGER_READS ? doubling(reads, 8 * SECOND, 16 * SECOND) : MINUTE;
}
