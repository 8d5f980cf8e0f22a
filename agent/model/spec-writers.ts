import type { V1ManagedFieldsEntry } from "@kubernetes/client-node";
import { msOf } from "../base/time.ts";
import type { RunObject } from "./run.ts";

/** Only `managedFields` says when a run was told to stop, or a schedule was changed. It has each writer's last time. */

const SCHEDULES = ["schedule", "schedules"];
const TIMETABLE = [...SCHEDULES, "timeZone", "timezone", "suspend", "concurrencyPolicy", "when"];
const SCHEDULE_SPEC = [...TIMETABLE, "workflowSpec"];
const STOP = "status";

/** Reduces `managedFields`, which can be the larger half of an object, to what the functions below read. */
export function specWriters(entries: V1ManagedFieldsEntry[] = []): V1ManagedFieldsEntry[] | undefined {
  if (!entries.some((entry) => owns(entry, [STOP, ...SCHEDULES])))
    return entries.length > 1 ? entries.map(({ manager, time }) => ({ manager, time })) : undefined;
  return entries.map((entry) => {
    const fields = [STOP, ...SCHEDULE_SPEC].flatMap((field) => (owns(entry, [field]) ? [[`f:${field}`, {}]] : []));
    return {
      manager: entry.manager,
      time: entry.time,
      fieldsV1: { "f:spec": Object.fromEntries(fields), ...(ownsStatus(entry) && { "f:status": {} }) },
    };
  });
}

/** No earlier than when `spec.status` was set. */
export function stopWrittenMs(object: RunObject): number | undefined {
  return lastWriteMs(object, (entry) => owns(entry, [STOP])) || undefined;
}

/** No earlier than the last change to when a schedule runs, or 0. */
export function scheduleWrittenMs(object: RunObject, { orStatus }: { orStatus: boolean }): number {
  return lastWriteMs(object, (entry) => owns(entry, TIMETABLE) || (orStatus && ownsStatus(entry)));
}

/** When a schedule's spec may have changed, if that was after the last change to its status. */
export function editedAfterStatusMs(object: RunObject): number | undefined {
  const specMs = lastWriteMs(object, (entry) => owns(entry, SCHEDULE_SPEC));
  const statusMs = lastWriteMs(object, ownsStatus);
  return statusMs > 0 && specMs > statusMs ? specMs : undefined;
}

/** When anyone but its controller last changed it. It serves where a spec's fields have no owners of their own. */
export function editedMs(object: RunObject, controller: string): number | undefined {
  return lastWriteMs(object, ({ manager }) => manager !== controller) || undefined;
}

function lastWriteMs({ metadata }: RunObject, isMeant: (entry: V1ManagedFieldsEntry) => boolean): number {
  return Math.max(0, ...(metadata?.managedFields ?? []).filter(isMeant).map(({ time }) => msOf(time) ?? 0));
}

function owns({ fieldsV1 }: V1ManagedFieldsEntry, fields: string[]): boolean {
  const spec = (fieldsV1 as { "f:spec"?: Record<string, object> } | undefined)?.["f:spec"];
  return fields.some((field) => spec?.[`f:${field}`]);
}

function ownsStatus({ fieldsV1 = {} }: V1ManagedFieldsEntry): boolean {
  return "f:status" in fieldsV1;
}
