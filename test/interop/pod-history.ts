import type { Api, Json } from "../harness/api.ts";
import { linesOf } from "../harness/process.ts";

/** Every pod that a namespace has held. Engines reuse names, so only a watch can count them. */
export class PodHistory {
  private readonly byUid = new Map<string, Json>();
  private readonly gone = new Set<string>();
  private readonly changes = new Map<string, { at: number; pod?: Json }[]>();
  private readonly stopped = new AbortController();

  constructor(private readonly api: Api) {
    void this.follow();
  }

  /** The last state of each, oldest first. */
  all(owner?: string): Json[] {
    return [...this.byUid.values()].filter(({ metadata }) => !owner || metadata.ownerReferences?.[0].name === owner);
  }

  present(owner?: string): Json[] {
    return this.all(owner).filter(({ metadata }) => !this.gone.has(metadata.uid));
  }

  live(owner?: string): Json[] {
    return this.present(owner).filter(({ status }) => ["Pending", "Running"].includes(status.phase));
  }

  /** For how long a pod has existed in states that pass `check`. */
  spentMs({ metadata }: Json, check: (pod: Json) => unknown) {
    const changes = this.changes.get(metadata.uid) ?? [];
    const endOf = (index: number) => changes[index + 1]?.at ?? performance.now();
    return changes.reduce((sum, { at, pod }, index) => sum + (pod && check(pod) ? endOf(index) - at : 0), 0);
  }

  stop() {
    this.stopped.abort();
  }

  private async follow() {
    const { signal } = this.stopped;
    let version = "";
    while (!signal.aborted) {
      try {
        const path = `${this.api.path({ kind: "Pod" })}?watch=true&resourceVersion=${version}`;
        for await (const line of linesOf((await this.api.fetch(path, { signal })).body as ReadableStream)) {
          const { type, object } = JSON.parse(line);
          version = object.metadata.resourceVersion ?? "";
          if (type === "ERROR") break;
          const { uid } = object.metadata;
          const change = { at: performance.now(), pod: type === "DELETED" ? undefined : object };
          this.byUid.set(uid, object);
          this.changes.set(uid, [...(this.changes.get(uid) ?? []), change]);
          if (type === "DELETED") this.gone.add(uid);
        }
      } catch {
        // The watch is opened again.
      }
      await Bun.sleep(500);
    }
  }
}
