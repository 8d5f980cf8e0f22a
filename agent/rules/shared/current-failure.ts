import { MINUTE } from "../../base/clock.ts";
import { awaitsSandbox } from "../../model/pod.ts";
import type { RuleInput } from "../../model/rule.ts";

/** After a burst, the kubelet's spam filter lets one Event through in five minutes, and a mount is tried every two. */
const LONGEST_SILENCE_MS = 8 * MINUTE;

/**
 * A failure from the pod's Events, if it still keeps the pod from its sandbox. The pod's status cannot tell:
 * it shows a new sandbox only after the first image pull, and that can take many minutes.
 */
export function currentFailure<Failure extends { ageMs: number }>(
  { pod, facts }: RuleInput<"events" | "processes">,
  failure: Failure | undefined,
): (Failure & { at: number }) | "unknown" | undefined {
  if (!awaitsSandbox(pod)) return undefined;
  const { events, processes } = facts;
  if (!events) return "unknown";
  if (!failure) return undefined;
  const at = events.at - failure.ageMs;
  if (processes?.value === "some" && processes.since > at) return undefined;
  return failure.ageMs > LONGEST_SILENCE_MS ? "unknown" : { ...failure, at };
}
