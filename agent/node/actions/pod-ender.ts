import type { V1Pod } from "@kubernetes/client-node";
import type { Outcome } from "../../../proto/decision.ts";
import type { Reason } from "../../../proto/findings.ts";
import type { Observation } from "../../../proto/observation.ts";
import type { PodSnapshot } from "../../../proto/snapshot.ts";
import { PODS } from "../../base/resources.ts";
import type { Api } from "../../kube/api.ts";
import type { Call } from "../../kube/call.ts";
import { type Failure, isDisruptionBudget, isForbidden, type Reply } from "../../kube/reply.ts";
import type { Ending } from "../../model/pod-view.ts";
import { showsEffect } from "../core/ending.ts";
import type { Evaluator } from "../core/evaluator.ts";
import type { PodState } from "../core/pod-state.ts";
import type { ConclusionLogger } from "../sinks/conclusion-logger.ts";
import type { SinkContext } from "../sinks/context.ts";
import type { Reports } from "../sinks/reports.ts";
import { readTurn, takeTurn } from "../sources/evictions/eviction-record.ts";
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
    const [outcome, detail] = await this.attempt(state, ending).catch((error: unknown): AttemptResult => {
      this.options.sinks.onFault(error, state.pod);
      return ["abandoned"];
    });
    this.underWay.delete(state);
    this.recordOutcome(state, ending, outcome, detail);
  }

  private async attempt(state: PodState, { remedy, reason }: Ending): Promise<AttemptResult> {
    const { api, sinks, evaluator, feed, snapshotOf } = this.options;
    if (!(await this.reportBeforeActing(state))) return ["abandoned", "the finding could not be reported first"];
    // A watch can be silent and out of date, and our own report may have changed the resourceVersion.
    const { namespace, name } = state.pod;
    const live = await api.send<V1Pod>({ verb: "get", resource: PODS, namespace, name });
    if (!live.ok) return [isForbidden(live) ? "forbidden" : "abandoned", live.message];
    const seen = snapshotOf(live.body);
    const isUnchanged = (): boolean =>
      !this.isStopping && Bun.deepEquals(seen, state.pod) && evaluator.stillHolds(state, sinks.clock.now());
    const submit = (call: () => Call): Promise<Reply | undefined> =>
      sinks.queue.submit("finding", () => (isUnchanged() ? call() : undefined));
    const uncounted = remedy === "evict" && isUnchanged() ? await this.countEviction(state, reason, submit) : undefined;
    if (uncounted) return uncounted;
    const reply = await submit(() => REQUESTS[remedy](state, live.body.metadata ?? {}));
    if (reply) return reply.ok ? ["done"] : [outcomeOf(reply), reply.message];
    if (!Bun.deepEquals(seen, state.pod) && (state.failedAttempt?.count ?? 0) >= 2) feed.reconnect();
    return ["abandoned", this.isStopping ? "the agent is stopping" : "the pod or the evidence has changed"];
  }

  /** Takes the step's next turn, where Events keep its count. Resolves to nothing if the eviction may go on. */
  private async countEviction(
    { pod, facts }: PodState,
    reason: Reason,
    submit: (call: () => Call) => Promise<Reply | undefined>,
  ): Promise<AttemptResult | undefined> {
    const { api, sinks, observe } = this.options;
    const earlier = facts.evictionRecord?.value.uids;
    if (!earlier || earlier.includes(pod.uid)) return undefined;
    const reply = await submit(() => takeTurn(pod, earlier, { reason, node: sinks.node, time: sinks.clock.wall() }));
    if (!reply) return ["abandoned", "the pod or the evidence has changed"];
    if (reply.ok) return undefined;
    const taken = reply.status === 409 ? await readTurn(api, pod, earlier.length + 1) : reply;
    if (!taken.ok) return [isForbidden(taken) ? "forbidden" : "abandoned", `it could not be counted: ${taken.message}`];
    if (taken.body.includes(pod.uid)) return undefined;
    if (taken.body.length > 0)
      observe({ kind: "fact", uid: pod.uid, name: "evictionRecord", value: { uids: taken.body, isComplete: true } });
    return ["abandoned", "another pod of the step has been evicted meanwhile"];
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
