import { movable } from "./movable.ts";
import type { Diagnosis, Rule, Subject } from "./rule.ts";
import { standingFailure } from "./standing-failure.ts";

export const volumeStuck: Rule = {
  reason: "VolumeStuck",
  check(subject: Subject): Diagnosis {
    const failure = standingFailure(subject, subject.facts.events?.value.volume);
    if (typeof failure !== "object") return failure;
    const volume = failure.name ? `volume "${failure.name}"` : "a volume";
    const isMissing = /does not exist|has no key/.test(failure.obstacle);
    const advice = isMissing
      ? "Create it, or correct the pod's reference."
      : "Check the volume and its storage driver.";
    return {
      message: `${volume} cannot be mounted: ${failure.obstacle}. ${advice}`,
      evidence: "events",
      ...movable(subject, !isMissing),
    };
  },
};
