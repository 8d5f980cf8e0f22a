import { doubling } from "../../../base/backoff.ts";
import { MINUTE, SECOND } from "../../../base/clock.ts";
import { TASK_RESULTS } from "../../../engines/argo/resources.ts";
import type { Call } from "../../../kube/call.ts";
import { isTransient, type Reply } from "../../../kube/reply.ts";
import { isLive, isTerminal } from "../../../model/pod.ts";
import type { PodState } from "../../core/pod-state.ts";
import { type SinkContext, sendByRoute, type WriteOptions } from "../../sinks/context.ts";
import type { Route } from "../../sinks/denials.ts";
import type { ProgressStore } from "../../sinks/stores.ts";
import { isExecutors, type TaskResult } from "./task-results.ts";

const ROUTE: Route = {
  name: "executors-result",
  loss: "progress goes to the pod's annotation, as the executor's task result cannot be patched",
  fallback: "progress",
};
/** Argo's executor polls the file every 3 s, and may write a value that old over ours. */
const RECHECK_MS = 8 * SECOND;
/** Seven looks span two minutes: twice the time that an old executor takes to create the task result. */
const MAX_UNASKED_READS = 7;

/**
 * The task result that Argo's executor makes for one step. Creating it can hang the workflow or lose its outputs, so it
 * is only ever looked for, and patched once it is seen to be this step's.
 */
export class ExecutorTaskResult implements ProgressStore {
  progress: string | undefined;
  private uid: string | undefined;
  private misses = 0;
  private missedUntil = -Infinity;
  private recheckAt = Infinity;
  private hasInspectedSinceEnd = false;

  constructor(
    private readonly sinks: SinkContext,
    private readonly state: PodState,
  ) {}

  get isUsable(): boolean {
    return this.uid !== undefined && this.deniedUntil === undefined;
  }

  /** Once it is found, a look checks that the executor has not overwritten our value. */
  get inspectAt(): number {
    if (this.isUsable) return this.recheckAt;
    // An old executor creates the task result only when the step ends.
    const isLastChance = this.hasEnded && !this.hasInspectedSinceEnd;
    return Math.max(isLastChance ? -Infinity : this.missedUntil, this.deniedUntil ?? -Infinity);
  }

  /** The agent stops polling for the task result of a pod that has ended, or after `MAX_UNASKED_READS` misses. */
  get wakeAt(): number {
    const isFutile = this.hasEnded ? this.hasInspectedSinceEnd : this.misses >= MAX_UNASKED_READS;
    const isOver = this.state.pod.argo?.completed || (this.isUsable ? this.state.gone : isFutile);
    return isOver ? Infinity : this.inspectAt;
  }

  private get hasEnded(): boolean {
    return this.state.gone || isTerminal(this.state.pod);
  }

  private get deniedUntil(): number | undefined {
    return this.sinks.denials.until(ROUTE, this.state.pod.namespace);
  }

  async inspect(): Promise<boolean> {
    const { hasEnded, state } = this;
    const { namespace, argo } = state.pod;
    const get = (): Call => ({ verb: "get", resource: TASK_RESULTS, namespace, name: argo?.nodeId });
    const options: WriteOptions = { route: ROUTE, namespace, priority: "event", rank: 1, owner: state };
    const reply = await sendByRoute<TaskResult>(this.sinks, options, get);
    if (reply?.ok === false && isTransient(reply)) return false;
    this.recheckAt = Infinity;
    this.hasInspectedSinceEnd = hasEnded;
    if (reply?.ok && isExecutors(reply.body, state.pod)) {
      this.uid = reply.body.metadata.uid;
      this.progress = reply.body.progress;
    } else {
      this.miss();
    }
    return true;
  }

  async patch(rank: number, value: () => string | undefined, isFromLog: () => boolean): Promise<Reply | undefined> {
    const { namespace, argo, progressFile } = this.state.pod;
    let progress: string | undefined;
    const options: WriteOptions = { route: ROUTE, namespace, priority: "progress", rank, owner: this.state };
    const reply = await sendByRoute(this.sinks, options, () => {
      progress = value();
      if (progress === undefined || progress === this.progress) return undefined;
      const body = { metadata: { uid: this.uid }, progress };
      return { verb: "patch", resource: TASK_RESULTS, namespace, name: argo?.nodeId, body, metadataOnly: true };
    });
    if (reply?.ok) {
      const isContested = isLive(this.state.pod) && progressFile?.readByArgo && !isFromLog();
      this.recheckAt = isContested ? this.sinks.clock.now() + RECHECK_MS : Infinity;
      this.progress = progress;
    } else if (reply && isTransient(reply)) {
      // The patch may have been applied, so the stored value is unknown.
      this.progress = undefined;
    } else if (reply) {
      this.miss();
    }
    return reply;
  }

  private miss(): void {
    this.uid = undefined;
    if (this.deniedUntil !== undefined) {
      // A forbidden read does not count as an ended pod's last look.
      this.hasInspectedSinceEnd = false;
      return;
    }
    this.misses += 1;
    this.missedUntil = this.sinks.clock.now() + doubling(this.misses, 2 * SECOND, MINUTE);
  }
}
