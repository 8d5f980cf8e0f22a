import type { CoreV1Event } from "@kubernetes/client-node";
import { COMPONENT, USAGE_REASON } from "../../proto/names.ts";
import { OBJECT_NAME } from "../base/names.ts";
import { NODE_EVENTS_NAMESPACE } from "../base/resources.ts";
import { readerFor } from "../engines/readers.ts";
import { CLAIM, POD } from "../model/kinds.ts";
import type { LogExcerpt } from "../model/log/excerpt.ts";
import { redactLines } from "../model/log/redact.ts";
import { hasEnded } from "../model/run.ts";
import type { AssessedStep } from "../runs/assess-step.ts";
import { nodesOfConcern } from "../runs/explanation.ts";
import { countUnexplained } from "../runs/timing/time-run.ts";
import type { Judgement } from "../runs/verdict.ts";
import { ClusterReader } from "./cluster-reader.ts";
import type { IndexFiller } from "./index-filler.ts";
import { readLogTail } from "./log-tail.ts";

const MOST_EVENT_LISTS = 3;
const DELAY_REASONS = ["Pulling", "Pulled", "FailedScheduling"];
/** These repeat what a pod's status says, until it is deleted. */
const GONE_REASONS = ["Scheduled", "Started"];

/** Logs are read for the first few causes only. */
const MOST_CAUSES = 3;
const MOST_LOGS_OF_A_CAUSE = 10;

/** Reads what a first verdict shows to matter: some pods' Events and logs, and their nodes' faults. Resolves to warnings. */
export async function fillDetails(fill: IndexFiller, judgement: Judgement): Promise<string[]> {
  const all = [...judgement.steps, ...judgement.history];
  const namesOf = (isMeant: (step: AssessedStep) => unknown): Set<string | undefined> =>
    new Set(all.filter(isMeant).flatMap(({ step }) => step.podName ?? []));
  const among = (names: Set<string | undefined>) => (event: CoreV1Event) => names.has(event.involvedObject.name);
  // A deleted pod's Events outlive it.
  const troubled = namesOf(
    ({ step, pod }) =>
      step.phase === "pending" ||
      step.phase === "failed" ||
      pod?.snapshot.containers.some(({ state }) => state === "waiting"),
  );
  const isFew = troubled.size <= MOST_EVENT_LISTS && [...troubled].every((name = "") => OBJECT_NAME.test(name));
  // A pod that exits 0 when the kubelet evicts it succeeds, and only an Event may say so.
  const succeeded = namesOf(({ verdict }) => verdict === "succeeded");
  const deleted = namesOf((step) => !step.pod && hasEnded(step));
  // Most users may read their own namespace alone, so a refusal there is worth no warning.
  const ofNodes = new ClusterReader(fill.cluster.api, NODE_EVENTS_NAMESPACE);
  const [warnings] = await Promise.all([
    fillLogs(fill, judgement),
    ...(isFew ? [...troubled] : [undefined]).map((name) =>
      fill.events({ kind: POD.name, name, relevantOnly: true }, among(troubled)),
    ),
    fillDelays(
      fill,
      all.filter(({ step }) => step.podName && !troubled.has(step.podName)),
    ),
    all.some(({ claims }) => claims?.length) && fill.events({ kind: CLAIM }),
    succeeded.size > 0 && fill.events({ kind: POD.name, reason: "Evicted" }, among(succeeded)),
    deleted.size > 0 && fill.events({ source: COMPONENT, reason: USAGE_REASON }, among(deleted)),
    nodesOfConcern(judgement.evidence).length > 0 &&
      fill.events({ source: COMPONENT, kind: "Node" }, undefined, ofNodes).catch(() => {}),
  ]);
  return warnings;
}

/** Only Events tell a pull from other delays before a container's start. */
function fillDelays(fill: IndexFiller, steps: AssessedStep[]): Promise<unknown> {
  const { timesEveryStep, api } = fill.cluster;
  const hasGone = steps.some(({ pod }) => !pod);
  if (timesEveryStep && (hasGone || steps.length > MOST_EVENT_LISTS)) {
    const names = new Set(steps.map(({ step }) => step.podName));
    const isTheirs = (event: CoreV1Event): boolean => names.has(event.involvedObject.name);
    const reasons = hasGone ? [...DELAY_REASONS, ...GONE_REASONS] : DELAY_REASONS;
    return Promise.all(reasons.map((reason) => fill.events({ kind: POD.name, reason }, isTheirs)));
  }
  const slowest = steps
    .map((each) => ({ name: each.step.podName ?? "", seconds: countUnexplained(each, api.serverTime) }))
    .filter(({ name, seconds }) => (timesEveryStep || seconds > 0) && OBJECT_NAME.test(name))
    .sort((a, b) => b.seconds - a.seconds)
    .slice(0, MOST_EVENT_LISTS);
  return Promise.all(slowest.map(({ name }) => fill.events({ kind: POD.name, name, relevantOnly: true })));
}

async function fillLogs({ cluster, index }: IndexFiller, judgement: Judgement): Promise<string[]> {
  const { evidence, steps, history } = judgement;
  const { logNoise, logError } = readerFor(evidence.id.kind) ?? {};
  const options = { tailLines: cluster.tailLines, noise: logNoise, redact: cluster.redacts ? redactLines : undefined };
  const failures = [...steps, ...history.toReversed()].flatMap(({ step, pod, exit, cause, verdict }, at) =>
    pod && exit && verdict !== "succeeded" && !cause?.omitsLog && !step.passedOn
      ? { pod, container: exit.container, key: cause?.key, isPast: at >= steps.length }
      : [],
  );
  const warnings: string[] = [];
  const read = async ({ pod, container, isPast }: (typeof failures)[number]): Promise<LogExcerpt | undefined> => {
    const { namespace, name } = pod.snapshot;
    const { log, problem } = await readLogTail(cluster.api, { namespace, pod: name, container }, options);
    if (log) index.addLog(pod, container, log);
    // An earlier attempt's log is not shown, and is often gone with its node.
    if (problem && !isPast)
      warnings.push(`the log of pod "${name}" cannot be read${log ? " to its end" : ""}: ${problem}`);
    return log;
  };
  const groups = [...Map.groupBy(failures, ({ key }) => key).values()].slice(0, MOST_CAUSES);
  await Promise.all(
    groups.map(async ([first, ...others]) => {
      const log = first && (await read(first));
      // A cause that is read from one log says nothing of the other steps that exited alike.
      if (log?.complaint || logError?.test(log?.tail.at(-1) ?? ""))
        await Promise.all(others.slice(0, MOST_LOGS_OF_A_CAUSE - 1).map(read));
    }),
  );
  return warnings.sort();
}
