import type { CoreV1Event } from "@kubernetes/client-node";
import type { Config } from "../../proto/config.ts";
import { PROGRESS_ANNOTATION } from "../../proto/names.ts";
import { SECOND } from "../base/clock.ts";
import { quoted } from "../base/text.ts";
import { formatDuration } from "../base/units.ts";
import { endOfPod, phaseOfPod } from "../engines/pod-steps.ts";
import { readerFor } from "../engines/readers.ts";
import { isCause, quote } from "../model/causes/cause.ts";
import { describeRestarts, type Exit } from "../model/causes/exits.ts";
import { awaitsPod, endedByNode, stepFailed } from "../model/causes/pod.ts";
import { POD_DEADLINE, timedOut } from "../model/causes/run.ts";
import type { Finding } from "../model/finding.ts";
import { isEnded, isRunning, withRole } from "../model/pod.ts";
import { parseUnits } from "../model/progress/units.ts";
import type { RunPod, Step, Verdict } from "../model/run.ts";
import { exitBeforeRestart, exitCause, firstExit, type ReadLog } from "./exits.ts";
import { bySeverity, checkDeletedPod, checkRules, effectOf, isBlocking, isPassing } from "./findings.ts";
import { crashOf, lastWarning, waitOf } from "./live-pod.ts";
import type { ReportedPod } from "./reported-pods.ts";
import type { Surroundings } from "./scheduling.ts";

/** All that is known of one attempt at a step. */
export interface StepEvidence extends Surroundings {
  report?: ReportedPod;
  log?: ReadLog;
}

export interface AssessedStep extends StepEvidence, Progress {
  verdict: Verdict;
  /** Since when the verdict holds. */
  sinceMs?: number;
  /** For a step that runs or has succeeded, the damage that it has taken. */
  cause?: Finding;
  /** Its findings besides the cause. */
  findings: Finding[];
  /** Findings that a report still lists, and that the pod has since got over. */
  outdated: Finding[];
  exit?: Exit;
  /** What held up a step that has failed. If it ran out of time, this is the evidence and the fix. */
  obstacle?: Pick<Finding, "details" | "fix">;
}

type Outcome = Pick<AssessedStep, "verdict" | "sinceMs" | "cause" | "exit" | "obstacle"> & Progress;
type Progress = Pick<Step, "progress" | "units">;

export function assessStep(evidence: StepEvidence, config: Config, nowMs: number): AssessedStep {
  const { step, pod, report, events } = evidence;
  // An engine reads its pods some seconds late, but it has the last word on a step that has ended.
  const phase = pod && (step.phase === "pending" || step.phase === "running") ? phaseOfPod(pod) : step.phase;
  const reported = (report?.findings ?? []).map((finding): Finding => ({ ...finding, isStuck: true }));
  const outdated = reported.filter((finding) => isOutdated(finding, phase, pod));
  const standing = reported.filter((finding) => !outdated.includes(finding));
  // The agent's finding says more than the same rule can from here, such as which process the kernel killed.
  const isNews = ({ reason, container }: Finding): boolean =>
    !standing.some((known) => known.reason === reason && (known.container ?? container) === container);
  const checked = pod ? checkRules(pod, events, config, nowMs) : checkDeletedPod(step, events, nowMs);
  const all = [...standing, ...checked.filter(isNews)].sort(bySeverity);
  // No Event takes a warning back when its step ends. It stays only as evidence for a failure that nothing else explains.
  const isSettled = phase === "succeeded" || (phase === "failed" && !!damageIn(all));
  const findings = isSettled ? all.filter((finding) => !isPassing(finding)) : all;
  const outcome = { pending: unfinished, running: unfinished, failed, succeeded }[phase](evidence, findings, nowMs);
  const others = findings.filter(({ key }) => key !== outcome.cause?.key);
  return { ...evidence, ...outcome, findings: others, outdated };
}

