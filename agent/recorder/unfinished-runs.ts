import { Table } from "../base/table.ts";
import type { RunId } from "../model/kinds.ts";
import type { RunObject } from "../model/run.ts";
import { specWriters } from "../model/spec-writers.ts";
import { packObject } from "./pieces.ts";

const LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration";

export interface UnfinishedRun {
  id: RunId;
  /** Its UID, or the key of a run that has no object. */
  key: string;
  object?: Uint8Array;
  /** It was under way before this copy watched. */
  wasListed: boolean;
  /** Its object or one of its pieces has changed since it was last judged. */
  isChanged: boolean;
}

/** The runs that may yet get stuck, and the schedules. Their objects are kept compressed, so judging one needs no request. */
export class UnfinishedRuns {
  private readonly runs = new Table<UnfinishedRun>();

  set(id: RunId, key: string, isListed: boolean, object?: RunObject): void {
    const run = this.runs.find(key) ?? { id, key, wasListed: isListed, isChanged: true };
    const owners = object?.metadata?.ownerReferences?.map(({ uid }) => uid) ?? [];
    this.runs.set(key, owners, Object.assign(run, { isChanged: true, object: object && packObject(trim(object)) }));
  }

  touch(key: string): void {
    const run = this.runs.find(key);
    if (run) run.isChanged = true;
  }

  delete(key: string): void {
    this.runs.delete(key);
  }

  find(key: string): UnfinishedRun | undefined {
    return this.runs.find(key);
  }

  startedBy({ key }: UnfinishedRun): UnfinishedRun[] {
    return this.runs.get(key);
  }

  all(): UnfinishedRun[] {
    return this.runs.all();
  }
}

function trim({ metadata = {}, ...rest }: RunObject): RunObject {
  const { [LAST_APPLIED]: _, ...annotations } = metadata.annotations ?? {};
  return { ...rest, metadata: { ...metadata, annotations, managedFields: specWriters(metadata.managedFields) } };
}
