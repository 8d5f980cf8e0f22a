import type { V1Container } from "@kubernetes/client-node";
import { type Api, ignoring, type Json } from "../api.ts";
import { container, createPod, forever, type PodOptions, podTemplate, uniqueName } from "./pod.ts";

export interface TektonOptions extends PodOptions {
  /** Created unless it exists. */
  taskRun?: string;
  retries?: number;
  /** 0 makes `<taskRun>-pod`, and 1 makes `<taskRun>-pod-retry1`, which supersedes the attempts before it. */
  attempt?: number;
  /** The script of each step, by name without `step-`. It takes the place of `script`. */
  steps?: Record<string, string>;
  /** False leaves out `tekton.dev/ready`, so that no step's script starts, as in an orphaned attempt. */
  ready?: boolean;
}

const runVolume = (index: number): string => `tekton-internal-run-${index}`;

/** A pod as Tekton's controller would make it, recorded as its TaskRun's current attempt. */
export async function createTektonPod(api: Api, options: TektonOptions = {}): Promise<Json> {
  const { taskRun = uniqueName("run"), retries, attempt = 0, ready = true } = options;
  const wanted = { kind: "TaskRun", metadata: { name: taskRun }, spec: { retries } };
  const owner = (await api.create(wanted).catch(ignoring(409))) ?? (await api.get(wanted));
  const nameOf = (index: number): string => `${taskRun}-pod${index > 0 ? `-retry${index}` : ""}`;
  const podName = options.name ?? nameOf(attempt);
  const retriesStatus = Array.from({ length: attempt }, (_, index) => ({ podName: nameOf(index) }));
  await api.patch(owner, { status: { podName, retriesStatus } }, { subresource: "status" });

  const steps = Object.entries(options.steps ?? { main: options.script ?? forever });
  const volumeMounts = [
    { name: "tekton-internal-results", mountPath: "/tekton/results" },
    ...steps.map((_, index) => ({ name: runVolume(index), mountPath: `/tekton/run/${index}` })),
  ];
  const env = [{ name: "PROGRESS_FILE", value: "/tekton/results/progress" }];
  const step = ([name, script]: [string, string], index: number): V1Container => {
    const [before, own] = [index - 1, index].map((each) => `/tekton/run/${each}/out`);
    const turn = `until [ -e ${before} ]; do [ -e ${before}.err ] && touch ${own}.err && exit 1; sleep 1; done`;
    const work = `sh -c "$0"; code=$?; [ $code = 0 ] && touch ${own} || touch ${own}.err; exit $code`;
    const entrypoint = [ready ? ":" : forever, index > 0 ? turn : ":", work].join("\n");
    return container(`step-${name}`, entrypoint, { args: [script], env, volumeMounts }, options.main);
  };
  const shape = {
    containers: steps.map(step),
    emptyDirs: volumeMounts.map(({ name }) => name),
    labels: {
      "app.kubernetes.io/managed-by": "tekton-pipelines",
      "tekton.dev/taskRun": taskRun,
      "tekton.dev/taskRunUID": owner.metadata.uid,
    },
    annotations: ready ? { "tekton.dev/ready": "READY" } : undefined,
  };
  return createPod(api, podName, podTemplate(shape, options), owner);
}
