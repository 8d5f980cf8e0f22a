import type { CoreV1Event } from "@kubernetes/client-node";
import type { Config } from "../../proto/config.ts";
import { PROGRESS_ANNOTATION } from "../../proto/names.ts";
import { SECOND } from "../base/clock.ts";
import { plural, quoted } from "../base/text.ts";
import { msOf } from "../base/time.ts";
import { formatDuration } from "../base/units.ts";
import { quote, timedOut } from "../engines/causes.ts";
import { endOfPod, phaseOfPod } from "../engines/pod-steps.ts";
import { isEnded, isRunning, withRole } from "../model/pod.ts";
import type { Cause, RunPod, Step } from "../model/run.ts";
import { type Exit, exitCause, firstExit } from "./exits.ts";
import { bySeverity, checkDeletedPod, checkRules, effectOf, type PodFinding } from "./findings.ts";
import { crashOf, lastWarning, waitOf } from "./live-pod.ts";
import type { ReportedPod } from "./reported-pods.ts";

export type Verdict = "running" | "waiting" | "stuck" | "failed" | "succeeded";

/** All that is known of one attempt at a step. */
export interface StepEvidence {
  step: Step;
  pod?: RunPod;
  report?: ReportedPod;
  /** What the kubelet, the scheduler and the like say of its pod. */
  events: CoreV1Event[];
}

export interface AssessedStep extends StepEvidence {
  verdict: Verdict;
  /** Since when the verdict holds. */
  sinceMs?: number;
  /** For a step that runs or has succeeded, the damage that it has taken. */
  cause?: Cause;
  /** Its findings besides the cause. */
  findings: Cause[];
  /** Findings that a report still lists, and that the pod has since got over. */
  outdated: Cause[];
  exit?: Exit;
  /** What held up a step that has failed. If it ran out of time, this is the evidence and the fix. */
  obstacle?: Pick<Cause, "details" | "fix">;
  progress?: string;
}

type Outcome = Pick<AssessedStep, "verdict" | "sinceMs" | "cause" | "exit" | "obstacle" | "progress">;

export function assessStep(evidence: StepEvidence, config: Config, nowMs: number): AssessedStep {
  const { step, pod, report, events } = evidence;
  // An engine reads its pods some seconds late, but it has the last word on a step that has ended.
  const phase = pod && (step.phase === "pending" || step.phase === "running") ? phaseOfPod(pod) : step.phase;
  const reported = (report?.findings ?? []).map(
    ({ reason, cause, fix, container }): PodFinding => ({ reason, summary: cause, fix, container, isStuck: true }),
  );
  const outdated = reported.filter((finding) => isOutdated(finding, phase, pod));
  const standing = reported.filter((finding) => !outdated.includes(finding));
  // The agent's finding says more than the same rule can from here, such as which process the kernel killed.
  const isNews = ({ reason, container }: PodFinding): boolean =>
    !standing.some((known) => known.reason === reason && (known.container ?? container) === container);
  const checked = pod ? checkRules(pod, events, config, nowMs) : checkDeletedPod(step, events, nowMs);
  const findings = [...standing, ...checked.filter(isNews)].sort(bySeverity);
  const outcome = { pending: unfinished, running: unfinished, failed, succeeded }[phase](evidence, findings, nowMs);
  const others = findings.filter(({ summary }) => summary !== outcome.cause?.summary);
  return { ...evidence, ...outcome, findings: others, outdated };
}

/** An agent that is gone takes no report back. */
function isOutdated(finding: Cause, phase: Step["phase"], pod: RunPod | undefined): boolean {
  const effect = effectOf(finding);
  if (phase === "succeeded") return effect === "blocks" || effect === "blocks-start";
  const hasStarted = phase === "running" && !!pod?.snapshot.containers.every(({ state }) => state !== "waiting");
  return effect === "blocks-start" && hasStarted;
}

function damageIn(findings: Cause[]): Cause | undefined {
  return findings.find((finding) => effectOf(finding) === "damages");
}

function succeeded({ step, pod }: StepEvidence, findings: PodFinding[]): Outcome {
  return { verdict: "succeeded", sinceMs: step.endedMs ?? (pod && endOfPod(pod)), cause: damageIn(findings) };
}

function unfinished(evidence: StepEvidence, findings: PodFinding[], nowMs: number): Outcome {
  const { step, pod, events } = evidence;
  const isIdle = pod ? !pod.snapshot.containers.some(isRunning) : step.phase === "pending";
  // What a lost node last said of its pod is no evidence of what holds it up now.
  const blocker = pod?.nodeLostMs
    ? undefined
    : findings.find((finding) => (effectOf(finding) === "damages" ? isIdle : effectOf(finding)));
  const unmade =
    step.phase === "pending"
      ? {
          reason: "Starting",
          summary: "its pod is yet to start.",
          details: [...quote(step.message), ...lastWarning(events)],
        }
      : undefined;
  const cause: Cause | undefined = blocker
    ? withEvidence(blocker, evidence)
    : pod
      ? waitOf(pod, events, nowMs)
      : (step.cause ?? unmade);
  const startedMs = pod?.createdMs ?? step.startedMs;
  if (cause) {
    const hasWorked = blocker && effectOf(blocker) === "blocks";
    const sinceMs = cause.sinceMs ?? (hasWorked ? (msOf(evidence.report?.time) ?? pod?.changedMs) : startedMs);
    return { verdict: cause.isStuck ? "stuck" : "waiting", sinceMs, cause, exit: pod && crashOf(pod) };
  }
  return { verdict: "running", sinceMs: startedMs, cause: damageIn(findings), progress: progressOf(step, pod) };
}