/** The container whose log shows why a step has failed. */
export function logSourceOf({ step, pod, exit, cause }: AssessedStep): { pod: RunPod; container: string } | undefined {
  if (step.passedOn && step.passedOn.cause.key === cause?.key) return step.passedOn.log;
  return pod && exit && !cause?.omitsLog ? { pod, container: exit.container } : undefined;
}

/** A report can be stale: if its agent has stopped, nothing clears it. */
function isOutdated(finding: Finding, phase: Step["phase"], pod: RunPod | undefined): boolean {
  const effect = effectOf(finding);
  if (phase === "succeeded") return effect === "blocks" || effect === "blocks-start";
  const hasStarted = phase === "running" && !!pod?.snapshot.containers.every(({ state }) => state !== "waiting");
  return effect === "blocks-start" && hasStarted;
}

function damageIn(findings: Finding[]): Finding | undefined {
  return findings.find((finding) => effectOf(finding) === "damages");
}

function succeeded({ step, pod }: StepEvidence, findings: Finding[]): Outcome {
  return { verdict: "succeeded", sinceMs: step.endedMs ?? (pod && endOfPod(pod)), cause: damageIn(findings) };
}

function unfinished(evidence: StepEvidence, findings: Finding[], nowMs: number): Outcome {
  const { step, pod, events } = evidence;
  const isIdle = pod ? !pod.snapshot.containers.some(isRunning) : step.phase === "pending";
  // What a lost node last said of its pod is no evidence of what holds it up now.
  const blocker = pod?.nodeLostMs
    ? undefined
    : findings.find((finding) => (effectOf(finding) === "damages" ? isIdle : isBlocking(finding)));
  const unmade =
    step.phase === "pending"
      ? { ...awaitsPod(), details: [...quote(step.message), ...lastWarning(events)] }
      : undefined;
  const own: Finding | undefined = blocker
    ? withEvidence(blocker, evidence)
    : pod
      ? waitOf(pod, evidence, nowMs, evidence.log)
      : (step.cause ?? unmade);
  const cause = own ?? step.passedOn?.cause;
  const startedMs = pod?.createdMs ?? step.startedMs;
  if (cause) {
    const hasWorked = blocker && effectOf(blocker) === "blocks";
    const sinceMs = cause.sinceMs ?? (hasWorked ? evidence.report?.timeMs || pod?.changedMs : startedMs);
    return {
      verdict: cause.isStuck ? "stuck" : "waiting",
      sinceMs,
      cause,
      exit: pod && (crashOf(pod) ?? exitBeforeRestart(pod, blocker?.container)),
    };
  }
  return { verdict: "running", sinceMs: startedMs, cause: damageIn(findings), ...describeProgress(step, pod) };
}

/** `logged` is what its log shows. A value that was reported may come from a progress file, and so wins. */
export function describeProgress(step: Step, pod: RunPod | undefined, logged?: string): Progress {
  const init = pod && withRole(pod.snapshot, "init").find(isRunning);
  if (init) return { progress: `${logged ? `${logged} ` : ""}in init container "${init.name}"` };
  const restarts = pod && restartsIn(pod);
  const annotation = pod?.annotations[PROGRESS_ANNOTATION];
  const written = parseUnits(annotation) && annotation;
  // An engine's `0/100` is often only the initial value that the step's author gave.
  const isLogShown = logged && !written && !step.units?.done;
  const own = isLogShown ? logged : written;
  const remarks = [
    restarts && describeRestarts(...restarts),
    pod && lingererIn(pod),
    pod?.snapshot.paused && "set to pause for debugging",
  ];
  return {
    progress: [own, !(isLogShown && step.units) && step.progress, ...remarks].filter(Boolean).join(", ") || undefined,
    // A restarted step may have resumed or begun anew, and a sidecar or a pause does not end with the count.
    units: remarks.some(Boolean) ? undefined : (parseUnits(own) ?? step.units),
  };
}

/** Between two crashes, a container in a crash loop looks like any other that runs. */
export function restartsIn({ snapshot, containers }: RunPod): [last: Exit, times: number] | undefined {
  const { name = "", previous } = withRole(snapshot, "main").find(({ previous }) => previous) ?? {};
  return (
    previous && [{ container: name, code: previous.exitCode, reason: previous.reason }, containers[name]?.restarts ?? 0]
  );
}

