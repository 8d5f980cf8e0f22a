import { DEFAULT_CGROUP_DIR, DEFAULT_KUBELET_DIR } from "../node/settings.ts";

export const STATE_DIR = { value: "DIR", default: "/var/lib/stepwarden", help: "the folder of the journal" } as const;
export const KUBELET_DIR = { value: "DIR", default: DEFAULT_KUBELET_DIR, help: "the kubelet's root folder" } as const;
export const CGROUP_DIR = { value: "DIR", default: DEFAULT_CGROUP_DIR, help: "the root of the cgroup tree" } as const;
export const CONFIG = { value: "FILE", help: "the configuration, in YAML or JSON" } as const;
export const JSON_OUTPUT = { help: "print JSON" } as const;

export const CLUSTER_FLAGS = {
  namespace: { short: "n", value: "NAME", help: "the namespace (the context's)" },
  context: { value: "NAME", help: "the kubeconfig's context (its current one)" },
  kubeconfig: { value: "FILE", help: "the kubeconfig ($KUBECONFIG, or ~/.kube/config)" },
} as const;

/** These may also stand before a command that takes them. */
export const GLOBAL_FLAGS = {
  ...CLUSTER_FLAGS,
  "all-namespaces": { short: "A", help: "look in every namespace" },
  config: CONFIG,
  json: JSON_OUTPUT,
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
