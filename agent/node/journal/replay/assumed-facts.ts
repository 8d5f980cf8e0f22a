import type { FactObservation } from "../../../../proto/observation.ts";
import { SECOND } from "../../../base/clock.ts";
import { FACTS } from "../../catalog.ts";
import type { PodState } from "../../core/pod-state.ts";
import type { AgentLifetime } from "./agent-lifetime.ts";

export interface AssumedFact {
  at: number;
  observation: FactObservation;
  assumption: string;
}

/** Supplies the facts that another configuration asks for, and that the live agent never read. */
export class AssumedFacts {
  private readonly due = new Map<string, AssumedFact>();
  private readonly givenAt = new Map<string, number>();

  constructor(private readonly run: AgentLifetime) {}

  get nextAt(): number {
    return this.due.values().reduce((soonest, { at }) => Math.min(soonest, at), Infinity);
  }

  /** `seq` is that of the last record that the rules have seen. */
  review(state: PodState, seq: number, now: number): void {
    const { uid } = state.pod;
    for (const [key, { observation }] of this.due) if (observation.uid === uid) this.due.delete(key);
    for (const name of state.gone ? [] : state.needs) {
      if (this.run.readsSoon(uid, name, seq, now)) continue;
      const reading = state.facts[name] ?? this.run.nextReading(uid, name, seq);
      const [value, assumption] = reading
        ? [reading.value, `its "${name}" fact was as at the nearest reading`]
        : (FACTS[name].assumed ?? []);
      if (assumption === undefined) continue;
      const key = `${uid}/${name}`;
      const at = Math.max(now + 1, (this.givenAt.get(key) ?? -Infinity) + SECOND / 5);
      this.due.set(key, { at, assumption, observation: { kind: "fact", uid, name, value } as FactObservation });
    }
  }

  take(now: number): AssumedFact[] {
    const ripe = [...this.due].filter(([, { at }]) => at <= now);
    for (const [key] of ripe) {
      this.due.delete(key);
      this.givenAt.set(key, now);
    }
    return ripe.map(([, assumed]) => assumed);
  }
}
