import type { ContainerSnapshot, PodSnapshot } from "../../../../proto/snapshot.ts";

export const DEFAULT_POD_LOGS_DIR = "/var/log/pods";

type PodId = Pick<PodSnapshot, "namespace" | "name" | "uid">;

export function podLogsPath(root: string | undefined, { namespace, name, uid }: PodId): string {
  return `${root ?? DEFAULT_POD_LOGS_DIR}/${namespace}_${name}_${uid}`;
}

export function containerLogsDir(root: string | undefined, pod: PodId, container: string): string {
  return `${podLogsPath(root, pod)}/${container}`;
}

/** The file that the container's latest run writes to. */
export function currentLogPath(
  root: string | undefined,
  pod: PodId,
  { name, restarts = 0 }: Pick<ContainerSnapshot, "name" | "restarts">,
): string {
  return `${containerLogsDir(root, pod, name)}/${restarts}.log`;
}
