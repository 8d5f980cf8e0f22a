import type { Conclusion, PodCheckpoint } from "../../proto/journal.ts";
import { Alarm, type Clock, SECOND } from "../base/clock.ts";
import type { Log } from "../base/log.ts";
import { VERSION } from "../base/version.ts";
import { engineOf, ruleOf, snapshotsWith } from "../engines/catalog.ts";
import type { Api } from "../kube/api.ts";
import type { Failure } from "../kube/reply.ts";
import { WriteQueue } from "../kube/write-queue.ts";
import { isWatchedNamespace } from "../model/policy.ts";
import { FinalizerHold } from "./actions/finalizer-hold.ts";
import { Lender } from "./actions/lender.ts";
import { MemoryRaiser } from "./actions/memory-raiser.ts";
import { PodEnder } from "./actions/pod-ender.ts";
import { StatusMessageWriter } from "./actions/status-message-writer.ts";
import { CATALOG, destinationsOf, findQueuedOwner } from "./catalog.ts";
import { Evaluator } from "./core/evaluator.ts";
import type { PodState } from "./core/pod-state.ts";
import { EvaluationLoop } from "./evaluation-loop.ts";
import { Journal } from "./journal/journal.ts";
import { startReaders } from "./readers.ts";
import type { Settings } from "./settings.ts";
import { ConclusionLogger } from "./sinks/conclusion-logger.ts";
import type { SinkContext } from "./sinks/context.ts";
import { Denials } from "./sinks/denials.ts";
import { DegradedParts } from "./sinks/log/degraded-parts.ts";
import { logFaults } from "./sinks/log/faults.ts";
import type { Metrics } from "./sinks/metrics/metrics.ts";
import { Reports } from "./sinks/reports.ts";
import { Cgroups } from "./sources/cgroups/cgroups.ts";
import { PodFeed } from "./sources/pods/pod-feed.ts";
import { UnknownPods } from "./sources/pods/unknown-pods.ts";
import type { Reader } from "./sources/source.ts";

/** Bun collects as it allocates, so a node that has fallen quiet would keep the garbage of its last pods. */
const GC_AFTER_IDLE_MS = 30 * SECOND;

export interface Tools {
  api: Api;
  clock: Clock;
  log: Log;
  metrics: Metrics;
  collectGarbage(): void;
}

/** The running agent. Observations go to the rules, and each pod that the rules look at is shown to every part. */
export class Agent {
  readonly degraded: DegradedParts;
  readonly evaluator: Evaluator;
  readonly feed: PodFeed;
  readonly sinks: SinkContext;
  readonly readers: Reader[];
  /** As in `PodUsage`, once the Node has been read. */
  nodeType: string | undefined;
  private readonly journal: Journal;
  private readonly loop: EvaluationLoop;
  private readonly logger: ConclusionLogger;
  private readonly reports: Reports;
  private readonly ender: PodEnder;
  private readonly raiser: MemoryRaiser;
  private readonly podWriters: (StatusMessageWriter | FinalizerHold)[];
  private readonly unknownPods: UnknownPods;
  private readonly collection: Alarm;

