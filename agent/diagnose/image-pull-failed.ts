import { isLive } from "../node/pod.ts";
import type { Suspicion } from "../node/pod-state.ts";
import { movable } from "./movable.ts";
import type { Rule, Subject } from "./rule.ts";

const SPEC_FAULTS = new Set(["InvalidImageName", "ErrImageNeverPull"]);

export const imagePullFailed: Rule = {
  reason: "ImagePullFailed",
  check(subject: Subject): Suspicion[] {
    if (!isLive(subject.pod)) return [];
    const { events } = subject.facts;
    const failedAt = events ? events.at - (events.value.failureAgeMs ?? Infinity) : undefined;
    return subject.pod.containers
      .filter((container) => container.image !== undefined)
      .map(({ name, image, reason = "" }) => ({
        container: name,
        message:
          `the image "${image}" of container "${name}" cannot be pulled${SPEC_FAULTS.has(reason) ? ` (${reason})` : ""}. ` +
          "Check its name and tag, the pull secret, and that this node reaches the registry.",
        // The status shows the last failure all through a later pull that is going well, and whose Event may be dropped.
        evidence: "events",
        provenByStatus: true,
        failedAt,
        ...(events?.value.pulling && { aliveAt: events.at }),
        ...movable(subject, !SPEC_FAULTS.has(reason)),
      }));
  },
};
