import {
  EVENT_POD_ANNOTATION,
  EVENT_POD_UID_ANNOTATION,
  USAGE_ANNOTATION,
  USAGE_REASON,
} from "../../../proto/names.ts";
import type { PodUsage } from "../../../proto/usage.ts";
import { MINUTE } from "../../base/clock.ts";
import { podFields } from "../../base/log.ts";
import { type Next, Reconciler } from "../../base/reconciler.ts";
import { type Call, patchPod } from "../../kube/call.ts";
import { isForbidden, isTransient, type Reply } from "../../kube/reply.ts";
import { describeUsage } from "../../model/describe-usage.ts";
import { wasSaved } from "../../sizing/totals.ts";
import type { PodState } from "../core/pod-state.ts";
import { nextAttempt, type SinkContext, sendByRoute, type WriteOptions } from "./context.ts";
import { EVENT_ROUTE, isDenial } from "./denials.ts";
import { DepartedPods } from "./departed.ts";
import { createEvent } from "./event/create-event.ts";

/** For how many finished steps unsent figures are kept through an outage. */
const MAX_UNSENT = 1000;
/** Behind the Events of findings, which have the same priority. */
const RANK = 2;
const DENIAL_MS = 10 * MINUTE;

/** Reports each step's usage once: in its annotation, in one Normal Event, in the log and in the metrics. */
export class UsageWriter {
  private readonly writes = new Set<Reconciler>();
  /** By namespace. */
  private readonly deniedUntil = new Map<string, number>();
  private readonly unsent: DepartedPods<Reconciler>;

  constructor(private readonly sinks: SinkContext) {
    this.unsent = new DepartedPods(sinks.clock, MAX_UNSENT, (write) => {
      write.stop();
      sinks.queue.withdraw(write);
      this.writes.delete(write);
    });
  }

  write(state: PodState, usage: PodUsage): void {
    const { sinks } = this;
    const { namespace, name, uid } = state.pod;
    const [json, text] = [JSON.stringify(usage), describeUsage(usage)];
    sinks.log.writeOnce("info", { ...podFields(state.pod), detail: text, usage }, "usage");
    if (usage.containers.some((container) => wasSaved(usage, container))) sinks.metrics.saved.inc();
    sinks.metrics.usage?.observe(namespace, usage);
    const event = createEvent(
      {
        kind: "usage",
        reason: USAGE_REASON,
        message: text,
        details: {},
        time: sinks.clock.wall(),
        identity: `${uid} usage`,
        about: { apiVersion: "v1", kind: "Pod", namespace, name, uid },
        annotations: { [EVENT_POD_ANNOTATION]: name, [EVENT_POD_UID_ANNOTATION]: uid, [USAGE_ANNOTATION]: json },
      },
      sinks.node,
    );
    const patch = patchPod(state.pod, { metadata: { annotations: { [USAGE_ANNOTATION]: json } } });
    const options: WriteOptions = { route: EVENT_ROUTE, namespace, priority: "event", rank: RANK };
    const annotate = () => this.annotate(state, patch, write);
    const announce = () => sendByRoute(sinks, { ...options, owner: write }, () => event);
    const annotateAfterAll = () => {
      this.deniedUntil.delete(namespace);
      return annotate();
    };
    let owed = [annotate, announce];
    let isStored = false;
    let isOutage = false;
    const write: Reconciler = new Reconciler(sinks, async (): Promise<Next> => {
      for (let send = owed[0]; send; send = owed[0]) {
        const reply = await send();
        if (!this.writes.has(write)) return "done";
        isOutage = reply?.ok === false && isTransient(reply);
        // A webhook that fails each update of a pod must not hold up the Event.
        if (isOutage && send === annotate && !isStored && (await announce())?.ok) [owed, isStored] = [[annotate], true];
        if (isOutage) return "retry";
        isStored ||= reply?.ok === true;
        // Every step has usage, so it waits for a denial to be lifted only if it would otherwise be lost.
        if (send === announce && !isStored && reply?.ok === false && isDenial(reply)) {
          owed = [announce, annotateAfterAll];
          return nextAttempt(sinks, options, reply);
        }
        owed.shift();
      }
      sinks.record({ kind: "reported", uid, channel: "usage", key: "usage" });
      return "done";
    });
    this.writes.add(write);
    const flush = (): Promise<void> => {
      write.trigger();
      return write.finished();
    };
    void this.unsent.flushAndForget(write, flush, () => isOutage && !isStored);
  }

  /** A report-only install may lack the right. The Event has the same figures, so the agent is not degraded by that. */
  private async annotate(state: PodState, patch: Call, owner: object): Promise<Reply | undefined> {
    const { queue, clock } = this.sinks;
    const { namespace } = state.pod;
    for (const [name, until] of this.deniedUntil) if (until <= clock.now()) this.deniedUntil.delete(name);
    if (this.deniedUntil.has(namespace)) return undefined;
    const reply = await queue.submit("event", () => (state.gone ? undefined : patch), RANK, owner);
    if (reply?.ok === false && isForbidden(reply)) this.deniedUntil.set(namespace, clock.now() + DENIAL_MS);
    return reply;
  }

  async settled(): Promise<void> {
    await Promise.all([...this.writes].map((write) => write.settled()));
  }

  stop(): void {
    for (const write of this.writes) write.stop();
  }
}
