import { Chore, type Next } from "../base/chore.ts";
import { createEvent, type Notice, namespaceOf } from "./event.ts";
import { type Outlet, sendBy, sequelOf, type Way } from "./outlet.ts";

const MAX_WAITING = 64;

/** Sends Events in the order given, and keeps them through an outage. */
export class Outbox {
  readonly chore: Chore;
  private readonly waiting: { notice: Notice; onSent?: () => void }[] = [];

  constructor(private readonly outlet: Outlet) {
    this.chore = new Chore(outlet, () => this.drain());
  }

  add(notice: Notice, onSent?: () => void): void {
    if (this.waiting.length < MAX_WAITING) this.waiting.push({ notice, onSent });
    this.chore.poke();
  }

  private async drain(): Promise<Next> {
    for (let first = this.waiting[0]; first; first = this.waiting[0]) {
      const { notice, onSent } = first;
      const way: Way = { route: "event", namespace: namespaceOf(notice), lane: "event" };
      const reply = await sendBy(this.outlet, way, () => createEvent(notice, this.outlet.node));
      const next = sequelOf(this.outlet, way, reply);
      if (next !== "done") return next;
      this.waiting.shift();
      if (reply?.ok || reply?.status === 409) onSent?.();
    }
    return "done";
  }
}
