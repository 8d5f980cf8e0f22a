import type { V1Pod } from "@kubernetes/client-node";
import {
  ARGO_PROGRESS_ANNOTATION,
  FINDING_ANNOTATION,
  HOLD_FINALIZER,
  PROGRESS_ANNOTATION,
} from "../../proto/names.ts";

/** What stands on a pod in the places that the agent writes to. No rule sees it, and it is never journalled. */
export interface WrittenFields {
  hasFinding: boolean;
  progress?: string;
  argoProgress?: string;
  held: boolean;
  /** Of `status.message`, which may quote the workload. */
  messageHash?: number;
}

const LONGEST_PROGRESS = 32;

export function writtenFieldsOf({ metadata, status }: V1Pod): WrittenFields {
  const annotations = metadata?.annotations ?? {};
  return {
    hasFinding: FINDING_ANNOTATION in annotations,
    progress: annotations[PROGRESS_ANNOTATION]?.slice(0, LONGEST_PROGRESS),
    argoProgress: annotations[ARGO_PROGRESS_ANNOTATION]?.slice(0, LONGEST_PROGRESS),
    held: !!metadata?.finalizers?.includes(HOLD_FINALIZER),
    messageHash: status?.message === undefined ? undefined : Bun.hash.crc32(status.message),
  };
}
