import type { V1Pod } from "@kubernetes/client-node";
import type { Config } from "../../../proto/config.ts";
import { POD_LABEL, RUN_LABEL } from "../../../proto/history.ts";
import { NotFoundError } from "../../base/errors.ts";
import { PODS } from "../../base/resources.ts";
import { suggest } from "../../base/suggest.ts";
import { clean, plural, quoted } from "../../base/text.ts";
import { msOf } from "../../base/time.ts";
import { hasEnded } from "../../model/run.ts";
import type { Answer, StepAnswer } from "../../runs/answer.ts";
import { isLogOf, type KeptLog } from "../../runs/kept-log.ts";
import type { Target } from "../../runs/target.ts";
import type { ClusterReader } from "../cluster-reader.ts";
import { explain } from "../explain.ts";
import { readLogText } from "../log-tail.ts";
import { HOW_TO_KEEP, KeptLogReader, NOT_KEPT } from "./kept-logs.ts";

const MOST_LIVE_PODS = 10;

/** What `logs --json` prints. */
export interface RunLogs {
  /** Absent if nothing but its logs is left of the run. */
  kind?: string;
  name: string;
  namespace?: string;
  /** Earlier attempts come first. */
  logs: LogAnswer[];
  /** How many of the chosen steps' pods have no log here. */
  withoutLog: number;
  warnings: string[];
}

export type LogAnswer = Pick<KeptLog, "pod" | "container" | "restarts" | "lines"> &
  Partial<KeptLog> & { step?: string; source: "live" | "kept" };

export interface LogQuery {
  step?: string;
  container?: string;
  tailLines: number;
}

/** The logs of the named step, or else of the run's failed steps, or else of all. A live log wins over a kept one. */
export async function readRunLogs(
  cluster: ClusterReader,
  target: Target,
  config: Config,
  query: LogQuery,
): Promise<RunLogs> {
  const reader = new KeptLogReader(cluster);
  const answer = await explain(cluster, target, config).catch((error) =>
    error instanceof NotFoundError ? error : Promise.reject(error),
  );
  const warnings: string[] = [];
  const isKnown = !(answer instanceof NotFoundError);
  const run = isKnown ? (answer.latestRun ?? answer) : { kind: undefined, name: target.name };
  const steps = isKnown ? chooseSteps(answer, query.step) : [];
  const kept = await reader.findFor(steps);
  const mayBeLive = steps.filter(({ pod }) => pod?.state !== "deleted");
  const live = mayBeLive.slice(-MOST_LIVE_PODS);
  if (mayBeLive.length > live.length)
    warnings.push(`read ${live.length} of ${mayBeLive.length} pods; choose one with --step, or give its name`);
  const ofSteps = await Promise.all(
    steps.map(async (step): Promise<LogAnswer[]> => {
      const own = kept.filter((log) => isLogOf(step, log)).map((log) => toAnswer(log, step.name));
      const problems: string[] = [];
      const fresh = live.includes(step) ? await readLive(cluster, step, query, problems) : [];
      // An evicted pod stays without its log, and then the kept one is all that there is to say.
      if (own.length === 0 || !step.evicted) warnings.push(...problems);
      const isFresh = (log: LogAnswer): boolean =>
        fresh.some(({ container, restarts }) => container === log.container && restarts === log.restarts);
      return [...own.filter((log) => !isFresh(log)), ...fresh];
    }),
  );
  // An engine may not name a pod that it has deleted, and a run's record may be dropped before its logs are.
  const mayHaveStrays = query.step === undefined && steps.length === 0;
  const strays = mayHaveStrays ? await findStrays(reader, run.name, isKnown ? answer : undefined) : [];
  if (!isKnown && strays.length === 0) throw answer;
  const logs = [...strays.map((log) => toAnswer(log)), ...ofSteps.flat()]
    .filter(({ container }) => container === (query.container ?? container))
    .map((log) => keepLast(log, query.tailLines));
  const gone = steps.filter(({ pod }, at) => pod?.state === "deleted" && ofSteps[at]?.length === 0);
  const failed = gone.filter(({ verdict }) => verdict === "failed");
  const hint =
    reader.problem ??
    (failed.length === 0 && gone.length > 0
      ? "the log of a step that succeeds is never kept"
      : kept.length > 0
        ? NOT_KEPT
        : HOW_TO_KEEP);
  if (gone.length > 0)
    warnings.push(`${plural(gone.length, "deleted pod has", "deleted pods have")} no kept log; ${hint}`);
  else if (reader.problem && logs.length === 0) warnings.push(reader.problem);
  if (logs.length === 0) {
    const which = query.container === undefined ? "" : ` of container "${clean(query.container)}"`;
    throw new NotFoundError([`${run.kind ?? "run"} "${run.name}" has no log${which}`, ...warnings].join("; "));
  }
  const withoutLog = ofSteps.filter(({ length }) => length === 0).length;
  return { kind: run.kind, name: run.name, namespace: cluster.namespace, logs, withoutLog, warnings };
}

