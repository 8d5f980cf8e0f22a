import type { FactObservation } from "../../proto/observation.ts";
import { Alarm, type Clock } from "../base/clock.ts";
import { Damper } from "../base/damper.ts";

/** One pod's fact that a workload can change without end. Its latest value always arrives, but ever less often. */
export class DampedFact {
  private readonly damper = new Damper();
  private readonly alarm: Alarm;
  private held: FactObservation | undefined;

  constructor(
    private readonly clock: Clock,
    private readonly observe: (observation: FactObservation) => void,
  ) {
    this.alarm = new Alarm(clock, () => this.flush());
  }

  tell(observation: FactObservation): void {
    this.held = observation;
    if (this.clock.now() >= this.damper.opensAt) this.flush();
    else this.alarm.set(this.damper.opensAt);
  }

  /** Passes on the value that is held back, if there is one. */
  flush(): void {
    const held = this.drop();
    if (!held) return;
    this.damper.noteChange(this.clock.now());
    this.observe(held);
  }

  /** Forgets the value that is held back, and returns it. */
  drop(): FactObservation | undefined {
    const { held } = this;
    this.held = undefined;
    this.alarm.set(Infinity);
    return held;
  }
}
