import type { CauseClass } from "../../../proto/findings.ts";
import { clean, cleanError } from "../../base/text.ts";
import type { Finding, Hide } from "../finding.ts";

// biome-ignore format: related names share a line.
/** The reasons that a verdict can give besides those of the rules. The manual has a row for each. */
export const CAUSE_NAMES = [
  "QuotaExceeded", "LimitRangeViolated", "AdmissionRefused", "NoPod", "SubmissionFailed",
  "Scheduling", "SchedulingGated", "Unschedulable", "ClaimMissing", "NodeSilent", "NodeNotReady",
  "Suspended", "WaitingForLock", "ParallelismLimit", "NotDue", "NotStarted", "Resolving", "CustomTask",
  "PullingImage", "Starting", "RetryBackoff", "Terminating", "CrashLoop", "ControllerSilent",
  "ContainerFailed", "TimedOut", "Stopped", "PodFailed", "StepFailed", "RunFailed", "PodGone",
  "ScheduleMissed", "ScheduleBlocked", "ScheduleSkipped", "ClaimUnbound", "PodDisrupted", "CommandIgnored", "IndexFailed",
  "ResultTooLarge", "ResultMissing", "ResultInvalid", "CommandNotRun", "InvalidDefinition", "DefinitionMissing", "ChildRun",
  "ArtifactFailed", "OutputMissing", "OutputTooLarge", "Forbidden", "ExecutorFailed", "RequestFailed", "ResourceFailed",
  "StepsOmitted",
  "SharedMemoryFull", "DiskFull", "HeapExhausted", "ReadOnlyFilesystem", "PermissionDenied", "NotExecutable",
  "Restarted", "StatusUnreadable", "PodsOnly", "MainContainersInvalid",
  // Rules find these too. An engine's status can still show them when the pod is gone.
  "ImagePullFailed", "ContainerNotStarted", "ContainerOOMKilled", "VolumeStuck", "SandboxFailed",
] as const;

export type CauseName = (typeof CAUSE_NAMES)[number];

export type Words = Pick<Finding, "summary" | "fix" | "isStuck">;

export const WITHHELD = "…";
const LONGEST_QUOTE = 600;
const LONGEST_SENTENCE = 2000;

/**
 * Declares a cause, and returns the function that makes its finding. Causes that share a name have a word after a
 * slash. The arguments are the finding's key, so what differs from run to run belongs in its `details`.
 *
 * Any text among them may come from a parameter or a message, so the finding's `outward` words hide it.
 * `disclose` gives other arguments for those, where some are our own words or a container's name.
 */
export function cause<Facts extends unknown[]>(
  id: CauseName | `${CauseName}/${string}`,
  causeClass: CauseClass,
  words: (...facts: Facts) => Words,
  disclose?: NoInfer<(facts: Facts, hide: Hide) => Facts>,
): (...facts: Facts) => Finding {
  const [reason = id] = id.split("/");
  return (...facts) => {
    const outward = (hide: Hide): Words => words(...(disclose ?? withhold)(facts, hide));
    const key = JSON.stringify([id, ...facts]);
    return { reason, class: causeClass, key, ...cleanWords(words(...facts)), outward };
  };
}

function cleanWords({ summary, fix, ...rest }: Words): Words {
  return { summary: clean(summary, LONGEST_SENTENCE), ...(fix && { fix: clean(fix, LONGEST_SENTENCE) }), ...rest };
}

/** The same value, with each text hidden. */
export function withhold<T>(value: T, hide: Hide): T {
  if (typeof value === "string") return hide(value) as T;
  if (Array.isArray(value)) return value.map((each) => withhold(each, hide)) as T;
  if (!value || typeof value !== "object") return value;
  return Object.fromEntries(Object.entries(value).map(([key, each]) => [key, withhold(each, hide)])) as T;
}

/** For a cause of which only the first argument may leave the cluster. */
export function discloseFirst<Facts extends unknown[]>([first, ...others]: Facts, hide: Hide): Facts {
  return [first, ...withhold(others, hide)] as Facts;
}

/** For a cause whose arguments are all our own words, or a cluster's own settings. */
export function discloseAll<Facts extends unknown[]>(facts: Facts): Facts {
  return facts;
}

/** For a phrase of our own, such as an obstacle, that takes nothing from outside but the names that it quotes. */
export function hideQuoted(phrase: string, hide: Hide): string {
  return phrase.replace(/"([^"]*)("|$)/g, (_, name: string) => `"${hide(name)}"`);
}

export function isCause(finding: Pick<Finding, "reason"> | undefined, name: CauseName): boolean {
  return finding?.reason === name;
}

/** Another program's words, fit to show as evidence. */
export function quote(text: string | undefined): string[] {
  return text ? [cleanError(text, LONGEST_QUOTE)] : [];
}
