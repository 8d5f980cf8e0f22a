import type { CoreV1Event } from "@kubernetes/client-node";
import { COMPONENT } from "../../../proto/names.ts";
import type { PodUsage } from "../../../proto/usage.ts";
import { EVENTS, PODS } from "../../base/resources.ts";
import { timestampOf } from "../../base/time.ts";
import { parseConfig } from "../../config/load.ts";
import { KINDS } from "../../engines/catalog.ts";
import type { Step } from "../../model/run.ts";
import { assessRun } from "../../runs/assess-run.ts";
import type { AssessedStep, Verdict } from "../../runs/assess-step.ts";
import { effectOf } from "../../runs/findings.ts";
import { type CauseAnswer, causeAnswer } from "../../runs/json.ts";
import { partOf } from "../../runs/named-kind.ts";
import { explainNodes, type NodeExplanation, nodesOfConcern } from "../../runs/nodes.ts";
import { type ReportedPod, stateOf } from "../../runs/reported-pods.ts";
import type { Target } from "../../runs/target.ts";
import { ClusterReader } from "../cluster-reader.ts";
import { type Found, findRun } from "./find-run.ts";
import { readLogTail } from "./log-tail.ts";
import { readUsage } from "./step-usage.ts";

/** One for each of the first few causes. */
const MOST_LOGS = 3;

export interface StepAnswer extends Pick<Step, "name" | "attempt" | "excuse" | "progress"> {
  verdict: Verdict;
  since?: string;
  /** `state` is as in `ReportedPod`. */
  pod?: { name: string; node?: string; state: string };
  cause?: CauseAnswer;
  container?: string;
  exitCode?: number;
  log?: string[];
  /** Its findings besides the cause, and those that have healed. */
  findings: CauseAnswer[];
  healed: CauseAnswer[];
  /** What the agent has done, and when it last reported on the pod. */
  action?: string;
  reported?: string;
  /** What it used, once it has ended. */
  usage?: PodUsage;
}

/** What `explain --json` prints. */
export interface Answer {
  kind: string;
  name: string;
  namespace: string;
  verdict: Verdict;
  since?: string;
  cause?: CauseAnswer;
  /** Whether `--exit-code` gives 1. */
  trouble: boolean;
  /** For a schedule, the run that the rest is about. */
  latestRun?: { kind: string; name: string };
  /** The run of another engine that this object is a part of, as `ENGINE/RUN`. */
  partOf?: string;
  /** The run's own object is gone, and the answer rests on what it has left. */
  deleted: boolean;
  steps: StepAnswer[];
  history: StepAnswer[];
  notes: CauseAnswer[];
  /** How many of its pods are in each state now. */
  podStates: Record<string, number>;
  /** Those of its pods that have no node yet. */
  unscheduled: string[];
  /** Those that an agent has reported on, oldest first. */
  pods: ReportedPod[];
  nodes: NodeExplanation[];
  warnings: string[];
}

export async function explain(cluster: ClusterReader, target: Target): Promise<Answer> {
  const found = await findRun(cluster, target);
  const { asked, subject, pods, reports } = found;
  const assessment = assessRun(found, await parseConfig({}), cluster.api.serverTime);
  const absent = cluster.refusals.has(PODS.plural) ? "unknown" : "deleted";
  const usageOf = await readUsage(cluster, subject.object, [...assessment.steps, ...assessment.history]);
  const answerOf = (step: AssessedStep): StepAnswer => ({ ...stepAnswer(step, absent), usage: usageOf(step) });
  const steps = assessment.steps.map(answerOf);
  const [nodes, logWarnings] = await Promise.all([
    nodesOf(cluster, found),
    addLogs(cluster, found, assessment.steps, steps),
  ]);
  const states = Map.groupBy(pods, stateOf);
  return {
    kind: asked.kind.name,
    name: asked.name,
    namespace: cluster.namespace ?? "",
    verdict: assessment.verdict,
    since: timestampOf(assessment.sinceMs),
    cause: assessment.cause && causeAnswer(assessment.cause),
    trouble: assessment.isTrouble,
    latestRun: subject === asked ? undefined : { kind: subject.kind.name, name: subject.name },
    partOf: subject.isNamedRun ? undefined : partOf(pods),
    deleted: !subject.object && !subject.isNamedRun && !cluster.refusals.has(subject.kind.resource.plural),
    steps,
    history: assessment.history.map(answerOf),
    notes: assessment.notes.map(causeAnswer),
    podStates: Object.fromEntries([...states].map(([state, members]) => [state, members.length])),
    unscheduled: (states.get("Pending") ?? []).filter(({ node }) => !node).map(({ snapshot }) => snapshot.name),
    pods: reports,
    nodes,
    warnings: [...refusalsOf(cluster, found), ...found.warnings, ...logWarnings],
  };
}

