import { readFileSync } from "node:fs";
import { SECOND } from "../../../base/clock.ts";
import { orUndefined } from "../../../base/errors.ts";
import { clean } from "../../../base/text.ts";
import type { Probe } from "../probe.ts";

/** The mount table is read and the volumes are left alone, since touching a dead mount blocks for good. */
export const mountsProbe: Probe<"mounts"> = {
  name: "mounts",
  schedule: {
    topic: ({ tracked }) =>
      tracked.values().some(({ finding, symptom }) => finding && symptom?.evidence === "mounts") ? "stuck" : undefined,
    gapMs: () => 30 * SECOND,
  },
  read: ({ pod }) => orUndefined(() => mountedVolumes(readFileSync("/proc/self/mountinfo", "utf8"), pod.uid)) ?? null,
};

/** Without the kubelet's folder the agent's mount table shows no pod's volume, which must not read as "none is mounted". */
export const unreadableMounts: Probe<"mounts"> = { name: "mounts", read: () => null };

export function mountedVolumes(mountinfo: string, uid: string): string[] {
  const names = mountinfo.split("\n").flatMap((line) => {
    const [, inPod = ""] = line.split(" ")[4]?.split(`/pods/${uid}/`) ?? [];
    return /^(?:volumes\/[^/]+|volume-subpaths)\/([^/]+)/.exec(inPod)?.[1] ?? [];
  });
  return [...new Set(names)].sort().map((name) => clean(name));
}
