import type { CauseClass } from "../../../proto/findings.ts";
import { cleanError } from "../../base/text.ts";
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

const LONGEST_QUOTE = 600;

/**
 * Declares a cause, and returns the function that makes its finding. Causes that share a name have a word after a
 * slash. The arguments are the finding's key, so what differs from run to run belongs in its `details`.
 */
export function cause<Facts extends unknown[]>(
  id: CauseName | `${CauseName}/${string}`,
  causeClass: CauseClass,
  words: (...facts: Facts) => Words,
): (...facts: Facts) => Finding {
  const [reason = id] = id.split("/");
  return (...facts) => ({ reason, class: causeClass, key: JSON.stringify([id, ...facts]), ...words(...facts) });
}

export function isCause(finding: Pick<Finding, "reason"> | undefined, name: CauseName): boolean {
  return finding?.reason === name;
}

/** Another program's words, fit to show as evidence. */
export function quote(text: string | undefined): string[] {
  return text ? [cleanError(text, LONGEST_QUOTE)] : [];
}