function stepAnswer(assessed: AssessedStep, absent: string): StepAnswer {
  const { step, pod, report, verdict, cause, exit } = assessed;
  // An agent of version 0.1.0 calls a lost process healed when its whole container dies.
  const cleared = (report?.cleared ?? [])
    .map(({ reason, cause: summary }) => ({ reason, summary }))
    .filter((finding) => !cause || effectOf(cause) !== "damages" || effectOf(finding) !== "damages");
  // The cause of a step that was cut short is the run's, so a finding of its own would go unseen.
  const isOverruled = cause && step.excuse === "collateral" && effectOf(cause);
  // A step that is yet to get its pod may already know that pod's name.
  const hasPod =
    pod ?? report ?? (step.phase !== "pending" && (exit || !step.cause || step.cause.reason === "TimedOut"));
  return {
    name: step.name,
    attempt: step.attempt,
    verdict,
    excuse: step.excuse,
    since: timestampOf(assessed.sinceMs),
    progress: assessed.progress,
    pod:
      step.podName && hasPod
        ? { name: step.podName, node: pod?.node ?? report?.node, state: pod ? stateOf(pod) : absent }
        : undefined,
    cause: cause && causeAnswer(cause),
    container: exit?.container,
    exitCode: exit?.code,
    findings: [...(isOverruled ? [cause] : []), ...assessed.findings].map(causeAnswer),
    healed: [...cleared, ...assessed.outdated].map(causeAnswer),
    action: report?.done ?? report?.action,
    reported: report?.time,
  };
}

/** Returns a warning for each log that cannot be read. */
async function addLogs(
  cluster: ClusterReader,
  { subject }: Found,
  assessed: AssessedStep[],
  steps: StepAnswer[],
): Promise<string[]> {
  const noise = (await subject.kind.reader?.())?.logNoise;
  const failures = steps.filter(
    ({ container, verdict }, index) => container && verdict !== "succeeded" && assessed[index]?.pod,
  );
  const firsts = [...Map.groupBy(failures, ({ cause }) => cause?.summary).values()].flatMap((group) =>
    group.slice(0, 1),
  );
  const warnings = await Promise.all(
    firsts.slice(0, MOST_LOGS).map(async (step) => {
      const source = { namespace: cluster.namespace ?? "", pod: step.pod?.name ?? "", container: step.container ?? "" };
      const reply = await readLogTail(cluster.api, source, noise);
      if (reply.ok) step.log = reply.body;
      return reply.ok ? [] : `the log of pod "${source.pod}" cannot be read: ${reply.message}`;
    }),
  );
  return warnings.flat();
}

/** Most users may read their own namespace alone, so a refusal here is worth no warning. */
async function nodesOf({ api }: ClusterReader, { reports, pods }: Found): Promise<NodeExplanation[]> {
  const names = nodesOfConcern(reports, pods);
  if (names.size === 0) return [];
  const fieldSelector = `source=${COMPONENT},involvedObject.kind=Node`;
  return explainNodes(
    await new ClusterReader(api, "default").list<CoreV1Event>(EVENTS, { fieldSelector }).catch(() => []),
    names,
  );
}

/** That another kind of this name could not be read does not bear on the answer. */
function refusalsOf({ refusals }: ClusterReader, { subject: { kind } }: Found): string[] {
  const stores = (kind.resource === PODS ? KINDS : [kind]).map(({ reports }) => reports?.resource);
  const needed = [PODS, EVENTS, kind.resource, kind.child?.resource, ...stores].map((resource) => resource?.plural);
  return [...refusals]
    .filter(([plural]) => needed.includes(plural))
    .map(([, { message }]) => `findings may be missing: ${message}`);
}