function chooseSteps({ steps, history }: Answer, wanted: string | undefined): StepAnswer[] {
  const all = [...history, ...steps];
  const withPods = all.filter(({ pod }) => pod);
  if (wanted === undefined) {
    const failed = withPods.filter(({ verdict }) => verdict === "failed");
    const isSettled = steps.some(({ verdict, pod }) => verdict === "failed" && pod);
    return isSettled ? failed : withPods;
  }
  // The name of a loop stands for each of its items.
  const isMeant = ({ name, pod }: StepAnswer): boolean =>
    [name, name.replace(/[([].*/s, ""), pod?.name].includes(wanted);
  if (all.some(isMeant)) return withPods.filter(isMeant);
  const names = [...new Set(all.map(({ name }) => name))];
  const guess = suggest(wanted, names);
  const hint = guess ? `; did you mean ${guess}?` : names.length > 0 ? `; it has ${quoted(names, 10)}` : "";
  throw new NotFoundError(`the run has no step "${clean(wanted)}"${hint}`);
}

async function readLive(
  cluster: ClusterReader,
  step: StepAnswer,
  { container: wanted, tailLines }: LogQuery,
  warnings: string[],
): Promise<LogAnswer[]> {
  const pod = await cluster.get<V1Pod>(PODS, step.pod?.name ?? "");
  const { name = "", namespace = "", uid } = pod?.metadata ?? {};
  if (!pod || (step.pod?.uid && uid !== step.pod.uid)) return [];
  const roles = cluster.snapshotOf(pod)?.containers;
  const statuses = [...(pod.status?.initContainerStatuses ?? []), ...(pod.status?.containerStatuses ?? [])];
  const isMain = (container: string): boolean =>
    !roles ||
    roles.some(
      ({ name, role, state }) => name === container && (role === "main" || (role === "init" && state === "running")),
    );
  const blamed = wanted ?? step.container;
  const chosen = statuses.filter(
    ({ name, state, lastState }) =>
      (blamed ? name === blamed : isMain(name)) && (!state?.waiting || lastState?.terminated),
  );
  const read = await Promise.all(
    chosen.map(async ({ name: container, restartCount: restarts, state }): Promise<LogAnswer[]> => {
      const { text, problem } = await readLogText(cluster.api, { namespace, pod: name, container }, tailLines);
      if (problem)
        warnings.push(`the live log of pod "${name}" cannot be read${text ? " to its end" : ""}: ${problem}`);
      if (text === undefined || (problem && !text)) return [];
      const lines = text ? text.replace(/\n$/, "").split("\n").map(toShownLine) : [];
      return [
        {
          step: step.name,
          pod: name,
          container,
          restarts,
          exitCode: state?.terminated?.exitCode,
          source: "live",
          lines,
        },
      ];
    }),
  );
  return read.flat();
}

/** As a terminal would have left it, but without colours. */
function toShownLine(line: string): string {
  return (Bun.stripANSI(line).replace(/\r$/, "").split("\r").at(-1) ?? "").replaceAll("\t", "    ");
}

async function findStrays(reader: KeptLogReader, name: string, answer: Answer | undefined): Promise<KeptLog[]> {
  const ofRun = await reader.find(RUN_LABEL, [name]);
  const logs = ofRun.length > 0 ? ofRun : await reader.find(POD_LABEL, [name]);
  if (!answer) return logs;
  // Those from before its start belong to an earlier run of the same name.
  const startedMs = (msOf(answer.since) ?? 0) - (hasEnded(answer) ? (answer.timing?.seconds ?? 0) * 1000 : 0);
  return logs.filter(({ keptAt }) => (msOf(keptAt) ?? 0) >= startedMs);
}

function toAnswer(log: KeptLog, step?: string): LogAnswer {
  return { step, ...log, source: "kept" };
}

/** The lines that name the error stay, above the end. */
function keepLast(log: LogAnswer, count: number): LogAnswer {
  const { lines, errorLines = 0 } = log;
  if (lines.length - errorLines <= count) return log;
  return { ...log, errorLines, lines: [...lines.slice(0, errorLines), ...lines.slice(-count)] };
}
