import type { Conclusion, PodMemory } from "../../proto/journal.ts";
import type { Observation } from "../../proto/observation.ts";
import { FinalizerHold } from "../actions/finalizer-hold.ts";
import { PodEnder } from "../actions/pod-ender.ts";
import { StatusMessageWriter } from "../actions/status-message-writer.ts";
import { Alarm, type Clock, SECOND } from "../base/clock.ts";
import { VERSION } from "../base/version.ts";
import { Evaluator } from "../core/evaluator.ts";
import type { PodState } from "../core/pod-state.ts";
import { Journal } from "../journal/journal.ts";
import type { Api } from "../kube/api.ts";
import type { Failure } from "../kube/reply.ts";
import { WriteQueue } from "../kube/write-queue.ts";
import { ConclusionLogger } from "../sinks/conclusion-logger.ts";
import type { SinkContext } from "../sinks/context.ts";
import { Denials } from "../sinks/denials.ts";
import { DegradedParts } from "../sinks/log/degraded-parts.ts";
import { logFaults } from "../sinks/log/faults.ts";
import type { Log } from "../sinks/log/log.ts";
import type { Metrics } from "../sinks/metrics/metrics.ts";
import { Reports } from "../sinks/reports.ts";
import { Cgroups } from "../sources/cgroups/cgroups.ts";
import { PodFeed } from "../sources/pods/pod-feed.ts";
import { Progress } from "../sources/progress/progress-reader.ts";
import { EvaluationLoop } from "./evaluation-loop.ts";
import { Senses } from "./senses.ts";
import type { Settings } from "./settings.ts";

/** Bun collects as it allocates, so a node that has fallen quiet would keep the garbage of its last pods. */
const GC_AFTER_IDLE_MS = 30 * SECOND;

export interface Tools {
  api: Api;
  clock: Clock;
  log: Log;
  metrics: Metrics;
  collectGarbage(): void;
}

/** The agent's parts, joined. Observations reach the rules, and each pod that they look at is shown to every part. */
export class Agent {
  readonly degraded: DegradedParts;
  readonly evaluator: Evaluator;
  readonly feed: PodFeed;
  readonly sinks: SinkContext;
  readonly progress: Progress | undefined;
  private readonly journal: Journal;
  private readonly driver: EvaluationLoop;
  private readonly narrator: ConclusionLogger;
  private readonly senses: Senses;
  private readonly reports: Reports;
  private readonly ender: PodEnder;
  private readonly lull: Alarm;
  /** Those that write to a pod by what stands on it. */
  private readonly menders: (StatusMessageWriter | FinalizerHold)[];

  constructor(
    readonly settings: Settings,
    { api, clock, log, metrics, collectGarbage }: Tools,
    onWatch: (failure: Failure | undefined) => void,
  ) {
    const { node, config, dryRun, stateDir, kubeletDir, cgroupDir } = settings;
    const degraded = new DegradedParts(log);
    const start = { agentVersion: VERSION, node, config, dryRun };
    const journal = new Journal({ stateDir, clock, start, onDegraded: (problem) => degraded.set("journal", problem) });
    const inherited = (uid: string): PodMemory | undefined => journal.restored.pods[uid];
    const reportedOf = (uid: string): readonly string[] => inherited(uid)?.reported ?? [];
    const observe = (observation: Observation): void => this.driver.observe(observation);
    const onWrittenFields = (uid: string): void => this.reviewMarks(uid);
    const onFault = logFaults(log);
    const cgroups = new Cgroups(cgroupDir, clock);
    const queue = new WriteQueue(api, clock, config.progress.writesPerSecond);

    this.degraded = degraded;
    this.journal = journal;
    this.lull = new Alarm(clock, collectGarbage);
    this.narrator = new ConclusionLogger(log, metrics);
    this.evaluator = new Evaluator(config, dryRun, journal.restored, clock.now());
    this.driver = new EvaluationLoop(this.evaluator, journal, clock, {
      pod: (state, conclusions) => this.review(state, conclusions),
      node: (conclusion) => this.reviewNode(conclusion),
      onFault,
    });
    this.feed = new PodFeed({
      ...{ api, clock, node, observe, onWrittenFields, onFault },
      namespaces: config.namespaces,
      onFailure: onWatch,
    });
    const sinks: SinkContext = {
      ...{ node, clock, queue, log, metrics, onFault },
      denials: new Denials(clock, log),
      writtenFieldsOf: (uid) => this.feed.writtenFieldsOf(uid),
      record: (entry) => journal.append(entry, clock.now()),
    };
    this.sinks = sinks;
    this.progress = config.progress.enabled
      ? new Progress({
          ...{ sinks, kubeletDir, cgroups, observe },
          intervalMs: config.progress.intervalMs,
          inheritedOf: (uid) => inherited(uid)?.progress,
          onDegraded: (problem) => degraded.set("progress-files", problem),
        })
      : undefined;
    this.senses = new Senses({
      ...{ api, clock, config, kubeletDir, cgroups, observe, onFault },
      progressProbe: this.progress?.probe,
      onDegraded: (problem) => degraded.set("oom", problem),
    });
    this.reports = new Reports(sinks, reportedOf);
    this.ender = new PodEnder({
      api,
      queue,
      onFault,
      reportBeforeActing: (state) => {
        journal.flush();
        return this.reports.delivered(state);
      },
      stillHolds: (state) => this.evaluator.stillHolds(state, clock.now()),
      onStaleView: () => this.feed.reconnect(),
      settle: ({ pod }, { reason, remedy }, outcome, detail) => {
        const action = { kind: "action", uid: pod.uid, reason, remedy, outcome } as const;
        observe(action);
        this.narrator.acted(action, pod, detail);
      },
    });
    this.menders = [
      new StatusMessageWriter(sinks, config.limits.restateForMs, reportedOf),
      new FinalizerHold(sinks, { ...config.hold, enabled: config.hold.enabled && !dryRun }, () => api.serverTime),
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
    if (state.gone) this.lull.set(this.sinks.clock.now() + GC_AFTER_IDLE_MS);
    for (const mender of this.menders) mender.review(state);
  }

  private reviewMarks(uid: string): void {
    const state = this.evaluator.node.pods.get(uid);
    if (!state) return;
    this.progress?.trigger(uid);
    for (const mender of this.menders) mender.review(state);
  }

  private reviewNode(conclusion: Conclusion): void {
    this.narrator.concluded(conclusion, undefined);
    const { kind } = conclusion;
    if (kind === "found" || kind === "cleared") this.reports.reportNode(kind, conclusion.finding);
  }
}
