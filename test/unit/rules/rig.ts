import type { V1Pod } from "@kubernetes/client-node";
import * as v from "valibot";
import { Alarm, MINUTE, SECOND } from "../../../agent/base/clock.ts";
import { resolveConfig } from "../../../agent/config/resolve.ts";
import { configSchema } from "../../../agent/config/schema.ts";
import { DECLARATIONS, engineOf, snapshotOf } from "../../../agent/engines/catalog.ts";
import { CATALOG } from "../../../agent/node/catalog.ts";
import { Evaluator } from "../../../agent/node/core/evaluator.ts";
import { findingsOf } from "../../../agent/node/core/findings.ts";
import { CheckpointBuilder, emptyCheckpoint } from "../../../agent/node/journal/checkpoint-builder.ts";
import type { Checkpoint } from "../../../proto/journal.ts";
import type { Observation } from "../../../proto/observation.ts";
import type { PodSnapshot } from "../../../proto/snapshot.ts";
import { VirtualClock } from "../virtual-clock.ts";

export const HOUR = 60 * MINUTE;
export const POLL_MS = 10 * SECOND;

export const ending = (...reasons: string[]) => ({
  rules: Object.fromEntries(reasons.map((reason) => [reason, { action: "end" }])),
});

export const ENDABLE = DECLARATIONS.filter(({ afterMs }) => afterMs.end !== undefined).map(({ reason }) => reason);
export const ENDS_ALL = ending(...ENDABLE);

/**
 * Drives an Evaluator on virtual time, as the live agent does: it reads the facts that a pod needs, polls the others,
 * and answers each decision to act. `config` is in the form of the configuration file.
 */
export class Rig {
  readonly clock = new VirtualClock();
  /** Every start, observation and conclusion, each with its time. */
  readonly log = [];
  readonly conclusions = [];
  readonly acts = [];
  evaluator: Evaluator;
  /** How the API server answers an act. With `undefined` the act stays under way. */
  answer = (_act) => "done";
  private journal: CheckpointBuilder;
  private readonly config;
  private readonly pods = new Map<string, PodSnapshot>();
  private readonly sources = new Map<string, Map<string, () => unknown>>();
  private readonly alarm = new Alarm(this.clock, () => this.observe());

  constructor(
    config = {},
    private readonly options: { dryRun?: boolean; nodeAgeMs?: number } = {},
  ) {
    this.config = resolveConfig(v.parse(configSchema, config));
    this.start(emptyCheckpoint());
    this.poll();
  }

  /** Shows a pod. A fact is a value or a function; one that is `undefined` cannot be read. */
  see(pod: PodSnapshot, facts = {}): this {
    this.pods.set(pod.uid, pod);
    this.observe({ kind: "pod", uid: pod.uid, pod });
    const unspent = { evictions: [], ...(pod.declared && { evictionRecord: { uids: [], isComplete: true } }) };
    return this.tell(pod.uid, { ...unspent, ...Object.fromEntries(this.sources.get(pod.uid) ?? []), ...facts });
  }

  /** As `see`, for a Pod as the API server sends it. */
  show(object: V1Pod, facts = {}): this {
    const pod = snapshotOf(object);
    return pod ? this.see(pod, facts) : this;
  }

  tell(uid: string, facts): this {
    const sources = this.sources.get(uid) ?? new Map();
    this.sources.set(uid, sources);
    for (const [name, fact] of Object.entries(facts)) sources.set(name, typeof fact === "function" ? fact : () => fact);
    return this.observe(...this.read(uid, Object.keys(facts)));
  }

  remove(uid: string): this {
    this.pods.delete(uid);
    this.sources.delete(uid);
    return this.observe({ kind: "gone", uid });
  }

  view(fresh: boolean): this {
    return this.observe({ kind: "view", fresh, serverTime: this.clock.wall() });
  }

  settle({ uid, reason, remedy }, outcome): this {
    return this.observe({ kind: "action", uid, reason, remedy, outcome });
  }

