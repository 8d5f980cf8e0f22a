import type { V1Pod } from "@kubernetes/client-node";
import type { Outcome, Remedy } from "../../../proto/decision.ts";
import type { Observation } from "../../../proto/observation.ts";
import type { PodSnapshot } from "../../../proto/snapshot.ts";
import { PODS } from "../../base/resources.ts";
import type { Api } from "../../kube/api.ts";
import { type Failure, isDisruptionBudget, isForbidden } from "../../kube/reply.ts";
import type { Ending } from "../../model/pod-view.ts";
import { showsEffect } from "../core/ending.ts";
import type { Evaluator } from "../core/evaluator.ts";
import type { PodState } from "../core/pod-state.ts";
import type { ConclusionLogger } from "../sinks/conclusion-logger.ts";
import type { SinkContext } from "../sinks/context.ts";
import type { Reports } from "../sinks/reports.ts";
import type { PodFeed } from "../sources/pods/pod-feed.ts";
import { REQUESTS } from "./requests.ts";

export interface PodEnderOptions {
  api: Pick<Api, "send">;
  sinks: SinkContext;
  journal: { flush(): void };
  evaluator: Pick<Evaluator, "stillHolds">;
  feed: Pick<PodFeed, "reconnect">;
  reports: Pick<Reports, "delivered">;
  logger: Pick<ConclusionLogger, "acted">;
  snapshotOf(pod: V1Pod): PodSnapshot | undefined;
  observe(observation: Observation): void;
}

type AttemptResult = [outcome: Outcome, detail?: string];

/** Carries out decisions to end a pod, and answers each with its outcome. */
export class PodEnder {
  private readonly underWay = new Map<PodState, Promise<void>>();
  private isStopping = false;

  constructor(private readonly options: PodEnderOptions) {}

  review(state: PodState): void {
    const { ending } = state;
    if (!ending || this.underWay.has(state)) return;
    if (ending.status === "started") this.underWay.set(state, this.carryOut(state, ending));
    if (showsEffect(state)) this.recordOutcome(state, ending, "done");
  }

  /** Starts no new attempt, and resolves when those in progress have their outcome. */
  async stop(): Promise<void> {
    this.isStopping = true;
    await Promise.all(this.underWay.values());
  }

  private async carryOut(state: PodState, ending: Ending): Promise<void> {
    const [outcome, detail] = await this.attempt(state, ending.remedy).catch((error: unknown): AttemptResult => {
      this.options.sinks.onFault(error, state.pod);
      return ["abandoned"];
    });
    this.underWay.delete(state);
    this.recordOutcome(state, ending, outcome, detail);
  }

  private async attempt(state: PodState, remedy: Remedy): Promise<AttemptResult> {
    const { api, sinks, evaluator, feed, snapshotOf } = this.options;
    if (!(await this.reportBeforeActing(state))) return ["abandoned", "the finding could not be reported first"];
    // A watch can be silent and out of date, and our own report may have changed the resourceVersion.
    const { namespace, name } = state.pod;
    const live = await api.send<V1Pod>({ verb: "get", resource: PODS, namespace, name });
    if (!live.ok) return [isForbidden(live) ? "forbidden" : "abandoned", live.message];
    const seen = snapshotOf(live.body);
    const reply = await sinks.queue.submit("finding", () => {
      const isUnchanged =
        !this.isStopping && Bun.deepEquals(seen, state.pod) && evaluator.stillHolds(state, sinks.clock.now());
      return isUnchanged ? REQUESTS[remedy](state, live.body.metadata ?? {}) : undefined;
    });
    if (reply) return reply.ok ? ["done"] : [outcomeOf(reply), reply.message];
    if (!Bun.deepEquals(seen, state.pod) && (state.failedAttempt?.count ?? 0) >= 2) feed.reconnect();
    return ["abandoned", this.isStopping ? "the agent is stopping" : "the pod or the evidence has changed"];
  }

  /** A journal that cannot be written does not stop an ending. A report that is still unsent does. */
  private reportBeforeActing(state: PodState): Promise<boolean> {
    this.options.journal.flush();
    return this.options.reports.delivered(state);
  }

  private recordOutcome(
    { pod, engine }: PodState,
    { reason, remedy }: Ending,
    outcome: Outcome,
    detail?: string,
  ): void {
    const resetsBudget = remedy === "fail" && outcome === "done" ? engine.failureEndsStep : undefined;
    const action = { kind: "action", uid: pod.uid, reason, remedy, outcome, resetsBudget } as const;
    this.options.observe(action);
    this.options.logger.acted(action, pod, detail);
  }
}

function outcomeOf(failure: Failure): Outcome {
  if (isDisruptionBudget(failure)) return "disruption-budget";
  if (isForbidden(failure)) return "forbidden";
  return failure.status === 0 || failure.status >= 500 ? "unsure" : "abandoned";
}
