import type { Facts, OomKills } from "../../../../proto/observation.ts";
import type { PodSnapshot } from "../../../../proto/snapshot.ts";
import type { KillCounters } from "./cgroups.ts";
import { type ContainerRun, containerRuns, mayHideRun } from "./container-runs.ts";

const MAX_UNLISTED_RUNS = 64;

export type KillDetail = Omit<OomKills, "count">;

interface Tally {
  /** Every source gives a lower bound of the same total, so this is their maximum and never their sum. */
  count: number;
  logged: number;
  detail: KillDetail;
  /** The count when the detail was learnt. After a later kill it no longer applies. */
  detailAt: number;
  isDying?: boolean;
}

/** Works out which run of which container suffered each of one pod's OOM kills. */
export class PodKills {
  private readonly tallies = new Map<string, Tally>();
  private podCount: number | undefined;
  /** The part of the pod's count that is in no tally and never will be. */
  private unattributed = 0;
  /** Runs that ended while every kill was accounted for. */
  private closed = new Set<string>();
  /** Runs whose own counter was read after the latest unexplained kill. */
  private ruledOut = new Set<string>();

  constructor(known: Facts["oomKills"] = {}) {
    for (const [id, { count, ...detail }] of Object.entries(known)) {
      this.tallies.set(id, { count, logged: 0, detail, detailAt: count });
    }
  }

  /** Call `counted` first: the kernel counts a kill before it logs it. */
  logged(id: string, detail: KillDetail): void {
    const tally = this.tallyOf(id);
    tally.logged += 1;
    tally.count = Math.max(tally.count, tally.logged);
    tally.detail = detail;
    tally.detailAt = tally.count;
  }

  counted(pod: PodSnapshot, counters: KillCounters): void {
    const runs = containerRuns(pod);
    const unexplainedBefore = this.unexplained();
    for (const [id, count] of counters.containers) {
      if (count > (this.tallies.get(id)?.count ?? 0)) this.tallyOf(id).count = count;
      if (count > 0) this.tallyOf(id).isDying = counters.dying?.includes(id);
    }
    const isFirst = this.podCount === undefined && counters.pod !== undefined;
    this.podCount = counters.pod ?? this.podCount;
    if (this.unexplained() > unexplainedBefore) this.ruledOut.clear();
    // The status shows only the last two runs of a container; an older one may have been the victim.
    const hidesRuns = isFirst && pod.containers.some(({ previous }) => previous);
    const hasNoSandbox = runs.length === 0 && counters.containers.size === 0;
    if (hidesRuns || hasNoSandbox) this.unattributed += this.unexplained();

    if (this.unexplained() > 0) {
      for (const id of counters.containers.keys()) this.ruledOut.add(id);
      this.attribute(pod, runs);
    }
    if (this.podCount !== undefined && this.unexplained() === 0) {
      this.closed = new Set(runs.filter(({ ended }) => ended).map(({ id }) => id));
    }
    this.prune(runs);
  }

  /** For the runs that the status lists. */
  report(pod: PodSnapshot): Facts["oomKills"] {
    const kills: Facts["oomKills"] = {};
    for (const { id, ended } of containerRuns(pod)) {
      const tally = this.tallies.get(id);
      // The status lags. Until it shows the end, a container that died whole would seem to have survived a kill.
      if (tally?.isDying && !ended) continue;
      if (tally) kills[id] = { count: tally.count, ...(tally.detailAt === tally.count && tally.detail) };
    }
    return kills;
  }

  /** Kills that only the pod's counter shows go to a run whose cgroup is gone, if no other can have had them. */
  private attribute(pod: PodSnapshot, runs: ContainerRun[]): void {
    const candidates = runs.filter(({ id }) => !this.closed.has(id) && !this.ruledOut.has(id));
    if (candidates.some(({ ended }) => !ended)) return;
    const [candidate] = candidates;
    const kills = this.unexplained();
    if (candidates.length > 1) this.unattributed += kills;
    else if (candidate?.killed || (candidate && !mayHideRun(pod))) this.tallyOf(candidate.id).count += kills;
    else if (!mayHideRun(pod)) this.unattributed += kills;
  }

  private unexplained(): number {
    let explained = this.unattributed;
    for (const { count } of this.tallies.values()) explained += count;
    return Math.max(0, (this.podCount ?? 0) - explained);
  }

  private prune(runs: ContainerRun[]): void {
    const unlisted = [...this.tallies].filter(([id]) => !runs.some((run) => run.id === id));
    for (const [id, { count }] of unlisted.slice(0, -MAX_UNLISTED_RUNS)) {
      this.tallies.delete(id);
      this.unattributed += count;
    }
  }

  private tallyOf(id: string): Tally {
    return this.tallies.getOrInsert(id, { count: 0, logged: 0, detail: {}, detailAt: 0 });
  }
}
