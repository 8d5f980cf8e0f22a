import { WAKE_ANNOTATION } from "../../../../proto/names.ts";
import type { PodSnapshot } from "../../../../proto/snapshot.ts";
import { SECOND } from "../../../base/clock.ts";
import { type Fields, podFields } from "../../../base/log.ts";
import type { Next } from "../../../base/reconciler.ts";
import { TASK_RESULTS } from "../../../engines/argo/resources.ts";
import { type Call, patchPod } from "../../../kube/call.ts";
import { isForbidden, isMismatch, isTransient, type Reply } from "../../../kube/reply.ts";
import { hasSucceeded, withRole } from "../../../model/pod.ts";
import type { PodState } from "../../core/pod-state.ts";
import type { SinkContext } from "../../sinks/context.ts";
import type { Reader } from "../../sources/source.ts";
import { oncePerPod } from "./once-per-pod.ts";
import { isExecutors, isUnfinished, type TaskResult } from "./task-results.ts";

/**
 * The wait before each write. Argo reads a workflow 10 s after a change, and folds in every change until then, so a
 * sooner write would bring no further pass. The long waits are for a controller that is slower, or far behind.
 */
const WAITS_MS = [15, 15, 15, 60, 120, 240].map((seconds) => seconds * SECOND);
const WHY = "the step's executor ended abnormally, and Argo has not marked its pod completed";

/**
 * An executor that dies leaves its task result unfinished, and Argo then needs two passes over the workflow to end the
 * step. Argo 3.7 queues no second one: it writes its update back to its own cache, and so ignores that update's event.
 * Any change to the pod or to the task result queues a pass, so this changes an annotation.
 */
export function controllerWaker(sinks: SinkContext, dryRun: boolean): Reader {
  return oncePerPod(sinks, needsWake, (state) => {
    const wakes = new Wakes(sinks, state, dryRun);
    return () => wakes.sendIfDue();
  });
}

/** One pod's wakes. The annotation's value is their count, so a restarted agent goes on from there. */
class Wakes {
  private count: number;
  private lastAt: number;
  private mayPatchPod = true;

  constructor(
    private readonly sinks: SinkContext,
    private readonly state: PodState,
    private readonly dryRun: boolean,
  ) {
    this.count = parseCount(sinks.writtenFieldsOf(state.pod.uid)?.wakes);
    this.lastAt = sinks.clock.now();
  }

  async sendIfDue(): Promise<Next> {
    const { clock, log, record } = this.sinks;
    const { pod } = this.state;
    const waitMs = WAITS_MS[this.count];
    if (waitMs === undefined || !needsWake(this.state)) return "done";
    if (clock.now() < this.lastAt + waitMs) return this.lastAt + waitMs;
    if (this.dryRun) {
      log.writeOnce("info", this.fields(), "would wake Argo's controller");
      return "done";
    }
    const reply = (await this.annotatePod()) ?? (await this.annotateTaskResult());
    if (!reply || (!reply.ok && isMismatch(reply))) return "done";
    if (!reply.ok && isTransient(reply)) return "retry";
    // A refusal counts too, so that an agent without the rights stops asking.
    this.count += 1;
    this.lastAt = clock.now();
    if (reply.ok) {
      log.writeOnce("info", { ...this.fields(), wake: this.count }, "woke Argo's controller");
      record({ kind: "reported", uid: pod.uid, channel: "wake", key: `wake:${this.count}` });
    } else {
      log.write(
        "warn",
        { ...podFields(pod), detail: reply.message },
        "could not wake Argo's controller",
        pod.namespace,
      );
    }
    return this.sendIfDue();
  }

  /** Resolves to nothing if the pod has gone, or if the install may not patch pods. */
  private async annotatePod(): Promise<Reply | undefined> {
    if (this.state.gone || !this.mayPatchPod) return undefined;
    const reply = await this.send(patchPod(this.state.pod, { metadata: { annotations: this.nextAnnotation() } }));
    if (reply?.ok !== false) return reply;
    this.mayPatchPod = !isForbidden(reply) && !isMismatch(reply);
    return this.mayPatchPod ? reply : undefined;
  }

  /** Resolves to nothing if no wake is owed. Argo deletes the task result when the workflow ends. */
  private async annotateTaskResult(): Promise<Reply | undefined> {
    const { pod } = this.state;
    const target = { resource: TASK_RESULTS, namespace: pod.namespace, name: pod.argo?.nodeId, metadataOnly: true };
    const found = await this.send<TaskResult>({ ...target, verb: "get" });
    if (!found?.ok) return found;
    if (!isExecutors(found.body, pod) || !isUnfinished(found.body)) return undefined;
    const { uid, annotations } = found.body.metadata;
    this.count = Math.max(this.count, parseCount(annotations?.[WAKE_ANNOTATION]));
    if (this.count >= WAITS_MS.length) return undefined;
    return this.send({ ...target, verb: "patch", body: { metadata: { uid, annotations: this.nextAnnotation() } } });
  }

  private send<T>(call: Call): Promise<Reply<T> | undefined> {
    return this.sinks.queue.submit<T>("event", () => (needsWake(this.state) ? call : undefined));
  }

  private nextAnnotation(): Record<string, string> {
    return { [WAKE_ANNOTATION]: String(this.count + 1) };
  }

  private fields(): Fields {
    const { pod } = this.state;
    const [executor] = withRole(pod, "helper");
    return { ...podFields(pod), container: executor?.name, exitCode: executor?.exitCode, detail: WHY };
  }
}

/** Argo re-creates a pod that is deleted while Pending, so that does not end the step. */
function needsWake({ pod, gone }: PodState): boolean {
  const hasEnded = pod.phase === "Failed" || (gone && pod.phase === "Running");
  return hasEnded && !!pod.argo?.nodeId && !pod.argo.completed && mayHaveLostExecutor(pod);
}

/** One that never started has made no task result. An evicted pod may have no container statuses, and so no reason. */
function mayHaveLostExecutor(pod: PodSnapshot): boolean {
  return withRole(pod, "helper").some((executor) =>
    executor.state === "waiting" ? !executor.reason || !!executor.previous : !hasSucceeded(executor),
  );
}

function parseCount(text: string | undefined): number {
  return /^\d$/.test(text ?? "") ? Number(text) : 0;
}
