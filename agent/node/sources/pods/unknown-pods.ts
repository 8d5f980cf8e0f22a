import { Alarm, type Cancel, type Clock, SECOND } from "../../../base/clock.ts";
import type { Cgroups } from "../cgroups/cgroups.ts";
import type { Reader } from "../source.ts";
import type { PodFeed } from "./pod-feed.ts";

/** The kubelet's watch may be this far ahead of ours. */
const REVIEW_MS = 2 * SECOND;
/** How long a silence is suspect where an unknown pod may simply belong to a namespace that is not watched. */
const PARTIAL_VIEW_SILENCE_MS = 20 * SECOND;
/** The time that a watch gets to deliver what it has missed. */
const CATCH_UP_MS = 10 * SECOND;
/** Bounds the memory that a long outage takes. */
const MAX_PODS = 250;

type Feed = Pick<PodFeed, "hasSeen" | "heardAt" | "isUp" | "coversNode" | "renewAfter">;
type Listener = Pick<Reader, "beginEarly" | "endEarly">;

/**
 * Follows the pods that have a cgroup, but that the watch has not shown. Such a pod is a sign that the watch has gone
 * silent, and costs no API call to notice. It may also be a step, so readers are told of it until the watch catches up.
 */
export class UnknownPods {
  private readonly pods = new Map<string, { foundAt: number; dismissAt: number }>();
  private readonly alarm: Alarm;
  private readonly unwatch: Cancel;

  constructor(
    cgroups: Pick<Cgroups, "watchNewPods">,
    private readonly feed: Feed,
    private readonly clock: Clock,
    private readonly listeners: readonly Listener[],
  ) {
    this.alarm = new Alarm(clock, () => this.review());
    this.unwatch = cgroups.watchNewPods((uid) => this.add(uid));
  }

  stop(): void {
    this.unwatch();
    this.alarm.set(Infinity);
  }

  private add(uid: string): void {
    if (this.feed.hasSeen(uid) || this.pods.has(uid)) return;
    const [oldest] = this.pods.keys();
    if (oldest && this.pods.size >= MAX_PODS) this.dismiss(oldest);
    const now = this.clock.now();
    this.pods.set(uid, { foundAt: now, dismissAt: Infinity });
    this.alarm.by(now + REVIEW_MS);
    for (const listener of this.listeners) listener.beginEarly?.(uid);
  }

  private review(): void {
    const { feed } = this;
    const now = this.clock.now();
    let isSuspect = false;
    for (const [uid, pod] of this.pods) {
      const hasAnswered = feed.isUp && feed.heardAt >= pod.foundAt;
      pod.dismissAt = hasAnswered ? Math.min(pod.dismissAt, now + CATCH_UP_MS) : Infinity;
      if (feed.hasSeen(uid) || now >= pod.dismissAt) this.dismiss(uid);
      else isSuspect ||= !hasAnswered && now - pod.foundAt >= REVIEW_MS;
    }
    if (isSuspect) void feed.renewAfter(feed.coversNode ? REVIEW_MS : PARTIAL_VIEW_SILENCE_MS);
    if (this.pods.size > 0) this.alarm.set(now + REVIEW_MS);
  }

  private dismiss(uid: string): void {
    this.pods.delete(uid);
    for (const listener of this.listeners) listener.endEarly?.(uid);
  }
}
