import type { ObstacleCode } from "../../proto/findings.ts";
import { MINUTE } from "../base/clock.ts";
import { isLive } from "../core/pod.ts";
import type { Rule } from "../core/rule.ts";
import type { Symptom } from "../core/symptom.ts";
import { replaceable } from "./shared/replaceable.ts";

const SPEC_FAULTS = new Set(["InvalidImageName", "ErrImageNeverPull"]);

const FIXES: Partial<Record<ObstacleCode, string>> = {
  "image-not-found": "Correct its name or tag, or push it.",
  "wrong-platform": "Build it for this platform, or select nodes that it is built for.",
  unauthorized: "Check its name, and the pod's imagePullSecrets.",
  "rate-limited": "Pull with credentials, or through a mirror.",
  "untrusted-certificate": "Give the node's container runtime the registry's CA certificate.",
  "disk-full": "Free disk space on this node.",
  "registry-unreachable": "Check the registry's host name, and that this node reaches it.",
};

export const imagePullFailed: Rule<"events"> = {
  reason: "ImagePullFailed",
  gravity: 120,
  defaultAction: "report",
  afterMs: { report: 2 * MINUTE, end: 15 * MINUTE },
  needs: { events: "on-request" },
  check(input): Symptom[] {
    if (!isLive(input.pod)) return [];
    const { events } = input.facts;
    const failedAt = events ? events.at - (events.value.failureAgeMs ?? Infinity) : undefined;
    return input.pod.containers.flatMap(({ name, image, imageVolume, reason = "", obstacle, obstacleCode }) => {
      if (image === undefined) return [];
      const user = `${imageVolume ? `volume "${imageVolume}" in ` : ""}container "${name}"`;
      const why = SPEC_FAULTS.has(reason) ? ` (${reason})` : obstacle ? `: ${obstacle}` : "";
      return {
        container: name,
        cause: obstacleCode ?? (why ? "invalid-spec" : "unknown"),
        summary: `the image "${image}" of ${user} cannot be pulled${why}.`,
        fix:
          FIXES[obstacleCode ?? "unknown"] ??
          "Check its name and tag, the pull secret, and that this node reaches the registry.",
        // The status keeps showing the last failure during a later, healthy pull, so only the Events can tell.
        evidence: "events",
        provenByStatus: true,
        explainsEnd: true,
        failedAt,
        ...(events?.value.pulling && { aliveAt: events.at }),
        ...replaceable(input, !SPEC_FAULTS.has(reason) && obstacleCode !== "image-not-found"),
      };
    });
  },
};
