import type { Facts } from "../../../../proto/observation.ts";
import type { PodState } from "../../core/pod-state.ts";
import { DampedFact } from "../damped-fact.ts";
import type { Reader, SourceContext } from "../source.ts";
import { OomWatcher } from "./oom-watcher.ts";

interface KilledPod {
  fact: DampedFact;
  /** The ids of the containers that have had a kill. */
  victims: string;
  pod?: PodState["pod"];
}

/** Tells the rules of OOM kills: a container's first at once, and the rising count of one that keeps losing processes rarely. */
export class OomReader implements Reader {
  private readonly watcher: OomWatcher;
  private readonly killed = new Map<string, KilledPod>();

  constructor(private readonly context: SourceContext) {
    const { cgroups, sinks, config, onDegraded } = context;
    this.watcher = new OomWatcher({
      cgroups,
      clock: sinks.clock,
      kernelLog: config.kernelLog,
      onKills: (uid, kills) => this.notify(uid, kills),
      onDegraded: (problem) => onDegraded("oom", problem),
    });
  }

  review({ pod, facts, gone }: PodState): void {
    if (gone) {
      this.killed.get(pod.uid)?.fact.drop();
      this.killed.delete(pod.uid);
      this.watcher.drop(pod.uid);
      this.context.cgroups.forget(pod.uid);
      return;
    }
    this.watcher.follow(pod, facts.oomKills?.value);
    const killed = this.killed.get(pod.uid);
    if (!killed) return;
    // A container may have ended, and its finding should have the final count.
    if (killed.pod && killed.pod !== pod) killed.fact.flush();
    killed.pod = pod;
  }

  stop(): void {
    this.watcher.stop();
    for (const { fact } of this.killed.values()) fact.drop();
  }

  private notify(uid: string, value: Facts["oomKills"]): void {
    const { cgroups, sinks, observe } = this.context;
    cgroups.announceKills(uid, Object.keys(value));
    const killed = this.killed.getOrInsert(uid, { fact: new DampedFact(sinks.clock, observe), victims: "" });
    killed.fact.notify({ kind: "fact", uid, name: "oomKills", value });
    const victims = Object.keys(value).join();
    if (victims !== killed.victims) killed.fact.flush();
    killed.victims = victims;
  }
}
