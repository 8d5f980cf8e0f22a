import type { Kind, RunId } from "../model/kinds.ts";
import type { RunObject } from "../model/run.ts";
import { findOrigin, type Origin } from "../model/step-key.ts";
import { keyOfRun } from "../runs/run-index.ts";
import { findScheduleId, readReference } from "../runs/templates.ts";

/** Finds the template and the schedule that a run comes from. */
export class Origins {
  private readonly schedules = new Map<string, Origin>();

  noteSchedule(kind: Kind, object: RunObject, isDeleted: boolean): void {
    const { metadata = {} } = object;
    const { namespace = "", name = "" } = metadata;
    const key = keyOfRun({ kind, namespace, name });
    const origin = findOrigin({ metadata, reference: readReference(kind, object) });
    if (isDeleted) this.schedules.delete(key);
    else this.schedules.set(key, { ...origin, aliases: [...origin.aliases, name] });
  }

  find({ kind }: RunId, object: RunObject): Origin & { schedule?: string } {
    const { metadata = {} } = object;
    const id = findScheduleId(kind, metadata);
    const schedule: Origin | undefined =
      id && (this.schedules.get(keyOfRun(id)) ?? { template: id.name, source: "name", aliases: [] });
    return { ...findOrigin({ metadata, reference: readReference(kind, object), schedule }), schedule: id?.name };
  }
}