  /** Each part is given only parts that are made before it. The two listeners, which are first called later, close the loop. */
  constructor(
    readonly settings: Settings,
    { api, clock, log, metrics, collectGarbage }: Tools,
    onWatch: (failure: Failure | undefined) => void,
  ) {
    const { node, config, dryRun, stateDir, kubeletDir, cgroupDir, podLogsDir, procDir, recorderLease } = settings;
    const snapshotOf = snapshotsWith(config.engines);
    const onFault = logFaults(log);
    this.degraded = new DegradedParts(log);
    const onDegraded = this.degraded.set.bind(this.degraded);

    const start = { agentVersion: VERSION, node, config, dryRun };
    const journal = new Journal({ stateDir, clock, start, onDegraded: (problem) => onDegraded("journal", problem) });
    const remembered = (uid: string): PodCheckpoint | undefined => journal.restored.pods[uid];
    const reportedOf = (uid: string): readonly string[] => remembered(uid)?.reported ?? [];
    this.journal = journal;

    this.evaluator = new Evaluator(CATALOG, config, dryRun, journal.restored, clock.now());
    const listener = { pod: this.reviewPod.bind(this), node: this.reviewNode.bind(this) };
    this.loop = new EvaluationLoop(this.evaluator, journal, clock, onFault, listener);
    const observe = this.loop.observe.bind(this.loop);

    const { namespaces } = config;
    const feed = new PodFeed({
      ...{ api, clock, node, namespaces, observe },
      ...{ destinationsOf, onFault, onFailure: onWatch, onFieldsChanged: this.reviewWrittenFields.bind(this) },
      snapshotOf: (pod) => (isWatchedNamespace(config, pod.metadata?.namespace ?? "") ? snapshotOf(pod) : undefined),
    });
    this.feed = feed;

    const sinks: SinkContext = {
      ...{ node, clock, log, metrics, onFault, ruleOf, destinationsOf },
      queue: new WriteQueue(api, clock, config.progress.writesPerSecond),
      denials: new Denials(clock, log),
      writtenFieldsOf: (uid) => feed.writtenFieldsOf(uid),
      record: (entry) => journal.append(entry, clock.now()),
    };
    this.sinks = sinks;
    this.logger = new ConclusionLogger(log, metrics);
    this.reports = new Reports(sinks, reportedOf);

    const cgroups = new Cgroups(cgroupDir, clock);
    this.readers = startReaders({
      ...{ api, config, dryRun, kubeletDir, podLogsDir, procDir, recorderLease, cgroups, sinks },
      ...{ engineOf, remembered, observe, onDegraded },
      nodeType: () => this.nodeType,
    });
    this.unknownPods = new UnknownPods(cgroups, feed, clock, this.readers);

    const { evaluator, reports, logger } = this;
    this.ender = new PodEnder({ api, sinks, journal, evaluator, feed, reports, logger, snapshotOf, observe });
    const lender = new Lender({ api, clock, node, findQueuedOwner, reservations: () => feed.reservations() });
    this.raiser = new MemoryRaiser({ api, lender, sinks, journal, snapshotOf, observe });
    this.podWriters = [
      new StatusMessageWriter(sinks, config.limits.restateForMs, reportedOf),
      new FinalizerHold(sinks, { ...config.hold, enabled: config.hold.enabled && !dryRun }, () => api.serverTime),
    ];
    this.collection = new Alarm(clock, collectGarbage);
  }

  noteNodeAge(ageMs: number): void {
    this.loop.observe({ kind: "node", ageMs });
  }

  /** Stops reading, and resolves when every write that is owed has been sent. */
  async drain(): Promise<void> {
    this.unknownPods.stop();
    await Promise.all([
      this.ender.stop(),
      this.raiser.settled(),
      ...this.readers.map((reader) => (reader.flush ? reader.flush() : reader.stop())),
    ]);
    await this.reports.settled();
  }

  close(): void {
    this.unknownPods.stop();
    for (const reader of this.readers) reader.stop();
    this.loop.stop();
    this.collection.set(Infinity);
    this.journal.close();
  }

  private reviewPod(state: PodState, conclusions: readonly Conclusion[]): void {
    // A raise goes first and findings next, so that nothing else delays them.
    for (const conclusion of conclusions) {
      if (conclusion.kind === "decided" && conclusion.decision.verdict === "resize")
        this.raiser.carryOut(state, conclusion.decision);
    }
    this.reports.review(state, conclusions);
    for (const conclusion of conclusions) this.logger.concluded(conclusion, state.pod);
    for (const reader of this.readers) reader.review(state);
    this.ender.review(state);
    if (state.gone) this.collection.set(this.sinks.clock.now() + GC_AFTER_IDLE_MS);
    for (const writer of this.podWriters) writer.review(state);
  }

  private reviewWrittenFields(uid: string): void {
    const state = this.evaluator.node.pods.get(uid);
    if (!state) return;
    for (const reader of this.readers) reader.reviewWrittenFields?.(state);
    for (const writer of this.podWriters) writer.review(state);
  }

  private reviewNode(conclusion: Conclusion): void {
    this.logger.concluded(conclusion, undefined);
    const { kind } = conclusion;
    if (kind === "found" || kind === "cleared") this.reports.reportNode(kind, conclusion.finding);
  }
}
