import type { Json } from "../../harness/api.ts";
import { eventually } from "../../harness/wait.ts";
import { images } from "../../harness/workloads/images.ts";
import type { Side } from "../case.ts";

export const step = (name: string, script: string) => ({ name, image: images.busybox, command: ["sh", "-c", script] });

export function submit({ api }: Side, name: string, taskSpec: object, retries = 0) {
  return api.create({ kind: "TaskRun", metadata: { name }, spec: { retries, taskSpec } });
}

export const reasonOf = (taskRun: Json): string => taskRun.status?.conditions?.[0].reason ?? "unseen";
const isDone = (taskRun: Json) => ["True", "False"].includes(taskRun.status?.conditions?.[0].status);

/** The namespace's TaskRuns, once all are done. */
export function finished({ api }: Side): Promise<Json[]> {
  const check = async () => {
    await Bun.sleep(2000);
    const taskRuns = await api.list("TaskRun");
    return taskRuns.every(isDone) && taskRuns;
  };
  return eventually(check, { timeoutMs: 600_000, what: "every TaskRun to be done" });
}
