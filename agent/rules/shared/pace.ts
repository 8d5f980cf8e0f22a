import type { Pace } from "../../../proto/observation.ts";
import type { ContainerSnapshot } from "../../../proto/snapshot.ts";
import { isRunning } from "../../model/pod.ts";
import type { RuleInput } from "../../model/rule.ts";

/** Each running container with its pace, or `unknown` while the agent has yet to measure one. */
export function pacesOf({
  pod,
  facts,
}: Pick<RuleInput<"pace">, "pod" | "facts">): { container: ContainerSnapshot; pace: Pace }[] | "unknown" {
  const running = pod.containers.filter(isRunning);
  if (running.length > 0 && !facts.pace) return "unknown";
  return running.map((container) => ({ container, pace: facts.pace?.value[container.id ?? ""] ?? {} }));
}
