import type { CoreV1Event, V1OwnerReference } from "@kubernetes/client-node";
import { COMPONENT, USAGE_REASON } from "../../proto/names.ts";
import { messageOf } from "../base/errors.ts";
import { clean } from "../base/text.ts";
import { stepsOfPods } from "../engines/pod-steps.ts";
import type { Run, RunContext, RunObject, RunReader } from "../model/run.ts";

/** Leaves out the Events that every healthy pod has, and that no cause rests on. */
export const RELEVANT_EVENTS = `reason!=Scheduled,reason!=Created,reason!=${USAGE_REASON}`;

/** Where the object is absent, or its status is not what its engine would write, the pods speak for the run. */
export function readRun(
  reader: RunReader | undefined,
  object: RunObject | undefined,
  context: Partial<RunContext> & Pick<RunContext, "nowMs">,
  warnings: string[],
): Run {
  const { pods = [], children = [], events = [], peers = [], nowMs } = context;
  try {
    if (reader && object) return reader.read(object, { pods, children, events, peers, nowMs });
  } catch (error) {
    const { namespace, name } = object?.metadata ?? {};
    warnings.push(
      `the status of ${namespace}/${name} cannot be read, so its pods speak for it: ${clean(messageOf(error))}`,
    );
  }
  const steps = children.length > 0 ? children.flatMap((child) => child.steps) : stepsOfPods(pods, reader?.stepNameOf);
  return { phase: object && reader?.phaseOf?.(object), steps, isPartial: true };
}

export function ownerOf({ metadata }: RunObject, kind: string): V1OwnerReference | undefined {
  return metadata?.ownerReferences?.find((owner) => owner.kind === kind);
}

export function isOurs(event: CoreV1Event): boolean {
  return event.source?.component === COMPONENT;
}

/** `managedFields` can be the larger half of an object. */
export function slim<T extends RunObject>(object: T): T {
  return { ...object, metadata: { ...object.metadata, managedFields: undefined } };
}
