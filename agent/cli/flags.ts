import { DEFAULT_CGROUP_DIR, DEFAULT_KUBELET_DIR } from "../node/settings.ts";
import { DEFAULT_POD_LOGS_DIR } from "../node/sources/logs/paths.ts";
import type { Flags } from "./command.ts";

export const STATE_DIR = { value: "DIR", default: "/var/lib/stepwarden", help: "the folder of the journal" } as const;
export const KUBELET_DIR = { value: "DIR", default: DEFAULT_KUBELET_DIR, help: "the kubelet's root folder" } as const;
export const CGROUP_DIR = { value: "DIR", default: DEFAULT_CGROUP_DIR, help: "the root of the cgroup tree" } as const;
export const POD_LOGS_DIR = { value: "DIR", default: DEFAULT_POD_LOGS_DIR, help: "the folder of pods' logs" } as const;
export const CONFIG = { value: "FILE", help: "the configuration, in YAML or JSON" } as const;
export const JSON_OUTPUT = { help: "print JSON" } as const;

export const ACCESS_FLAGS = {
  context: { value: "NAME", help: "the kubeconfig's context (its current one)" },
  kubeconfig: { value: "FILE", help: "the kubeconfig ($KUBECONFIG, or ~/.kube/config)" },
  as: { value: "USER", help: "the user to impersonate" },
  "as-group": { value: "GROUP", repeats: true, help: "a group to impersonate" },
} as const;

export const CLUSTER_FLAGS = {
  namespace: { short: "n", value: "NAME", help: "the namespace (the context's)" },
  ...ACCESS_FLAGS,
} as const;

export const ALL_NAMESPACES = { short: "A", help: "look in every namespace" } as const;
export const SELECTOR = {
  short: "l",
  value: "LABELS",
  help: "only the runs with these labels, as in team=data",
} as const;
export const NO_HEADERS = { help: "print the rows alone" } as const;
/** Every command that has `--json`, and no `--output` of its own, takes this too. */
export const OUTPUT_FORMAT = {
  short: "o",
  value: "FORMAT",
  choices: ["json"],
  help: "json is the same as --json",
} as const;

/** These may also stand before a command that takes them. */
export const GLOBAL_FLAGS = {
  ...CLUSTER_FLAGS,
  "all-namespaces": ALL_NAMESPACES,
  selector: SELECTOR,
  config: CONFIG,
  json: JSON_OUTPUT,
  output: OUTPUT_FORMAT,
} as const;

export const EXAMINE_FLAGS = {
  "node-name": { value: "NAME", help: "this node's name ($NODE_NAME, or the agent's)" },
  "kubelet-dir": { value: "DIR", help: `${KUBELET_DIR.help} (the agent's)` },
  "cgroup-dir": { value: "DIR", help: `${CGROUP_DIR.help} (the agent's)` },
  "state-dir": STATE_DIR,
  config: { ...CONFIG, help: "the configuration ($STEPWARDEN_CONFIG, or the agent's)" },
} as const;

export const VERDICT_CONFIG = {
  ...CONFIG,
  help: "the agent's configuration, for its rules' waits and your own engines",
};

export function withOutputFormat(flags: Flags): Flags {
  return flags.json ? { ...flags, output: flags.output ?? OUTPUT_FORMAT } : flags;
}
