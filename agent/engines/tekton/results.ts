import { clean, quoted } from "../../base/text.ts";
import type { Finding } from "../../model/finding.ts";
import { resultCut, resultOfFailure, resultUnwritten, skippedForResults, skippedWithProducer } from "./causes.ts";
import { conditionOf, PIPELINE_TASK, type PipelineRunObject, type TaskRunObject } from "./status.ts";

const REFERENCE = /\$\((?:tasks|finally)\.([\w-]+)\.results(?:\.|\[\\?["'])([\w-]+)/g;

/** The kubelet cuts off a long termination message, and Tekton lets a task whose message it cannot parse succeed. */
export function findCutResults({ status }: TaskRunObject): Finding | undefined {
  const message = status?.steps?.at(-1)?.terminated?.message ?? "";
  const isCut = message.startsWith("[{") && !message.trimEnd().endsWith("}]");
  return isCut ? resultCut(Buffer.byteLength(message)) : undefined;
}

/** The first result that these parts of a Pipeline refer to, and that a task which has ended did not leave. */
export function findMissingResult(
  users: object[],
  taskRuns: TaskRunObject[],
  loss: (user: string) => string,
): Finding | undefined {
  const byTask = Map.groupBy(taskRuns, ({ metadata }) => metadata?.labels?.[PIPELINE_TASK]);
  for (const user of users as { name?: string }[]) {
    for (const [, task = "", result = ""] of JSON.stringify(user).matchAll(REFERENCE)) {
      const producer = byTask.get(task)?.find(({ status }) => !status?.results?.some(({ name }) => name === result));
      if (!producer) continue;
      const hasFailed = conditionOf(producer.status).status === "False";
      const cut = findCutResults(producer);
      const lost = loss(clean(user.name ?? ""));
      if (cut) return { ...cut, details: [`Task "${task}" lost its result "${result}", so ${lost}.`] };
      return (hasFailed ? resultOfFailure : resultUnwritten)(task, result, lost);
    }
  }
  return undefined;
}

/** Tekton skips a task whose input is missing, and calls the run a success. That is meant only if `when` skipped its source. */
export function readSkips(
  { status }: PipelineRunObject,
  taskRuns: TaskRunObject[],
): { missed?: Finding; notes?: Finding[] } {
  const { skippedTasks = [], pipelineSpec = {} } = status ?? {};
  const namesOf = (reason: RegExp): string[] =>
    skippedTasks.flatMap((task) => (reason.test(task.reason ?? "") ? clean(task.name ?? "") : []));
  const [starved, skipped] = [namesOf(/^Results were missing/), namesOf(/./)];
  if (starved.length === 0) return {};
  const users = [...(pipelineSpec.tasks ?? []), ...(pipelineSpec.finally ?? [])].filter(({ name = "" }) =>
    starved.includes(name),
  );
  const lacksSource = (user: object): boolean =>
    [...JSON.stringify(user).matchAll(REFERENCE)].some(([, task = ""]) => skipped.includes(task));
  const unmeant = users.filter((user) => !lacksSource(user));
  if (users.length > 0 && unmeant.length === 0) return { notes: [skippedWithProducer(starved)] };
  const missed =
    findMissingResult(unmeant, taskRuns, (user) => `task "${user}" never ran`) ?? skippedForResults(starved);
  const lost = namesOf(/^(Results were missing|Parent Tasks were skipped)/);
  return {
    missed: lost.length > 1 ? { ...missed, details: [...(missed.details ?? []), `Skipped: ${quoted(lost)}.`] } : missed,
  };
}
