import type { StoredFinding } from "../../../proto/findings.ts";
import type { Conclusion } from "../../../proto/journal.ts";
import { SECOND, within } from "../../base/clock.ts";
import { findingsOf } from "../core/findings.ts";
import type { PodState } from "../core/pod-state.ts";
import type { SinkContext } from "./context.ts";
import { DepartedPods } from "./departed.ts";
import { EventQueue } from "./event/event-queue.ts";
import { PodEvents } from "./event/pod-events.ts";
import { ReportWriter } from "./report-writer.ts";

/** For how many deleted pods unsent reports are kept. */
const MAX_DEPARTED = 1000;
const RECORD_PATIENCE_MS = 10 * SECOND;
const EVENT_PATIENCE_MS = 3 * SECOND;

interface Reporter {
  record: ReportWriter;
  events: PodEvents;
}

/** Writes each pod's findings and decisions to the cluster. A pod that has none costs nothing. */
export class Reports {
  /** A pod that stops being a step and becomes one again has the same UID, and another state. */
  private readonly reporters = new Map<PodState, Reporter>();
  private readonly departed: DepartedPods<PodState>;
  private readonly nodeEvents: EventQueue;

  constructor(
    private readonly sinks: SinkContext,
    /** What an earlier run has sent. */
    private readonly reportedOf: (uid: string) => readonly string[],
  ) {
    this.nodeEvents = new EventQueue(sinks);
    this.departed = new DepartedPods(sinks.clock, MAX_DEPARTED, (state) => this.forget(state));
  }

  /** Takes a pod that the rules have looked at, and what they concluded of it. */
  review(state: PodState, conclusions: readonly Conclusion[]): void {
    const reported = this.reportedOf(state.pod.uid);
    const known = this.reporters.get(state);
    if (!known && conclusions.length === 0 && reported.length === 0 && findingsOf(state).length === 0) return;
    const { record, events } = this.reporters.getOrInsertComputed(state, () => ({
      record: new ReportWriter(this.sinks, state, reported),
      events: new PodEvents(this.sinks, state, reported),
    }));
    for (const conclusion of conclusions) {
      if (conclusion.kind === "found") record.noteFound();
      if (conclusion.kind !== "cleared") continue;
      record.noteCleared(conclusion.finding, conclusion.replaced);
      events.noteCleared(conclusion.finding, conclusion.replaced);
    }
    record.reconciler.trigger();
    events.review();
    if (!state.gone || state.ending?.status === "started") return;
    void this.departed.flushAndForget(state, () =>
      Promise.all([record.reconciler.finished(), events.queue.reconciler.finished()]),
    );
  }

  reportNode(kind: "found" | "cleared", { reason, message, ...details }: StoredFinding): void {
    const { node, clock } = this.sinks;
    const time = clock.wall();
    // The kubelet, too, gives the node's name for its UID, and `kubectl describe` looks for that.
    const about = { apiVersion: "v1", kind: "Node", name: node, uid: node };
    const text = kind === "found" ? message : `${reason}: this has healed.`;
    this.nodeEvents.add({
      kind,
      reason,
      message: text,
      details: kind === "found" ? details : {},
      time,
      about,
      identity: `${node} ${kind} ${time}`,
    });
  }

  /**
   * Waits until the pod's report is written, or is forbidden. Events get less time: their etcd can fail alone.
   */
  async delivered(state: PodState): Promise<boolean> {
    const { clock } = this.sinks;
    const reporter = this.reporters.get(state);
    if (!reporter) return false;
    const [isRecorded] = await Promise.all([
      within(clock, RECORD_PATIENCE_MS, reporter.record.reconciler.settled()),
      within(clock, EVENT_PATIENCE_MS, reporter.events.queue.reconciler.settled()),
    ]);
    return isRecorded;
  }

  async settled(): Promise<void> {
    const writers = [...this.reporters.values()].flatMap(({ record, events }) => [record, events.queue]);
    await Promise.all([...writers, this.nodeEvents].map(({ reconciler }) => reconciler.settled()));
  }

  private forget(state: PodState): void {
    const reporter = this.reporters.get(state);
    reporter?.record.reconciler.stop();
    reporter?.events.queue.reconciler.stop();
    this.reporters.delete(state);
  }
}
