import type { Config } from "../../../proto/config.ts";
import type { StoredFinding } from "../../../proto/findings.ts";
import type { NodeRule } from "../../model/rule.ts";
import { toStored } from "../../model/symptom.ts";
import type { PodState } from "./pod-state.ts";

interface NodeFailure {
  cause: string;
  /** When it happened, or `Infinity` for one that goes on. */
  at: number;
}

/** The node-side failures of one pod. A dead pod counts at the time it died, however long its object is kept. */
export function failuresOf({ tracked, gone }: Readonly<PodState>): NodeFailure[] {
  return [...tracked.values()].flatMap(({ finding, symptom, since }) => {
    if (gone || !finding || !symptom?.nodeCause) return [];
    return { cause: symptom.nodeCause, at: symptom.prognosis === "dead" ? since : Infinity };
  });
}

/** Opens when many pods fail for one fault of the node. Evicting them would only bring more that fail. */
export class Breaker {
  /** By cause, then by pod: when it stopped failing, or `Infinity` while it goes on. */
  private readonly failures = new Map<string, Map<string, number>>();
  private open: { finding: StoredFinding; lastFailureAt: number } | undefined;

  constructor(
    private readonly rule: NodeRule,
    private readonly config: Config["breaker"],
    inherited: StoredFinding | undefined,
    now: number,
  ) {
    this.open = inherited && { finding: inherited, lastFailureAt: now };
  }

  /** Present while the breaker is open. */
  get finding(): StoredFinding | undefined {
    return this.open?.finding;
  }

  get closesAt(): number {
    return this.open && !this.isFailing() ? this.open.lastFailureAt + this.config.cooldownMs : Infinity;
  }

  /** Takes all of one pod's current node-side failures. */
  note(uid: string, failures: readonly NodeFailure[], now: number): void {
    for (const [cause, pods] of this.failures) if (pods.get(uid) === Infinity) this.record(uid, { cause, at: now });
    for (const failure of failures) this.record(uid, failure);
  }

  update(now: number): void {
    for (const [cause, pods] of this.failures) {
      for (const [uid, endedAt] of pods) if (now - endedAt > this.config.windowMs) pods.delete(uid);
      if (pods.size === 0) this.failures.delete(cause);
    }
    if (now >= this.closesAt) this.open = undefined;
    if (this.open) return;
    for (const [cause, pods] of this.failures) {
      const lastFailureAt = Math.max(...pods.values());
      if (pods.size < this.config.pods || now - lastFailureAt >= this.config.cooldownMs) continue;
      const finding = toStored(this.rule, { ...this.rule.describe(cause, this.config), cause });
      this.open = { finding, lastFailureAt: Math.min(now, lastFailureAt) };
      return;
    }
  }

  private record(uid: string, { cause, at }: NodeFailure): void {
    this.failures.set(cause, (this.failures.get(cause) ?? new Map()).set(uid, at));
    if (at === Infinity || this.open?.finding.cause !== cause) return;
    this.open.lastFailureAt = Math.max(this.open.lastFailureAt, at);
  }

  private isFailing(): boolean {
    return [...(this.failures.get(this.open?.finding.cause ?? "")?.values() ?? [])].includes(Infinity);
  }
}
