import type { CauseClass } from "../../../proto/findings.ts";
import { clean, cleanError } from "../../base/text.ts";
import type { Finding } from "../finding.ts";

// biome-ignore format: related names share a line.
/** The reasons that a verdict can give besides those of the rules. The manual has a row for each. */
export const CAUSE_NAMES = [
  "QuotaExceeded", "LimitRangeViolated", "AdmissionRefused", "NoPod", "SubmissionFailed",
  "Scheduling", "SchedulingGated", "Unschedulable", "ClaimMissing", "NodeSilent", "NodeNotReady",
  "Suspended", "WaitingForLock", "ParallelismLimit", "NotDue", "NotStarted", "Resolving", "CustomTask",
  "PullingImage", "Starting", "RetryBackoff", "Terminating", "CrashLoop", "ControllerSilent",
  "ContainerFailed", "TimedOut", "Stopped", "PodFailed", "StepFailed", "RunFailed", "PodGone",
  "ScheduleMissed", "ScheduleBlocked", "ClaimUnbound", "PodDisrupted", "CommandIgnored", "IndexFailed",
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
 * Any text among them may come from a parameter or a message, so the finding's `outward` words are made without it.
 * `disclose` gives other arguments for those, where some are our own words or a container's name.
 */
export function cause<Facts extends unknown[]>(
  id: CauseName | `${CauseName}/${string}`,
  causeClass: CauseClass,
  words: (...facts: Facts) => Words,
  disclose?: NoInfer<(facts: Facts) => Facts>,
): (...facts: Facts) => Finding {
  const [reason = id] = id.split("/");
  return (...facts) => {
    const { summary, fix } = words(...(disclose ?? withhold)(facts));
    const key = JSON.stringify([id, ...facts]);
    return { reason, class: causeClass, key, ...cleanWords(words(...facts)), outward: { summary, fix } };
  };
}

function cleanWords({ summary, fix, ...rest }: Words): Words {
  return { summary: clean(summary, LONGEST_SENTENCE), ...(fix && { fix: clean(fix, LONGEST_SENTENCE) }), ...rest };
}

/** The same value, with `WITHHELD` in place of each text. */
export function withhold<T>(value: T): T {
  if (typeof value === "string") return WITHHELD as T;
  if (Array.isArray(value)) return value.map(withhold) as T;
  if (!value || typeof value !== "object") return value;
  return Object.fromEntries(Object.entries(value).map(([key, each]) => [key, withhold(each)])) as T;
}

/** For a cause of which only the first argument may leave the cluster. */
export function discloseFirst<Facts extends unknown[]>([first, ...others]: Facts): Facts {
  return [first, ...withhold(others)] as Facts;
}

export function isCause(finding: Pick<Finding, "reason"> | undefined, name: CauseName): boolean {
  return finding?.reason === name;
}

/** Another program's words, fit to show as evidence. */
export function quote(text: string | undefined): string[] {
  return text ? [cleanError(text, LONGEST_QUOTE)] : [];
}