function lingererIn({ snapshot }: RunPod): string | undefined {
  const sidecars = withRole(snapshot, "sidecar")
    .filter(isRunning)
    .map(({ name }) => name);
  return sidecars.length > 0 && withRole(snapshot, "main").every(isEnded)
    ? `only sidecar ${quoted(sidecars)} is left`
    : undefined;
}

function failed(evidence: StepEvidence, findings: Finding[]): Outcome {
  const { step, pod, report, events } = evidence;
  const exit = (pod && firstExit(pod)) ?? step.exit;
  const blocker = findings.find(isBlocking);
  const obstacle = obstacleOf(blocker, events);
  const outcome = {
    verdict: "failed",
    sinceMs: step.endedMs ?? (pod && (endOfPod(pod) ?? pod.changedMs)),
    exit,
    obstacle,
  } as const;
  // The agent fails a pod by setting its deadline, so that is no timeout.
  const finding = report?.ended ? whyEnded(findings) : damageIn(findings);
  if (finding) return { ...outcome, cause: withEvidence(finding, evidence) };
  const known = step.cause ?? (pod && !report?.ended ? podFailure(pod) : undefined);
  if (known && isCause(known, "TimedOut")) return { ...outcome, cause: { ...known, ...obstacle } };
  if (blocker && !exit) return { ...outcome, cause: withEvidence(blocker, evidence) };
  const enginesOwn = pod && readerFor({ name: pod.snapshot.owner?.kind ?? "" })?.readPodError?.(pod);
  const cause = known ?? enginesOwn ?? (exit ? exitCause(exit, pod, evidence.log) : stepFailed(step.message));
  // A helper's log is the engine's own, and the engine's message has the gist of it.
  const isHelpers = pod?.snapshot.containers.some(({ name, role }) => name === exit?.container && role === "helper");
  const details = cause.details ?? (isHelpers ? quote(step.message) : exit ? [] : lastWarning(events));
  return { ...outcome, cause: { ...cause, details } };
}

/** An OOM kill comes before the hang that it leads to, and the agent's clean-up of a pod that lingers is no cause. */
function whyEnded(findings: Finding[]): Finding | undefined {
  const kill = damageIn(findings.filter((finding) => finding.class === "resources"));
  const [first] = findings;
  return kill ?? (first && effectOf(first) === "lingers" ? undefined : first);
}

function obstacleOf(blocker: Finding | undefined, events: CoreV1Event[]): AssessedStep["obstacle"] {
  if (blocker) return { details: lastWarning(events), fix: blocker.fix };
  const details = lastWarning(events);
  return details.length > 0
    ? { details, fix: "Correct what its pod was held up by before you allow it more time." }
    : undefined;
}

/** The rules word a cause themselves, since the agent stores it. Here the user may see the runtime's own words too. */
function withEvidence(finding: Finding, { pod, events }: StepEvidence): Finding {
  if (effectOf(finding) !== "blocks-start")
    return { ...finding, details: quote(pod?.snapshot.disruption && pod.message) };
  const said = quote(pod?.containers[finding.container ?? ""]?.waitingMessage);
  const isBare = said.every((message) => /^Back-off pulling image "[^"]*"$/.test(message));
  const exit = pod && exitBeforeRestart(pod, finding.container);
  const first = exit ? [`It had run before. This is a restart, after ${exitCause(exit, pod).summary}`] : [];
  return { ...finding, details: [...first, ...(isBare ? lastWarning(events) : said)] };
}

function podFailure({ snapshot, message }: RunPod): Finding | undefined {
  const { statusReason, deadlineSeconds = 0 } = snapshot;
  if (!statusReason) return undefined;
  if (statusReason === "DeadlineExceeded") return timedOut(POD_DEADLINE, formatDuration(deadlineSeconds * SECOND));
  return { ...endedByNode(statusReason), details: quote(message) };
}
