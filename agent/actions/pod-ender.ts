import type { V1Pod } from "@kubernetes/client-node";
import type { Outcome, Remedy } from "../../proto/decision.ts";
import { EVICTION_LABEL } from "../../proto/names.ts";
import type { PodSnapshot } from "../../proto/snapshot.ts";
import type { OnFault } from "../base/errors.ts";
import { showsEffect } from "../core/ending.ts";
import type { Ending, PodState } from "../core/pod-state.ts";
import { engineOf } from "../engines/index.ts";
import type { Api } from "../kube/api.ts";
import { type Call, PODS, patchPod } from "../kube/call.ts";
import { type Failure, isDisruptionBudget, isForbidden } from "../kube/reply.ts";
import type { WriteQueue } from "../kube/write-queue.ts";
import { snapshotOf } from "../sources/pods/snapshot.ts";

export interface PodEnderOptions {
  api: Pick<Api, "send">;
  queue: WriteQueue;
  /** Journals and reports the evidence. Resolves to whether that is done. */
  reportBeforeActing(state: PodState): Promise<boolean>;
  stillHolds(state: PodState): boolean;
  /** The watch shows another pod than the server has. */
  onStaleView(): void;
  onFault: OnFault;
  settle(state: PodState, ending: Ending, outcome: Outcome, detail?: string): void;
}

type Result = [outcome: Outcome, detail?: string];

/** The server checks these preconditions. It ignores a UID in the Eviction's own metadata. */
const REMEDIES: Record<Remedy, (pod: PodSnapshot, resourceVersion: string | undefined) => Call> = {
  evict: (pod, resourceVersion) => ({
    verb: "create",
    resource: PODS,
    namespace: pod.namespace,
    name: pod.name,
    subresource: "eviction",
    body: {
      apiVersion: "policy/v1",
      kind: "Eviction",
      metadata: { namespace: pod.namespace, name: pod.name, labels: { [EVICTION_LABEL]: "true" } },
      deleteOptions: {
        preconditions: { uid: pod.uid, resourceVersion },
        ...(engineOf(pod).evictsAtOnce?.(pod) && { gracePeriodSeconds: 0 }),
      },
    },
  }),
  fail: (pod, resourceVersion) => patchPod(pod, { metadata: { resourceVersion }, spec: { activeDeadlineSeconds: 1 } }),
};

/** Carries out decisions to end a pod, and answers each with its outcome. */
export class PodEnder {
  private readonly underWay = new Map<PodState, Promise<void>>();
  private isStopping = false;

  constructor(private readonly options: PodEnderOptions) {}

  review(state: PodState): void {
    const { ending } = state;
    if (!ending || this.underWay.has(state)) return;
    if (ending.status === "started") this.underWay.set(state, this.carryOut(state, ending));
    if (showsEffect(state)) this.options.settle(state, ending, "done");
  }

  /** Begins nothing more, and resolves when what is under way has its outcome. */
  async stop(): Promise<void> {
    this.isStopping = true;
    await Promise.all(this.underWay.values());
  }

  private async carryOut(state: PodState, ending: Ending): Promise<void> {
    const [outcome, detail] = await this.attempt(state, ending.remedy).catch((error: unknown): Result => {
      this.options.onFault(error, state.pod);
      return ["abandoned"];
    });
    this.underWay.delete(state);
    this.options.settle(state, ending, outcome, detail);
  }

  private async attempt(state: PodState, remedy: Remedy): Promise<Result> {
    const { api, queue, reportBeforeActing, stillHolds, onStaleView } = this.options;
    if (!(await reportBeforeActing(state))) return ["abandoned", "the finding could not be reported first"];
    // A watch can be silent and out of date, and our own report may have changed the resourceVersion.
    const { namespace, name } = state.pod;
    const live = await api.send<V1Pod>({ verb: "get", resource: PODS, namespace, name });
    if (!live.ok) return [isForbidden(live) ? "forbidden" : "abandoned", live.message];
    const seen = snapshotOf(live.body);
    const reply = await queue.submit("finding", () => {
      const isUnchanged = !this.isStopping && Bun.deepEquals(seen, state.pod) && stillHolds(state);
      return isUnchanged ? REMEDIES[remedy](state.pod, live.body.metadata?.resourceVersion) : undefined;
    });
    if (reply) return reply.ok ? ["done"] : [outcomeOf(reply), reply.message];
    if (!Bun.deepEquals(seen, state.pod) && (state.failedAttempt?.count ?? 0) >= 2) onStaleView();
    return ["abandoned", this.isStopping ? "the agent is stopping" : "the pod or the evidence has changed"];
  }
}

function outcomeOf(failure: Failure): Outcome {
  if (isDisruptionBudget(failure)) return "disruption-budget";
  if (isForbidden(failure)) return "forbidden";
  return failure.status === 0 || failure.status >= 500 ? "unsure" : "abandoned";
}
