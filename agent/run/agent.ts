import type { Conclusion, PodMemory } from "../../proto/journal.ts";
import type { Observation } from "../../proto/observation.ts";
import { Alarm, type Clock, SECOND } from "../base/clock.ts";
import { VERSION } from "../base/version.ts";
import { Journal } from "../journal/journal.ts";
import type { Api } from "../kube/api.ts";
import type { Failure } from "../kube/reply.ts";
import { WriteQueue } from "../kube/write-queue.ts";
import type { PodState } from "../node/pod-state.ts";
import { Cgroups } from "../observe/cgroups/cgroups.ts";
import { PodFeed } from "../observe/pod-feed.ts";
import { Ender } from "../remedy/ender.ts";
import { Holder } from "../remedy/holder.ts";
import { Restater } from "../remedy/restater.ts";
import { Denials } from "../report/denials.ts";
import { logFaults } from "../report/faults.ts";
import type { Log } from "../report/log.ts";
import type { Metrics } from "../report/metrics.ts";
import { Narrator } from "../report/narrator.ts";
import type { Outlet } from "../report/outlet.ts";
import { Reports } from "../report/reports.ts";
import { Troubles } from "../report/troubles.ts";
import { Warden } from "../warden/warden.ts";
import { Driver } from "./driver.ts";
import { Progress } from "./progress.ts";
import { Senses } from "./senses.ts";
import type { Settings } from "./settings.ts";

/** Bun collects as it allocates, so a node that has fallen quiet would keep the garbage of its last pods. */
const LULL_MS = 30 * SECOND;

export interface Tools {
  api: Api;
  clock: Clock;
  log: Log;
  metrics: Metrics;
  collectGarbage(): void;
}

/** The agent's parts, joined. Observations reach the rules, and each pod that they look at is shown to every part. */
export class Agent {
  readonly troubles: Troubles;
  readonly warden: Warden;
  readonly feed: PodFeed;
  readonly outlet: Outlet;
  readonly progress: Progress | undefined;
  private readonly journal: Journal;
  private readonly driver: Driver;
  private readonly narrator: Narrator;
  private readonly senses: Senses;
  private readonly reports: Reports;
  private readonly ender: Ender;
  private readonly lull: Alarm;
  /** Those that write to a pod by what stands on it. */
  private readonly menders: (Restater | Holder)[];

  constructor(
    readonly settings: Settings,
    { api, clock, log, metrics, collectGarbage }: Tools,
    onWatch: (failure: Failure | undefined) => void,
  ) {
    const { node, config, dryRun, stateDir, kubeletDir, cgroupDir } = settings;
    const troubles = new Troubles(log);
    const start = { agentVersion: VERSION, node, config, dryRun };
    const journal = new Journal({ stateDir, clock, start, onDegraded: (problem) => troubles.set("journal", problem) });
    const inherited = (uid: string): PodMemory | undefined => journal.restored.pods[uid];
    const reportedOf = (uid: string): readonly string[] => inherited(uid)?.reported ?? [];
    const observe = (observation: Observation): void => this.driver.observe(observation);
    const onMarks = (uid: string): void => this.reviewMarks(uid);
    const onFault = logFaults(log);
    const cgroups = new Cgroups(cgroupDir, clock);
    const queue = new WriteQueue(api, clock, config.progress.writesPerSecond);

    this.troubles = troubles;
    this.journal = journal;
    this.lull = new Alarm(clock, collectGarbage);
    this.narrator = new Narrator(log, metrics);
    this.warden = new Warden(config, dryRun, journal.restored, clock.now());
    this.driver = new Driver(this.warden, journal, clock, {
      pod: (state, conclusions) => this.review(state, conclusions),
      node: (conclusion) => this.reviewNode(conclusion),
      onFault,
    });
    this.feed = new PodFeed({
      ...{ api, clock, node, observe, onMarks, onFault },
      namespaces: config.namespaces,
      onFailure: onWatch,
    });
    const outlet: Outlet = {
      ...{ node, clock, queue, log, metrics, onFault },
      denials: new Denials(clock, log),
      marksOf: (uid) => this.feed.marksOf(uid),
      record: (entry) => journal.append(entry, clock.now()),
    };
    this.outlet = outlet;
    this.progress = config.progress.enabled
      ? new Progress({
          ...{ outlet, kubeletDir, cgroups, observe },
          intervalMs: config.progress.intervalMs,
          inheritedOf: (uid) => inherited(uid)?.progress,
          onDegraded: (problem) => troubles.set("progress-files", problem),
        })
      : undefined;
    this.senses = new Senses({
      ...{ api, clock, config, kubeletDir, cgroups, observe, onFault },
      progressProbe: this.progress?.probe,
      onDegraded: (problem) => troubles.set("oom", problem),
    });
    this.reports = new Reports(outlet, reportedOf);
    this.ender = new Ender({
      api,
      queue,
      onFault,
      testify: (state) => {
        journal.flush();
        return this.reports.delivered(state);
      },
      stillHolds: (state) => this.warden.stillHolds(state, clock.now()),
      onStaleView: () => this.feed.reconnect(),
      settle: ({ pod }, { reason, remedy }, outcome, detail) => {
        const action = { kind: "action", uid: pod.uid, reason, remedy, outcome } as const;
        observe(action);
        this.narrator.acted(action, pod, detail);
      },
    });
    this.menders = [
      new Restater(outlet, config.limits.restateForMs, reportedOf),
      new Holder(outlet, { ...config.hold, enabled: config.hold.enabled && !dryRun }, () => api.serverTime),
    ];
  }

  noteNodeAge(ageMs: number): void {
    this.driver.observe({ kind: "node", ageMs });
  }

  /** Stops looking, and resolves when all that is owed has been sent. */
  async drain(): Promise<void> {
    this.senses.stop();
    await Promise.all([this.ender.stop(), this.progress?.flush()]);
    await this.reports.settled();
  }

  close(): void {
    this.senses.stop();
    this.progress?.stop();
    this.driver.stop();
    this.lull.set(Infinity);
    this.journal.close();
  }

  private review(state: PodState, conclusions: readonly Conclusion[]): void {
    // The findings are on their way before anything else is spent on them.
    this.reports.review(state, conclusions);
    for (const conclusion of conclusions) this.narrator.concluded(conclusion, state.pod);
    this.progress?.review(state);
    this.senses.review(state);
    this.ender.review(state);
    if (state.gone) this.lull.set(this.outlet.clock.now() + LULL_MS);
    for (const mender of this.menders) mender.review(state);
  }

  private reviewMarks(uid: string): void {
    const state = this.warden.node.pods.get(uid);
    if (!state) return;
    this.progress?.poke(uid);
    for (const mender of this.menders) mender.review(state);
  }

  private reviewNode(conclusion: Conclusion): void {
    this.narrator.concluded(conclusion, undefined);
    const { kind } = conclusion;
    if (kind === "found" || kind === "cleared") this.reports.tellOfNode(kind, conclusion.finding);
  }
}
