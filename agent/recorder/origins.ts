import type { RunSummary } from "../../proto/history.ts";
import { KINDS } from "../engines/catalog.ts";
import type { Kind, RunId } from "../model/kinds.ts";
import type { RunObject } from "../model/run.ts";

/** Finds the template and the schedule that a run comes from. */
export class Origins {
  noteSchedule(_kind: Kind, _object: RunObject): void {}

  forgetSchedule(_uid: string): void {}

  /** `names` is what one of its pods says. */
  find(
    id: RunId,
    object: RunObject | undefined,
    names?: { template: string },
  ): Pick<RunSummary, "template" | "aliases" | "schedule"> {
    const { ownerReferences, labels, generateName } = object?.metadata ?? {};
    const kind = KINDS.find(({ starts }) => starts?.kind === id.kind);
    const schedule =
      ownerReferences?.find((owner) => owner.kind === kind?.name)?.name ?? labels?.[kind?.starts?.label ?? ""];
    return { template: schedule ?? generateName?.replace(/[-.]+$/, "") ?? names?.template ?? id.name, schedule };
  }
}
