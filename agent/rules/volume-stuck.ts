import type { Diagnosis, Rule, RuleInput } from "../core/rule.ts";
import { currentFailure } from "./shared/current-failure.ts";
import { replaceable } from "./shared/replaceable.ts";

/** By the obstacle's words. Only where another node could do better is the pod moved. */
const OBSTACLES: { words: RegExp; advice: string; isNodeFault?: true; nodeCause?: string }[] = [
  { words: /does not exist|has no key/, advice: "Create it, or correct the pod's reference." },
  { words: /attached to another node/, advice: "Find the pod that holds it there, or wait for it to be detached." },
  {
    words: /^storage driver/,
    advice: "Start the driver on this node.",
    isNodeFault: true,
    nodeCause: "storage-driver",
  },
  { words: /timed out|attaching/, advice: "Check the volume and its storage driver.", isNodeFault: true },
];

export const volumeStuck: Rule = {
  reason: "VolumeStuck",
  check(input: RuleInput): Diagnosis {
    const failure = currentFailure(input, input.facts.events?.value.volume);
    if (typeof failure !== "object") return failure;
    const volume = failure.name ? `volume "${failure.name}"` : "a volume";
    const known = OBSTACLES.find(({ words }) => words.test(failure.obstacle));
    const advice = known?.advice ?? "Check the volume and its storage driver.";
    return {
      message: `${volume} cannot be mounted: ${failure.obstacle}. ${advice}`,
      evidence: "events",
      failedAt: failure.at,
      nodeCause: known?.nodeCause,
      ...replaceable(input, known?.isNodeFault ?? false),
    };
  },
};
