import { LOGS_PER_CAUSE, POD_LABEL, STEP_LOGS, type StepLog } from "../../../proto/history.ts";
import { KEEP_LOGS_ANNOTATION } from "../../../proto/names.ts";
import { toLabelValue } from "../../base/label-value.ts";
import { plural } from "../../base/text.ts";
import { readerFor } from "../../engines/readers.ts";
import { excerptLog } from "../../model/log/excerpt.ts";
import type { Answer, StepAnswer } from "../../runs/answer.ts";
import { isLogOf, type KeptLog, readStepLog } from "../../runs/kept-log.ts";
import { ClusterReader } from "../cluster-reader.ts";

const NAMES_PER_LIST = 100;
const MOST_STEPS = 2000;

/** Reads the logs that agents have kept. */
export class KeptLogReader {
  /** Its own, so that a refusal here is not taken for one of pods or runs. */
  private readonly cluster: ClusterReader;
  private readonly unreadable = new Set<string>();

  constructor({ api, namespace, engines }: ClusterReader) {
    this.cluster = new ClusterReader(api, namespace, engines);
  }

  /** Whether the cluster has no such kind, as without the recorder. */
  get isAbsent(): boolean {
    return this.cluster.absent.size > 0;
  }

  /** Why a log that exists may not have been found. */
  get problem(): string | undefined {
    const [refusal] = this.cluster.refusals.values();
    const { size } = this.unreadable;
    if (refusal) return `kept logs cannot be read: ${refusal.message}`;
    return size > 0 ? `${plural(size, "kept log")} cannot be read by this release` : undefined;
  }

  /** Those whose label has one of these values, oldest first. */
  async find(label: string, names: string[]): Promise<KeptLog[]> {
    const values = [...new Set(names.map(toLabelValue))];
    const found: KeptLog[] = [];
    while (values.length > 0 && !this.isAbsent && this.cluster.refusals.size === 0) {
      const options = { labelSelector: `${label} in (${values.splice(0, NAMES_PER_LIST).join()})`, fromCache: true };
      const logs = await this.cluster.list(STEP_LOGS, options, (object: StepLog) => {
        const log = readStepLog(object);
        if (!log) this.unreadable.add(object.metadata.name);
        return log;
      });
      found.push(...logs);
    }
    const distinct = new Map(found.map((log) => [`${log.podUid}/${log.container}/${log.restarts}`, log]));
    return [...distinct.values()].sort((a, b) => a.keptAt.localeCompare(b.keptAt) || a.restarts - b.restarts);
  }

  findFor(steps: StepAnswer[]): Promise<KeptLog[]> {
    return this.find(
      POD_LABEL,
      steps.slice(0, MOST_STEPS).flatMap(({ pod }) => pod?.name ?? []),
    );
  }
}

/** Gives each failed step that has no live log its kept one, or says why it has none. */
export async function withKeptLogs(cluster: ClusterReader, answer: Answer): Promise<Answer> {
  const lacksLog = ({ verdict, pod, log }: StepAnswer): boolean => verdict === "failed" && !!pod && !log;
  const reader = new KeptLogReader(cluster);
  const wanting = [...answer.steps, ...answer.history].filter(lacksLog);
  const logs = await reader.findFor(wanting);
  if (reader.isAbsent) return answer;
  const options = {
    tailLines: cluster.tailLines,
    noise: readerFor({ name: (answer.latestRun ?? answer).kind })?.logNoise,
  };
  const isAnyKept = wanting.some((step) => logs.some((log) => isLogOf(step, log)));
  const complete = (step: StepAnswer): StepAnswer => {
    if (!lacksLog(step)) return step;
    const own = logs.filter((log) => isLogOf(step, log));
    const kept = own.findLast(({ container }) => container === (step.container ?? own[0]?.container));
    if (!kept)
      return hasLostLog(step) ? { ...step, logMissed: reader.problem ?? (isAnyKept ? NOT_KEPT : HOW_TO_KEEP) } : step;
    const { tail, errorsAbove } = excerptLog(kept.lines.join("\n"), options);
    return { ...step, log: tail, errorsAbove, logKept: kept.keptAt };
  };
  return { ...answer, steps: answer.steps.map(complete), history: answer.history.map(complete) };
}

export const HOW_TO_KEEP = `to keep failed steps' logs, annotate their pods with ${KEEP_LOGS_ANNOTATION}: "true", or set history.logs`;
export const NOT_KEPT = `only ${LOGS_PER_CAUSE} logs of a run's steps that fail alike are kept, and stepwarden logs prints those`;

/** A container of it has run, and the kubelet has removed its log. */
function hasLostLog({ pod, evicted, exitCode, usage }: StepAnswer): boolean {
  return (pod?.state === "deleted" || !!evicted) && (exitCode !== undefined || usage !== undefined);
}
