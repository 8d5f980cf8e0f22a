import { PROGRESS_ANNOTATION } from "../../proto/names.ts";
import type { Json } from "../harness/api.ts";
import type { Scene } from "../harness/scene.ts";
import { executorResultOf } from "../harness/workloads/argo.ts";
import { faults } from "../harness/workloads/faults.ts";

export interface FileState {
  state: string;
  /** As the agent has reported it. */
  progress?: string;
  /** The step has reached the end that its plot has. */
  done: boolean;
}

export interface Step {
  name: string;
  plot: string;
  /** How the names of its pods begin. */
  podPrefix: string;
  look(): Promise<FileState>;
}

const counting = (total: number): string =>
  `for n in $(seq ${total}); do sleep 1; echo $n/${total} >$PROGRESS_FILE; done`;

async function healthy(t: Scene): Promise<Step> {
  const pod = await t.argoPod({ workflow: "train", step: "fit", script: counting(30) });
  await t.executorResult(pod);
  return {
    name: "train",
    plot: "A healthy Argo step that writes N/M to its progress file.",
    podPrefix: pod.metadata.name,
    async look() {
      const [{ status }, { progress }] = await Promise.all([t.api.get(pod), t.api.get(executorResultOf(pod))]);
      return { state: status.phase, progress, done: status.phase === "Succeeded" && progress === "30/30" };
    },
  };
}

async function initOom(t: Scene): Promise<Step> {
  const pod = await t.argoPod({ workflow: "etl", step: "load", ...faults.initOom() });
  return {
    name: "etl",
    plot: "An Argo step whose init container is OOM-killed but exits 0. Kubernetes would leave it Pending for ever.",
    podPrefix: pod.metadata.name,
    async look() {
      const [current, report] = await Promise.all([t.api.find(pod), t.report(pod)]);
      if (current) return { state: [current.status.phase, report?.reason].filter(Boolean).join(": "), done: false };
      return { state: "Evicted, for Argo to re-create", done: report?.ended === "evict" };
    },
  };
}

async function noSandbox(t: Scene): Promise<Step> {
  const pod = await t.argoPod({ workflow: "render", step: "draw", ...faults.sandboxOom() });
  return {
    name: "render",
    plot: "An Argo step whose memory limit says 100k for 100M, so its sandbox cannot start. Moving it would not help.",
    podPrefix: pod.metadata.name,
    async look() {
      const [{ status }, report] = await Promise.all([t.api.get(pod), t.report(pod)]);
      const state = [status.phase, report?.reason].filter(Boolean).join(": ");
      return { state, done: report?.findings[0]?.cause === "memory-limit-too-low" };
    },
  };
}

async function unluckyJob(t: Scene): Promise<Step> {
  const options = { name: "backup", script: counting(12), ignoresDisruption: true };
  const job = await t.job({ ...options, ...faults.initOomWithoutLimit() });
  const first = await t.podOf(job);
  const play = async (): Promise<void> => {
    await t.starve(first);
    await t.release(await t.podOf(job, [first]));
  };
  let failure: unknown;
  play().catch((error) => {
    failure = error;
  });
  return {
    name: "backup",
    plot: "A Job with no retries, whose first pod the demo starves of memory while it initialises. The Job ignores disruptions, so an eviction costs it nothing.",
    podPrefix: "backup-",
    async look() {
      if (failure) throw failure;
      const pods = await t.api.list("Pod", { labelSelector: "job-name=backup" });
      const second = pods.find(({ metadata }: Json) => metadata.uid !== first.metadata.uid);
      if (!second) return { state: ["Pod 1 Pending", ...(await t.reasons(first))].join(": "), done: false };
      const progress = second.metadata.annotations[PROGRESS_ANNOTATION];
      const done = second.status.phase === "Succeeded" && progress === "12/12";
      return { state: `Pod 2 ${second.status.phase}`, progress, done };
    },
  };
}

export const launch = (t: Scene): Promise<Step[]> =>
  Promise.all([healthy, initOom, noSandbox, unluckyJob].map((start) => start(t)));
