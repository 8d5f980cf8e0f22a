import type { ObstacleCode } from "../../proto/findings.ts";
import { MINUTE } from "../base/clock.ts";
import type { Diagnosis, Rule } from "../model/rule.ts";
import { currentFailure } from "./shared/current-failure.ts";
import { failable, isMissingObject, replaceable } from "./shared/replaceable.ts";

const CREATE = { fix: "Create it, or correct the pod's reference." };
const CHECK_DRIVER = "Check the volume and its storage driver.";

/** The pod is evicted only for a fault of this node, where another node could do better. */
const OBSTACLES: Partial<Record<ObstacleCode, { fix: string; isNodeFault?: true; nodeCause?: string }>> = {
  "missing-secret": CREATE,
  "missing-configmap": CREATE,
  "missing-key": CREATE,
  "missing-claim": CREATE,
  "missing-host-path": CREATE,
  "attached-elsewhere": { fix: "Find the pod that holds it there, or wait for it to be detached." },
  "storage-driver": { fix: "Start the driver on this node.", isNodeFault: true, nodeCause: "storage-driver" },
  "attach-failed": { fix: CHECK_DRIVER, isNodeFault: true },
  timeout: { fix: CHECK_DRIVER, isNodeFault: true },
};

export const volumeStuck: Rule<"events" | "processes"> = {
  reason: "VolumeStuck",
  severity: 130,
  effect: "blocks-start",
  class: "infrastructure",
  defaultAction: "report",
  afterMs: { report: 2 * MINUTE, end: 10 * MINUTE, fail: 10 * MINUTE },
  needs: { events: "watched", processes: "watched" },
  // A new node's storage drivers are not up yet.
  waitsForWarmNode: true,
  check(input): Diagnosis {
    const failure = currentFailure(input, input.facts.events?.value.volume);
    if (typeof failure !== "object") return failure;
    const volume = failure.name ? `volume "${failure.name}"` : "a volume";
    const known = OBSTACLES[failure.obstacleCode];
    return {
      ...(failure.obstacleCode !== "unknown" && { cause: failure.obstacleCode }),
      subject: `${failure.name} ${failure.obstacle}`,
      ...(known === CREATE && { class: "definition" }),
      summary: `${volume} cannot be mounted: ${failure.obstacle}.`,
      fix: known?.fix ?? CHECK_DRIVER,
      evidence: "events",
      explainsEnd: true,
      failedAt: failure.at,
      nodeCause: known?.nodeCause,
      blockage: failable(input, isMissingObject(failure.obstacleCode)),
      ...replaceable(input, known?.isNodeFault ?? false),
    };
  },
};
