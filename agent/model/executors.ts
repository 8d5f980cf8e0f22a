import type { PodSnapshot } from "../../proto/snapshot.ts";
import type { Executor } from "./engine.ts";

export interface FirstUse extends Executor {
  uid: string;
  pod: string;
}

/** The executors that each workflow's pods on this node have run, in the order seen. */
export class Executors {
  private readonly byWorkflow = new Map<string, { pods: Set<string>; uses: FirstUse[] }>();

  add(pod: PodSnapshot, executor: Executor | undefined): void {
    if (!executor || !pod.owner) return;
    const entry = this.byWorkflow.getOrInsertComputed(pod.owner.uid, () => ({ pods: new Set(), uses: [] }));
    entry.pods.add(pod.uid);
    const known = entry.uses.find((use) => isSame(use, executor));
    if (known) known.imageId ??= executor.imageId;
    else entry.uses.push({ ...executor, uid: pod.uid, pod: pod.name });
  }

  remove(pod: PodSnapshot): void {
    const workflow = pod.owner?.uid ?? "";
    const entry = this.byWorkflow.get(workflow);
    entry?.pods.delete(pod.uid);
    if (entry?.pods.size === 0) this.byWorkflow.delete(workflow);
  }

  usedBy(workflowUid: string): readonly FirstUse[] {
    return this.byWorkflow.get(workflowUid)?.uses ?? [];
  }
}

/** One tag, such as `latest`, can name two builds. */
function isSame(a: Executor, b: Executor): boolean {
  return a.image === b.image && (!a.imageId || !b.imageId || a.imageId === b.imageId);
}
