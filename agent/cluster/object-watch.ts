import { readLines } from "../base/lines.ts";
import { readerFor } from "../engines/readers.ts";
import type { RunId } from "../model/kinds.ts";
import type { RunObject } from "../model/run.ts";
import type { ClusterReader } from "./cluster-reader.ts";

/** Follows a run's own object, so that its end is seen at once, even if it is deleted in the same moment. */
export class ObjectWatch {
  private readonly abort = new AbortController();
  private change = new AbortController();
  private object: RunObject | undefined;
  private isOpen = false;

  constructor(
    private readonly cluster: ClusterReader,
    readonly id: RunId,
  ) {
    void this.listen();
  }

  /** Aborts once the object has changed since the last call to `ended`. */
  changed(): AbortSignal {
    if (!this.isOpen) void this.listen();
    return this.change.signal;
  }

  /** The object as it was last seen, if it had ended. */
  ended(): (RunId & { object: RunObject }) | undefined {
    this.change = new AbortController();
    const { id, object } = this;
    return object && readerFor(id.kind)?.isFinished(object) ? { ...id, object } : undefined;
  }

  stop(): void {
    this.abort.abort();
  }

  private async listen(): Promise<void> {
    const { kind, namespace, name } = this.id;
    const query = { watch: "true", fieldSelector: `metadata.name=${name}` };
    this.isOpen = true;
    try {
      const reply = await this.cluster.api.open(
        { verb: "watch", resource: kind.resource, namespace, query },
        this.abort.signal,
      );
      for await (const line of readLines(reply.ok ? reply.body.body : null)) {
        const { type, object } = JSON.parse(line);
        if (type !== "ERROR") this.object = object;
        this.change.abort();
      }
    } catch {
      // The polls go on without it, as they do for a user who may not watch.
    }
    this.isOpen = false;
  }
}
