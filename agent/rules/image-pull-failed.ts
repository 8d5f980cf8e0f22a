import type { ObstacleCode } from "../../proto/findings.ts";
import type { ContainerSnapshot } from "../../proto/snapshot.ts";
import { MINUTE } from "../base/clock.ts";
import { isLive } from "../model/pod.ts";
import type { Rule, RuleInput } from "../model/rule.ts";
import { WRONG_REFERENCES } from "../model/snapshot/obstacles.ts";
import type { Blockage, Symptom } from "../model/symptom.ts";
import { failable, replaceable } from "./shared/replaceable.ts";

const SPEC_FAULTS = new Set(["InvalidImageName", "ErrImageNeverPull"]);
/** The kubelet finds these without a pull, so it looks again at each sync and never backs off. */
const WITHOUT_PULL = new Set([...SPEC_FAULTS, "ImageInspectError"]);

const FIXES: Partial<Record<ObstacleCode, string>> = {
  "image-not-found": "Correct its name or tag, or push it.",
  "missing-layer": "Remove the image from this node. If other nodes fail too, push it again.",
  "wrong-platform": "Build it for this platform, or select nodes that it is built for.",
  unauthorized: "Check its name, and the pod's imagePullSecrets.",
  "rate-limited": "Pull with credentials, or through a mirror.",
  "untrusted-certificate": "Give the node's container runtime the registry's CA certificate.",
  "disk-full": "Free disk space on this node.",
  "registry-unreachable": "Check the registry's host name, and that this node reaches it.",
};

export const imagePullFailed: Rule<"events"> = {
  reason: "ImagePullFailed",
  severity: 120,
  effect: "blocks-start",
  class: "infrastructure",
  defaultAction: "report",
  afterMs: { report: 2 * MINUTE, end: 15 * MINUTE, fail: 15 * MINUTE },
  needs: { events: "on-request" },
  check(input): Symptom[] {
    if (!isLive(input.pod)) return [];
    const { events } = input.facts;
    const failedAt = events ? events.at - (events.value.failureAgeMs ?? Infinity) : undefined;
    return input.pod.containers.flatMap((container) => {
      const { name, image, imageVolume, reason = "", obstacle, obstacleCode } = container;
      if (image === undefined) return [];
      const user = `${imageVolume ? `volume "${imageVolume}" in ` : ""}container "${name}"`;
      const why = SPEC_FAULTS.has(reason) ? ` (${reason})` : obstacle ? `: ${obstacle}` : "";
      return {
        container: name,
        cause: obstacleCode ?? (why ? "invalid-spec" : "unknown"),
        subject: image,
        ...((SPEC_FAULTS.has(reason) || WRONG_REFERENCES.has(obstacleCode ?? "")) && { class: "definition" }),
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
        blockage: blockageOf(input, container),
        ...replaceable(input, !SPEC_FAULTS.has(reason) && obstacleCode !== "image-not-found"),
      };
    });
  },
};

/** An image that was pushed during a back-off shows only at the next pull, so only a pull counts as a failure. */
function blockageOf(input: RuleInput, { name, reason = "", obstacleCode }: ContainerSnapshot): Blockage {
  if (WITHOUT_PULL.has(reason)) return failable(input, reason === "InvalidImageName");
  const pull = input.failedStarts?.get(name);
  // An older kubelet's back-off message gives no cause.
  const code = obstacleCode ?? pull?.obstacleCode;
  return {
    ...failable(input, code === "image-not-found" || code === "wrong-platform"),
    failedAt: pull?.at ?? -Infinity,
    evidence: undefined,
    recheck: ["events"],
  };
}
