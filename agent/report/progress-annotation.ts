import { ARGO_PROGRESS_ANNOTATION, PROGRESS_ANNOTATION } from "../../proto/names.ts";
import type { Next } from "../base/chore.ts";
import { patchPod } from "../kube/call.ts";
import type { PodState } from "../node/pod-state.ts";
import type { Marks } from "../observe/marks.ts";
import { type Outlet, sendBy, sequelOf, type Way } from "./outlet.ts";

/** One pod's progress annotation. */
export class ProgressAnnotation {
  /** Our last write stands for the annotation until the watch shows the pod anew. Argo's executor may write it too. */
  private written: { progress: string | undefined; over: Marks | undefined } | undefined;

  constructor(
    private readonly outlet: Outlet,
    private readonly state: PodState,
  ) {}

  /** What it holds, as far as is known. */
  get progress(): string | undefined {
    const { marks, written } = this;
    if (written && written.over === marks) return written.progress;
    return this.state.pod.argo ? marks?.argoProgress : marks?.progress;
  }

  private get marks(): Marks | undefined {
    return this.outlet.marksOf(this.state.pod.uid);
  }

  /** `value` is asked for when the turn has come. */
  async patch(rank: number, value: () => string | undefined): Promise<{ isSent: boolean; next: Next }> {
    const { pod } = this.state;
    const key = pod.argo ? ARGO_PROGRESS_ANNOTATION : PROGRESS_ANNOTATION;
    const way: Way = { route: "annotation", namespace: pod.namespace, lane: "progress", rank, owner: this.state };
    let write = this.written;
    const reply = await sendBy(this.outlet, way, () => {
      const progress = value();
      if (this.state.gone || progress === undefined || progress === this.progress) return undefined;
      write = { progress, over: this.marks };
      return patchPod(pod, { metadata: { annotations: { [key]: progress } } });
    });
    const next = sequelOf(this.outlet, way, reply);
    if (next === "done") this.written = write;
    return { isSent: !!reply?.ok, next };
  }
}
