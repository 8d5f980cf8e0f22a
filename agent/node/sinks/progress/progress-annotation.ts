import type { Next } from "../../../base/reconciler.ts";
import { patchPod } from "../../../kube/call.ts";
import type { WrittenFields } from "../../../kube/written-fields.ts";
import type { PodState } from "../../core/pod-state.ts";
import { nextAttempt, type SinkContext, sendByRoute, type WriteOptions } from "../context.ts";
import { ANNOTATION_ROUTE } from "../denials.ts";

/** One pod's progress annotation. */
export class ProgressAnnotation {
  /** Our last write, assumed to be current until the watch shows the pod again. An executor may overwrite it. */
  private written: { progress: string | undefined; over: WrittenFields | undefined } | undefined;

  constructor(
    private readonly sinks: SinkContext,
    private readonly state: PodState,
  ) {}

  /** What it holds, as far as is known. */
  get progress(): string | undefined {
    const { fields, written } = this;
    if (written && written.over === fields) return written.progress;
    return fields?.progress;
  }

  private get fields(): WrittenFields | undefined {
    return this.sinks.writtenFieldsOf(this.state.pod.uid);
  }

  /** `value` is asked for when the turn has come. */
  async patch(rank: number, value: () => string | undefined): Promise<{ isSent: boolean; next: Next }> {
    const { pod } = this.state;
    const key = this.sinks.destinationsOf(pod).progressAnnotation;
    const options: WriteOptions = {
      route: ANNOTATION_ROUTE,
      namespace: pod.namespace,
      priority: "progress",
      rank,
      owner: this.state,
    };
    let write = this.written;
    const reply = await sendByRoute(this.sinks, options, () => {
      const progress = value();
      if (this.state.gone || progress === undefined || progress === this.progress) return undefined;
      write = { progress, over: this.fields };
      return patchPod(pod, { metadata: { annotations: { [key]: progress } } });
    });
    const next = nextAttempt(this.sinks, options, reply);
    if (next === "done") this.written = write;
    return { isSent: !!reply?.ok, next };
  }
}
