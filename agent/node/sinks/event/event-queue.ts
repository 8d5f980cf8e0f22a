import { type Next, Reconciler } from "../../../base/reconciler.ts";
import { nextAttempt, type SinkContext, sendByRoute, type WriteOptions } from "../context.ts";
import { EVENT_ROUTE } from "../denials.ts";
import { createEvent, type EventDraft, namespaceOf } from "./create-event.ts";

const MAX_WAITING = 64;

/** Sends Events in the order given, and keeps them through an outage. */
export class EventQueue {
  readonly reconciler: Reconciler;
  private readonly waiting: { draft: EventDraft; onSent?: () => void }[] = [];

  constructor(private readonly sinks: SinkContext) {
    this.reconciler = new Reconciler(sinks, () => this.drain());
  }

  add(draft: EventDraft, onSent?: () => void): void {
    if (this.waiting.length < MAX_WAITING) this.waiting.push({ draft, onSent });
    this.reconciler.trigger();
  }

  private async drain(): Promise<Next> {
    for (let first = this.waiting[0]; first; first = this.waiting[0]) {
      const { draft, onSent } = first;
      const options: WriteOptions = { route: EVENT_ROUTE, namespace: namespaceOf(draft), priority: "event" };
      const reply = await sendByRoute(this.sinks, options, () => createEvent(draft, this.sinks.node));
      const next = nextAttempt(this.sinks, options, reply);
      if (next !== "done") return next;
      this.waiting.shift();
      if (reply?.ok || reply?.status === 409) onSent?.();
    }
    return "done";
  }
}
