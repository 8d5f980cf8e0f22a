import { type Clock, MINUTE, within } from "../../base/clock.ts";

const KEEP_UNSENT_MS = 10 * MINUTE;

/** Gives the writers of deleted pods time to send what they still owe. Past `most` pods, the oldest is given up. */
export class DepartedPods<Writer> {
  private readonly writers = new Set<Writer>();

  constructor(
    private readonly clock: Clock,
    private readonly most: number,
    private readonly onForget: (writer: Writer) => void,
  ) {}

  /** The time is extended for as long as `mustWait` says so. */
  async flushAndForget(writer: Writer, flush: () => Promise<unknown>, mustWait?: () => boolean): Promise<void> {
    if (this.writers.has(writer)) return;
    this.writers.add(writer);
    const [oldest = writer] = this.writers;
    if (this.writers.size > this.most) this.forget(oldest);
    const flushed = flush();
    let isDone = false;
    do isDone = await within(this.clock, KEEP_UNSENT_MS, flushed);
    while (!isDone && mustWait?.());
    this.forget(writer);
  }

  private forget(writer: Writer): void {
    if (this.writers.delete(writer)) this.onForget(writer);
  }
}
