import type { V1Pod } from "@kubernetes/client-node";
import { CAUSE_PREFIX, FINDING_ANNOTATION, HOLD_FINALIZER, WAKE_ANNOTATION } from "../../proto/names.ts";

/** The current values of the pod's fields that the agent writes. No rule sees them, and they are never journalled. */
export interface WrittenFields {
  hasFinding: boolean;
  hasCause: boolean;
  progress?: string;
  wakes?: string;
  held: boolean;
  /** A hash of `status.message`, since the text may quote the workload. */
  messageHash?: number;
}

const LONGEST_VALUE = 32;

export function writtenFieldsOf({ metadata, status }: V1Pod, progressAnnotation: string): WrittenFields {
  const annotations = metadata?.annotations ?? {};
  return {
    hasFinding: FINDING_ANNOTATION in annotations,
    hasCause: CAUSE_PREFIX + metadata?.uid in annotations,
    progress: annotations[progressAnnotation]?.slice(0, LONGEST_VALUE),
    wakes: annotations[WAKE_ANNOTATION]?.slice(0, LONGEST_VALUE),
    held: !!metadata?.finalizers?.includes(HOLD_FINALIZER),
    messageHash: status?.message === undefined ? undefined : Bun.hash.crc32(status.message),
  };
}
