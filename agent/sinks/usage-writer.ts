import { EVENT_POD_ANNOTATION, EVENT_POD_UID_ANNOTATION, USAGE_ANNOTATION, USAGE_REASON } from "../../proto/names.ts";
import type { PodUsage } from "../../proto/usage.ts";
import { type Next, Reconciler } from "../base/reconciler.ts";
import { describeUsage } from "../core/describe-usage.ts";
import type { PodState } from "../core/pod-state.ts";
import { type Call, patchPod } from "../kube/call.ts";
import { isTransient } from "../kube/reply.ts";
import { type SinkContext, sendByRoute } from "./context.ts";
import { ANNOTATION_ROUTE, EVENT_ROUTE, type Route } from "./denials.ts";
import { DepartedPods } from "./departed.ts";
import { createEvent } from "./event/create-event.ts";
import { podFields } from "./log/log.ts";

/** For how many finished steps unsent figures are kept through an outage. */
const MAX_UNSENT = 1000;
/** Behind the Events of findings, which have the same priority. */
const RANK = 2;

/** Reports each step's usage once: in its annotation, in one Normal Event, in the log and in the metrics. */
export class UsageWriter {
  private readonly writes = new Set<Reconciler>();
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
    sinks.metrics.usage?.observe(namespace, usage);
    const event = createEvent(
      {
        ...{
          kind: "usage",
          reason: USAGE_REASON,
          message: text,
          details: {},
          time: sinks.clock.wall(),
          identity: `${uid} usage`,
        },
        about: { apiVersion: "v1", kind: "Pod", namespace, name, uid },
        annotations: { [EVENT_POD_ANNOTATION]: name, [EVENT_POD_UID_ANNOTATION]: uid, [USAGE_ANNOTATION]: json },
      },
      sinks.node,
    );
    const patch = patchPod(state.pod, { metadata: { annotations: { [USAGE_ANNOTATION]: json } } });
    const owed: [Route, () => Call | undefined][] = [
      [ANNOTATION_ROUTE, () => (state.gone ? undefined : patch)],
      [EVENT_ROUTE, () => event],
    ];
    // Unlike a finding, usage does not wait for a denial to be lifted: every step has some.
    const write: Reconciler = new Reconciler(sinks, async (): Promise<Next> => {
      for (let first = owed[0]; first; first = owed[0]) {
        const reply = await sendByRoute(
          sinks,
          { route: first[0], namespace, priority: "event", rank: RANK, owner: write },
          first[1],
        );
        if (!this.writes.has(write)) return "done";
        if (reply?.ok === false && isTransient(reply)) return "retry";
        owed.shift();
      }
      sinks.record({ kind: "reported", uid, channel: "usage", key: "usage" });
      return "done";
    });
    this.writes.add(write);
    void this.unsent.flushAndForget(write, () => {
      write.trigger();
      return write.finished();
    });
  }

  async settled(): Promise<void> {
    await Promise.all([...this.writes].map((write) => write.settled()));
  }

  stop(): void {
    for (const write of this.writes) write.stop();
  }
}