function progressOf(step: Step, pod: RunPod | undefined): string | undefined {
  const init = pod && withRole(pod.snapshot, "init").find(isRunning);
  if (init) return `in init container "${init.name}"`;
  const written = pod?.annotations[PROGRESS_ANNOTATION]?.match(/^\d+\/\d+$/)?.[0];
  return (
    [
      written,
      step.progress,
      pod && restartsIn(pod),
      pod && lingererIn(pod),
      pod?.snapshot.paused && "set to pause for debugging",
    ]
      .filter(Boolean)
      .join(", ") || undefined
  );
}

/** Between two crashes, a container in a crash loop looks like any other that runs. */
export function restartsIn({ snapshot, containers }: RunPod): string | undefined {
  const container = withRole(snapshot, "main").find(({ previous }) => previous);
  if (!container?.previous) return undefined;
  const times = plural(containers[container.name]?.restarts ?? 0, "time");
  const { exitCode, reason } = container.previous;
  const oom = reason === "OOMKilled" ? ` (${reason})` : "";
  return `"${container.name}" restarted ${times}, last after exit code ${exitCode}${oom}`;
}

function lingererIn({ snapshot }: RunPod): string | undefined {
  const sidecars = withRole(snapshot, "sidecar")
    .filter(isRunning)
    .map(({ name }) => name);
  return sidecars.length > 0 && withRole(snapshot, "main").every(isEnded)
    ? `only sidecar ${quoted(sidecars)} is left`
    : undefined;
}

function failed(evidence: StepEvidence, findings: PodFinding[]): Outcome {
  const { step, pod, report, events } = evidence;
  const exit = (pod && firstExit(pod)) ?? step.exit;
  const blocker = findings.find((finding) => effectOf(finding) && effectOf(finding) !== "damages");
  const obstacle = obstacleOf(blocker, events);
  const outcome = {
    verdict: "failed",
    sinceMs: step.endedMs ?? (pod && (endOfPod(pod) ?? pod.changedMs)),
    exit,
    obstacle,
  } as const;
  // The agent fails a pod by setting its deadline, so that is no timeout.
  const finding = report?.ended ? findings[0] : damageIn(findings);
  if (finding) return { ...outcome, cause: withEvidence(finding, evidence) };
  const told = step.cause ?? (pod && endedByNode(pod));
  if (told?.reason === "TimedOut") return { ...outcome, cause: { ...told, ...obstacle } };
  if (blocker && !exit) return { ...outcome, cause: withEvidence(blocker, evidence) };
  const cause = told ?? (exit ? exitCause(exit, pod) : unexplained(step));
  // A helper's log is the engine's own, and the engine's message has the gist of it.
  const isHelpers = pod?.snapshot.containers.some(({ name, role }) => name === exit?.container && role === "helper");
  const details = cause.details ?? (isHelpers ? quote(step.message) : exit ? [] : lastWarning(events));
  return { ...outcome, cause: { ...cause, details } };
}

function obstacleOf(blocker: Cause | undefined, events: CoreV1Event[]): AssessedStep["obstacle"] {
  if (blocker) return { details: lastWarning(events), fix: blocker.fix };
  const details = lastWarning(events);
  return details.length > 0
    ? { details, fix: "Correct what its pod was held up by before you allow it more time." }
    : undefined;
}

/** The rules word a cause themselves, since the agent stores it. Here the user may see the runtime's own words too. */
function withEvidence(finding: PodFinding, { pod, events }: StepEvidence): Cause {
  if (effectOf(finding) !== "blocks-start")
    return { ...finding, details: quote(pod?.snapshot.disruption && pod.message) };
  const said = quote(pod?.containers[finding.container ?? ""]?.waitingMessage);
  const isBare = said.every((message) => /^Back-off pulling image "[^"]*"$/.test(message));
  return { ...finding, details: isBare ? lastWarning(events) : said };
}

function endedByNode({ snapshot, message }: RunPod): Cause | undefined {
  const { statusReason, deadlineSeconds = 0 } = snapshot;
  if (!statusReason) return undefined;
  if (statusReason === "DeadlineExceeded") {
    return timedOut(
      `its pod reached its deadline of ${formatDuration(deadlineSeconds * SECOND)}.`,
      "the step's timeout or activeDeadlineSeconds",
    );
  }
  return {
    reason: "PodFailed",
    summary: `its node ended or refused the pod (${statusReason}).`,
    details: quote(message),
    fix: "Correct what the node names before you run the step again.",
  };
}

function unexplained({ message }: Step): Cause {
  return {
    reason: "StepFailed",
    summary: message ? `the step failed: ${message}` : "the step failed, and nothing is left to say why.",
  };
}
