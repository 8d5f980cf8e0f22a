import type { FactObservation } from "../../../proto/observation.ts";
import { Alarm, type Clock } from "../../base/clock.ts";
import { Damper } from "../../base/damper.ts";

/** One pod's fact that a workload can change without end. Its latest value always arrives, but ever less often. */
export class DampedFact {
  private readonly damper = new Damper();
  private readonly alarm: Alarm;
  private buffered: FactObservation | undefined;

  constructor(
    private readonly clock: Clock,
    private readonly observe: (observation: FactObservation) => void,
  ) {
    this.alarm = new Alarm(clock, () => this.flush());
  }

  notify(observation: FactObservation): void {
    this.buffered = observation;
    if (this.clock.now() >= this.damper.opensAt) this.flush();
    else this.alarm.set(this.damper.opensAt);
  }

  /** Passes on the value that is held back, if there is one. */
  flush(): void {
    const buffered = this.drop();
    if (!buffered) return;
    this.damper.noteChange(this.clock.now());
    this.observe(buffered);
  }

  /** Forgets the value that is held back, and returns it. */
  drop(): FactObservation | undefined {
    const { buffered } = this;
    this.buffered = undefined;
    this.alarm.set(Infinity);
    return buffered;
  }
}
