import { MINUTE } from "../base/clock.ts";
import { isLive } from "../core/pod.ts";
import type { Rule } from "../core/rule.ts";
import type { Symptom } from "../core/symptom.ts";
import { replaceable } from "./shared/replaceable.ts";

const SPEC_FAULTS = new Set(["InvalidImageName", "ErrImageNeverPull"]);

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
    return input.pod.containers
      .filter((container) => container.image !== undefined)
      .map(({ name, image, imageVolume, reason = "" }) => ({
        container: name,
        summary: `the image "${image}" of ${imageVolume ? `volume "${imageVolume}" in ` : ""}container "${name}" cannot be pulled${SPEC_FAULTS.has(reason) ? ` (${reason})` : ""}.`,
        fix: "Check its name and tag, the pull secret, and that this node reaches the registry.",
        // The status keeps showing the last failure during a later, healthy pull, so only the Events can tell.
        evidence: "events",
        provenByStatus: true,
        failedAt,
        ...(events?.value.pulling && { aliveAt: events.at }),
        ...replaceable(input, !SPEC_FAULTS.has(reason)),
      }));
  },
};
