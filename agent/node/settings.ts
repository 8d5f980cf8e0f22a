import type { Config } from "../../proto/config.ts";
import type { AgentFolders, Confinement } from "../../proto/status.ts";

export const DEFAULT_KUBELET_DIR = "/var/lib/kubelet";
export const DEFAULT_CGROUP_DIR = "/sys/fs/cgroup";

/** The flags and the configuration of `stepwarden run`. */
export interface Settings extends AgentFolders {
  node: string;
  /** The recorder's Lease, as `[NAMESPACE/]NAME`. Without it no log is kept. */
  recorderLease?: string;
  stateDir: string;
  listen: string;
  dryRun: boolean;
  config: Config;
  landlock?: Confinement;
}
