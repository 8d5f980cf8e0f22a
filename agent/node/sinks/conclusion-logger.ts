import type { Conclusion } from "../../../proto/journal.ts";
import type { Observation } from "../../../proto/observation.ts";
import type { PodSnapshot } from "../../../proto/snapshot.ts";
import { type Log, podFields } from "../../base/log.ts";
import { describeDecision } from "../../model/describe-decision.ts";
import type { Metrics } from "./metrics/metrics.ts";

const LEVELS = { found: "warn", revised: "info", cleared: "info" } as const;

/** A log line and a count for each finding, decision and action. */
export class ConclusionLogger {
  constructor(
    private readonly log: Log,
    private readonly metrics: Metrics,
  ) {}

  /** With no pod, the finding is the node's. */
  concluded(conclusion: Conclusion, pod: PodSnapshot | undefined): void {
    const subject = pod && podFields(pod);
    if (conclusion.kind !== "decided") {
      const { kind, finding } = conclusion;
      const { reason, cause, container, message } = finding;
      if (kind === "found") this.metrics.findings.inc({ reason });
      const fields = { ...subject, reason, cause, container, detail: kind === "cleared" ? undefined : message };
      const topic = `${pod?.uid} ${reason} ${container}`;
      this.log.writeState(topic, LEVELS[kind], fields, kind, `${topic} ${cause}`);
      return;
    }
    const { decision } = conclusion;
    const { why: _, ...facts } = decision;
    if (decision.verdict === "refuse") this.metrics.refusals.inc({ reason: decision.reason, code: decision.code });
    const isRoutine = "code" in decision && (decision.code === "evidence" || decision.code === "report-only");
    this.log.write(
      isRoutine ? "debug" : "info",
      { ...subject, ...facts, detail: describeDecision(decision) },
      "decided",
    );
  }

  acted(action: Extract<Observation, { kind: "action" }>, pod: PodSnapshot, detail: string | undefined): void {
    const { reason, remedy, outcome } = action;
    this.metrics.actions.inc({ reason, remedy, outcome });
    const message = outcome === "done" ? "ended the pod" : "did not end the pod";
    this.log.write("warn", { ...podFields(pod), reason, remedy, outcome, detail }, message);
  }
}
