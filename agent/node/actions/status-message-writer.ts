import { CAUSE_PREFIX } from "../../../proto/names.ts";
import { podFields } from "../../base/log.ts";
import { type Next, Reconciler } from "../../base/reconciler.ts";
import { patchPod } from "../../kube/call.ts";
import { isTransient } from "../../kube/reply.ts";
import { causeOf } from "../core/ending.ts";
import type { PodState } from "../core/pod-state.ts";
import type { SinkContext } from "../sinks/context.ts";

const FINISHED = "status:restated";
/** Limits the writes if something else keeps overwriting the message. */
const LEAST_GAP_MS = 100;

/**
 * Puts the true cause in the `status.message` of a pod that we have failed, once the kubelet has failed it too. The
 * kubelet restores its own text every 10 s, so ours is restated for a while, or until the engine has read it.
 * Then the annotation for the mutating policy is removed, or the kubelet would go on trying for as long as the pod exists.
 */
export class StatusMessageWriter {
  private readonly reconcilers = new Map<PodState, Reconciler>();

  constructor(
    private readonly sinks: SinkContext,
    private readonly forMs: number,
    private readonly reportedOf: (uid: string) => readonly string[],
  ) {}

  review(state: PodState): void {
    const { pod, ending, gone } = state;
    if (gone) {
      this.reconcilers.get(state)?.stop();
      this.reconcilers.delete(state);
    }
    if (gone || ending?.remedy !== "fail" || ending.status !== "done" || pod.phase !== "Failed") return;
    if (this.reportedOf(pod.uid).includes(FINISHED) || state.engine.dropsCause?.(pod)) return;
    this.reconcilers.getOrInsertComputed(state, () => this.begin(state)).trigger();
  }

  private begin(state: PodState): Reconciler {
    const { clock, queue, log, writtenFieldsOf, record } = this.sinks;
    const { uid } = state.pod;
    const message = causeOf(state);
    let until: number | undefined;
    let notBefore = -Infinity;
    const reconciler: Reconciler = new Reconciler(this.sinks, async (): Promise<Next> => {
      if (message === undefined || state.engine.hasRecordedEnd?.(state.pod) || clock.now() >= (until ?? Infinity)) {
        if (writtenFieldsOf(uid)?.hasCause) {
          const removal = patchPod(state.pod, { metadata: { annotations: { [CAUSE_PREFIX + uid]: null } } });
          const reply = await queue.submit("finding", () => removal);
          if (reply?.ok === false && isTransient(reply)) return "retry";
        }
        record({ kind: "reported", uid, channel: "status", key: FINISHED });
        reconciler.stop();
        return "done";
      }
      if (writtenFieldsOf(uid)?.messageHash !== Bun.hash.crc32(message)) {
        if (clock.now() < notBefore) return notBefore;
        const reply = await queue.submit("finding", () => patchPod(state.pod, { status: { message } }), -1);
        notBefore = clock.now() + LEAST_GAP_MS;
        if (reply?.ok === false && isTransient(reply)) return "retry";
        if (reply?.ok === false && reply.status !== 404) {
          log.write("warn", { ...podFields(state.pod), detail: reply.message }, "the cause could not be restated");
        }
      }
      until ??= clock.now() + this.forMs;
      return until;
    });
    return reconciler;
  }
}
