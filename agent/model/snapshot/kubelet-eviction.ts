import type { KubeletEviction } from "../../../proto/snapshot.ts";

const CAUSES: [RegExp, KubeletEviction["cause"]][] = [
  [/exceeds the total limit of containers (?<limit>\w{1,20})/, "pod-disk-limit"],
  [
    /Container (?<name>[a-z0-9-]{1,63}) exceeded its local ephemeral storage limit "(?<limit>\w{1,20})"/,
    "container-disk-limit",
  ],
  [/EmptyDir volume "(?<name>[a-z0-9-]{1,63})" exceeds the limit "(?<limit>\w{1,20})"/, "volume-size-limit"],
  [/The node was low on resource: \[?(?<name>[\w-]{1,40})/, "node-pressure"],
  [/The node had condition: \[?(?<name>\w{1,40})/, "rejected"],
];

/** Reads the message of an `Evicted` status or Event. */
export function kubeletEviction(message: string = ""): KubeletEviction {
  for (const [pattern, cause] of CAUSES) {
    const match = pattern.exec(message);
    if (match) return { cause, ...match.groups };
  }
  return { cause: "unknown" };
}
