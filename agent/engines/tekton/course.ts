import { MINUTE } from "../../base/clock.ts";
import { clean } from "../../base/text.ts";
import { msOf } from "../../base/time.ts";
import { type Course, type Period, period, type Stage } from "../../model/course.ts";
import type { RunContext, RunObject } from "../../model/run.ts";
import { CUSTOM_RUN, PIPELINE_RUN, TASK_RUN } from "./kinds.ts";
import {
  type Attempt,
  conditionOf,
  outlineOf,
  type PipelineRunObject,
  type PipelineTask,
  type TaskRunObject,
} from "./status.ts";

const RESULT = /\$\(tasks\.([\w-]+)\.(?:results|outputs|matrix)/g;
const ALL_TASKS = "all tasks";
const FIXES: Course["fixes"] = {
  controller: "Each task costs a pod, and a few turns of Tekton's controller. Make short tasks the steps of one task.",
  init: "Tekton's own init containers run before each task. Make short tasks the steps of one task.",
};

export function nameAttempt({ metadata }: RunObject, index: number): string {
  return `${metadata?.name}/${index}`;
}

export function readTaskCourse(taskRun: TaskRunObject): Course {
  return toCourse(taskRun, new Map(listAttempts(taskRun, [])), true);
}

export function readPipelineCourse(pipelineRun: PipelineRunObject, { owned }: RunContext): Course | undefined {
  const { pipelineSpec, childReferences = [] } = pipelineRun.status ?? {};
  const children = new Map(
    [TASK_RUN, CUSTOM_RUN, PIPELINE_RUN].flatMap(({ name }) =>
      owned(name).map((child): [string, TaskRunObject] => [`${name}/${child.metadata?.name}`, child]),
    ),
  );
  if (childReferences.length > 0 && (!pipelineSpec || children.size === 0)) return undefined;
  const { tasks = [], finally: finals = [] } = pipelineSpec ?? {};
  const byTask = Map.groupBy(childReferences, ({ pipelineTaskName }) => pipelineTaskName);
  const stages = new Map<string, Stage>([[ALL_TASKS, { needs: tasks.map(({ name }) => `after ${name}`) }]]);
  for (const task of [...tasks, ...finals]) {
    const [before, references] = [`before ${task.name}`, byTask.get(task.name) ?? []];
    const own = references.flatMap(({ kind, name }, index): [string, Stage][] => {
      const child = children.get(`${kind}/${name}`);
      const names = references.length > 1 ? { task: name, title: `${task.name}(${index})`, fanOut: task.name } : {};
      const attempts = !child ? [] : kind === TASK_RUN.name ? listAttempts(child, [before]) : [toStage(child, before)];
      return attempts.map(([id, stage]) => [id, { ...stage, ...names }]);
    });
    stages.set(before, { needs: finals.includes(task) ? [ALL_TASKS] : listNeeds(task) });
    for (const [id, stage] of own) stages.set(id, stage);
    stages.set(`after ${task.name}`, { needs: [before, ...own.map(([id]) => id)] });
  }
  const isWhole = childReferences.every(({ kind, name }) => children.has(`${kind}/${name}`));
  return toCourse(pipelineRun, stages, isWhole);
}

function listNeeds(task: PipelineTask): string[] {
  const producers = [...JSON.stringify(task).matchAll(RESULT)].map(([, name]) => name);
  return [...new Set([...(task.runAfter ?? []), ...producers])].map((name) => `after ${name}`);
}

/** Nothing suspends a run of Tekton's once it has started, so where all its tasks are known, each gap is the controller's. */
function toCourse(run: PipelineRunObject, stages: Course["stages"], isWhole: boolean): Course {
  const held = run.spec?.status?.endsWith("Pending") ? [period("suspended", 0, undefined, "created as pending")] : [];
  return {
    ...{ stages, fixes: FIXES },
    explainGap: (fromMs, toMs) => (isWhole ? [...held, period("controller", fromMs, toMs)] : held),
  };
}

/** A custom task, or a child PipelineRun. */
function toStage(child: PipelineRunObject, before: string): [string, Stage] {
  const { startedMs, endedMs } = outlineOf(child);
  const periods = startedMs ? [period("work", startedMs, endedMs)] : [];
  return [nameAttempt(child, 0), { needs: [before], periods }];
}

function listAttempts(taskRun: TaskRunObject, needs: string[]): [string, Stage][] {
  const { status = {}, metadata } = taskRun;
  const createdMs = msOf(metadata?.creationTimestamp) ?? 0;
  const earlier = status.retriesStatus ?? [];
  return [...earlier, status].map((attempt, index) => {
    const [dueMs, startedMs] = [msOf(earlier[index - 1]?.completionTime) ?? createdMs, msOf(attempt.startTime) ?? 0];
    // Tekton starts the clock anew each time that a quota refuses the pod, and tries again after a minute.
    const isRefused = attempt.podName && startedMs - dueMs >= MINUTE;
    const periods = [
      ...(isRefused ? [period("queue", dueMs, startedMs, "a ResourceQuota")] : []),
      ...(attempt.podName ? listWork(attempt, Math.max(dueMs, startedMs)) : []),
    ];
    return [nameAttempt(taskRun, index), { needs: index > 0 ? [nameAttempt(taskRun, index - 1)] : needs, periods }];
  });
}

/**
 * A step's container starts early and waits for its turn. The status has its true start only once it has ended by
 * itself. When Tekton ends a TaskRun, it gives a step that was never created the TaskRun's own time of creation.
 */
function listWork(attempt: Attempt, startedMs: number): Period[] {
  const { steps = [], sidecars = [], completionTime } = attempt;
  const { reason } = conditionOf(attempt);
  const ends = steps.map(({ terminated }) => msOf(terminated?.finishedAt));
  const starts = steps.map(({ terminated }) => msOf(terminated?.startedAt) ?? 0);
  const isCutShort = !!reason && steps[0]?.terminationReason === reason && /^TaskRun/.test(reason);
  if (isCutShort && (sidecars.length > 0 || starts.some((ms) => ms <= startedMs))) return [];
  let fromMs = isCutShort ? Math.max(...starts) : starts[0];
  if (!fromMs || fromMs < startedMs) return [];
  const periods: Period[] = [];
  for (const [index, { name = "" }] of steps.entries()) {
    periods.push(period("work", fromMs, ends[index], steps.length > 1 ? clean(name) : undefined));
    fromMs = ends[index] ?? Infinity;
  }
  return [...periods, period("controller", fromMs, msOf(completionTime))];
}