  wait(ms: number): this {
    this.clock.advance(ms);
    return this;
  }

  restart(): this {
    this.start(this.journal.current);
    for (const uid of this.pods.keys()) this.observe(...this.read(uid, ["events", "progress"]));
    return this;
  }

  observe(...observations: Observation[]): this {
    const now = this.clock.now();
    let next = observations;
    // A reading that is asked for again in the same moment waits for the next poll.
    const asked = new Set<string>();
    do {
      for (const observation of next) this.evaluator.observe(observation, now);
      const { conclusions, pods } = this.evaluator.pass(now);
      for (const entry of [...next, ...conclusions]) {
        this.journal.apply(entry, now);
        this.log.push({ ...entry, at: now, ...this.mannerOf(entry) });
      }
      this.conclusions.push(...conclusions.map((conclusion) => ({ ...conclusion, at: now })));
      next = conclusions.flatMap((conclusion) => this.act(conclusion));
      for (const { pod, needs } of pods) {
        const names = needs.filter((name) => !asked.has(`${pod.uid}/${name}`) && asked.add(`${pod.uid}/${name}`));
        next.push(...this.read(pod.uid, names));
      }
    } while (next.length > 0);
    this.alarm.set(this.evaluator.wakeAt);
    return this;
  }

  findings(uid: string) {
    return findingsOf(this.evaluator.node.pods.get(uid));
  }

  reasons(uid: string): string[] {
    return this.findings(uid).map((finding) => finding.reason);
  }

  /** The standing decision in short: a remedy, `wait:CODE`, `refuse:CODE` or `none`. */
  verdict(uid: string): string {
    const decision = this.evaluator.node.pods.get(uid).decision;
    if (!decision) return "none";
    return decision.verdict === "act" ? decision.remedy : `${decision.verdict}:${decision.code}`;
  }

  /** What was found, revised and cleared, in order. With no UID, on the node. */
  history(uid?: string): string[] {
    return this.conclusions.filter((c) => c.finding && c.uid === uid).map((c) => `${c.kind} ${c.finding.reason}`);
  }

  get remedies(): string[] {
    return this.acts.map((act) => act.remedy);
  }

  private start(memory: Checkpoint): void {
    const now = this.clock.now();
    this.log.push({ kind: "start", at: now });
    this.journal = new CheckpointBuilder(memory, "start");
    this.evaluator = new Evaluator(CATALOG, this.config, this.options.dryRun ?? false, memory, now);
    const pods = [...this.pods.values()].map((pod) => ({ kind: "pod", uid: pod.uid, pod }));
    this.observe({ kind: "node", ageMs: (this.options.nodeAgeMs ?? HOUR) + now }, ...pods).view(true);
  }

  private poll(): void {
    for (const { pod, needs } of [...this.evaluator.node.pods.values()]) {
      this.observe(...this.read(pod.uid, [...new Set(["events", "taskRun", "missingExitFiles", ...needs])]));
    }
    this.clock.after(POLL_MS, () => this.poll());
  }

  private read(uid: string, names: string[]): Observation[] {
    return names.flatMap((name) => {
      const value = this.sources.get(uid)?.get(name)?.();
      return value === undefined ? [] : { kind: "fact", uid, name, value };
    });
  }

  private mannerOf({ uid, decision }): { atOnce?: boolean } {
    if (decision?.verdict !== "act" || decision.remedy !== "evict") return {};
    const { pod } = this.evaluator.node.pods.get(uid);
    return { atOnce: engineOf(pod).evictsAtOnce?.(pod) };
  }

  private act({ uid, decision }): Observation[] {
    if (decision?.verdict !== "act") return [];
    const act = { uid, reason: decision.reason, remedy: decision.remedy, at: this.clock.now() };
    this.acts.push(act);
    const outcome = this.answer(act);
    return outcome ? [{ kind: "action", uid, reason: act.reason, remedy: act.remedy, outcome }] : [];
  }
}
