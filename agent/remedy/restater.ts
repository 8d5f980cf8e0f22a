import { Chore, type Next } from "../base/chore.ts";
import { engineOf } from "../engines/index.ts";
import { patchPod } from "../kube/call.ts";
import { isTransient } from "../kube/reply.ts";
import { findingsOf } from "../node/findings.ts";
import type { PodState } from "../node/pod-state.ts";
import { podFields } from "../report/log.ts";
import type { Outlet } from "../report/outlet.ts";

const FINISHED = "status:restated";
/** Should something else rewrite the message without pause, this bounds the quarrel. */
const LEAST_GAP_MS = 100;

/**
 * Puts the true cause in the `status.message` of a pod that we have failed, once the kubelet has failed it too. The
 * kubelet restores its own text every 10 s, so ours is restated for a while, or until Argo has read it.
 */
export class Restater {
  private readonly chores = new Map<PodState, Chore>();

  constructor(
    private readonly outlet: Outlet,
    private readonly forMs: number,
    private readonly reportedOf: (uid: string) => readonly string[],
  ) {}

  review(state: PodState): void {
    const { pod, ending, gone } = state;
    if (gone) {
      this.chores.get(state)?.stop();
      this.chores.delete(state);
    }
    if (gone || ending?.remedy !== "fail" || ending.status !== "done" || pod.phase !== "Failed") return;
    if (this.reportedOf(pod.uid).includes(FINISHED) || engineOf(pod).keepsCause?.(pod) === false) return;
    const chore = this.chores.get(state) ?? this.begin(state);
    this.chores.set(state, chore);
    chore.poke();
  }

  private begin(state: PodState): Chore {
    const { clock, queue, log, marksOf, record } = this.outlet;
    const { uid } = state.pod;
    const message = findingsOf(state).find(({ reason }) => reason === state.ending?.reason)?.message;
    let until: number | undefined;
    let notBefore = -Infinity;
    const chore: Chore = new Chore(this.outlet, async (): Promise<Next> => {
      if (message === undefined || state.pod.argo?.completed || clock.now() >= (until ?? Infinity)) {
        record({ kind: "reported", uid, channel: "status", key: FINISHED });
        chore.stop();
        return "done";
      }
      if (marksOf(uid)?.messageHash !== Bun.hash.crc32(message)) {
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
    return chore;
  }
}
