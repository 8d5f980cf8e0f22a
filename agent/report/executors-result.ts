import type { PodSnapshot } from "../../proto/snapshot.ts";
import { doubling } from "../base/backoff.ts";
import { MINUTE, SECOND } from "../base/clock.ts";
import { type Call, TASK_RESULTS } from "../kube/call.ts";
import { isTransient, type Reply } from "../kube/reply.ts";
import { isExecutors, type TaskResult } from "../kube/task-results.ts";
import { type Outlet, sendBy } from "./outlet.ts";

/**
 * The task result that Argo's executor makes for one step. Creating it can hang the workflow or lose its outputs, so it
 * is only ever looked for, and patched once it is seen to be this step's.
 */
export class ExecutorsResult {
  /** What it holds, as far as is known. */
  progress: string | undefined;
  private uid: string | undefined;
  private misses = 0;
  private missedUntil = -Infinity;

  constructor(
    private readonly outlet: Outlet,
    private readonly pod: PodSnapshot,
  ) {}

  get isUsable(): boolean {
    return this.uid !== undefined && this.deniedUntil === undefined;
  }

  /** When it is worth looking for. */
  get opensAt(): number {
    return Math.max(this.missedUntil, this.deniedUntil ?? -Infinity);
  }

  private get deniedUntil(): number | undefined {
    return this.outlet.denials.until("executors-result", this.pod.namespace);
  }

  /** Resolves to false where the server gave no answer. */
  async look(): Promise<boolean> {
    const { namespace, argo } = this.pod;
    const get = (): Call => ({ verb: "get", resource: TASK_RESULTS, namespace, name: argo?.nodeId });
    const reply = await sendBy<TaskResult>(
      this.outlet,
      { route: "executors-result", namespace, lane: "event", rank: 1 },
      get,
    );
    if (reply?.ok === false && isTransient(reply)) return false;
    if (reply?.ok && isExecutors(reply.body, this.pod)) {
      this.uid = reply.body.metadata.uid;
      this.progress = reply.body.progress;
    } else {
      this.miss();
    }
    return true;
  }

  /** `value` is asked for when the turn has come. */
  async patch(rank: number, value: () => string | undefined): Promise<Reply | undefined> {
    const { namespace, argo } = this.pod;
    let progress: string | undefined;
    const reply = await sendBy(this.outlet, { route: "executors-result", namespace, lane: "progress", rank }, () => {
      progress = value();
      if (progress === undefined || progress === this.progress) return undefined;
      const body = { metadata: { uid: this.uid }, progress };
      return { verb: "patch", resource: TASK_RESULTS, namespace, name: argo?.nodeId, body, metadataOnly: true };
    });
    if (reply?.ok) this.progress = progress;
    else if (reply && !isTransient(reply)) this.miss();
    return reply;
  }

  private miss(): void {
    this.uid = undefined;
    if (this.deniedUntil !== undefined) return;
    this.misses += 1;
    this.missedUntil = this.outlet.clock.now() + doubling(this.misses, 2 * SECOND, MINUTE);
  }
}
