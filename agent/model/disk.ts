import { roundBytes } from "./memory.ts";

export const EPHEMERAL_STORAGE = "ephemeral-storage";
/** From this share of a limit on, a pod is warned and the limit is raised. */
export const NEAR_DISK_SHARE = 0.8;

/** The limit for a step that has used, or was evicted at, this much. */
export function diskLimitToSet(bytes: number): number {
  return roundBytes(2 * bytes);
}
