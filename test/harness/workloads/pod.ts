import type { V1Container, V1PodSpec } from "@kubernetes/client-node";
import { PROGRESS_FILE_ANNOTATION, WATCH_LABEL } from "../../../proto/names.ts";
import type { Api, Json } from "../api.ts";
import { images } from "./images.ts";

export interface PodOptions {
  name?: string;
  /** What the main container runs. It finds its progress file in $PROGRESS_FILE. The default sleeps. */
  script?: string;
  /** Laid over the main container. */
  main?: Partial<V1Container>;
  /** Laid over every container, the engine's own included. */
  everyContainer?: Partial<V1Container>;
  /** These follow the engine's own init containers. */
  init?: V1Container[];
  sidecars?: V1Container[];
  labels?: Record<string, string | undefined>;
  annotations?: Record<string, string | undefined>;
  /** Laid over the pod's spec, except that its `volumes` are added. */
  spec?: Partial<V1PodSpec>;
}

export const scratchVolume = "scratch";
export const forever = "sleep 9000";
/** A line of script that waits for `t.release(pod)`. */
export const untilReleased = "until [ -e /scratch/go ]; do sleep 0.3; done";

export const uniqueName = (prefix: string): string => `${prefix}-${crypto.randomUUID().slice(0, 6)}`;
export const memoryLimit = (memory: string): Partial<V1Container> => ({ resources: { limits: { memory } } });

/** A busybox container with the pod's scratch volume at /scratch. `env` and `volumeMounts` add to what it has. */
export function container(
  name: string,
  script = forever,
  ...layers: (Partial<V1Container> | undefined)[]
): V1Container {
  const scratch = { name: scratchVolume, mountPath: "/scratch" };
  return {
    name,
    image: images.busybox,
    command: ["sh", "-c", script],
    ...Object.assign({}, ...layers),
    env: layers.flatMap((layer) => layer?.env ?? []),
    volumeMounts: [scratch, ...layers.flatMap((layer) => layer?.volumeMounts ?? [])],
  };
}

/** What an engine puts in a pod, before the test's options. */
export interface Shape {
  containers: V1Container[];
  init?: V1Container[];
  emptyDirs?: string[];
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
}

export function podTemplate(shape: Shape, options: PodOptions): Json {
  const emptyDirs = [scratchVolume, ...(shape.emptyDirs ?? [])].map((name) => ({ name, emptyDir: {} }));
  const overlay = (each: V1Container): V1Container => ({ ...each, ...options.everyContainer });
  return {
    metadata: {
      labels: { ...shape.labels, ...options.labels },
      annotations: { ...shape.annotations, ...options.annotations },
    },
    spec: {
      restartPolicy: "Never",
      terminationGracePeriodSeconds: 1,
      automountServiceAccountToken: false,
      enableServiceLinks: false,
      initContainers: [...(shape.init ?? []), ...(options.init ?? [])].map(overlay),
      containers: [...shape.containers, ...(options.sidecars ?? [])].map(overlay),
      ...options.spec,
      volumes: [...emptyDirs, ...(options.spec?.volumes ?? [])],
    },
  };
}

export function createPod(api: Api, name: string, template: Json, owner?: Json): Promise<Json> {
  const { apiVersion, kind, metadata } = owner ?? {};
  const ownerReferences = owner && [{ apiVersion, kind, name: metadata.name, uid: metadata.uid, controller: true }];
  return api.create({ kind: "Pod", ...template, metadata: { ...template.metadata, name, ownerReferences } });
}

/** Names a pod's controller, for `api.get` and `t.events`. */
export function ownerOf(pod: Json): Json {
  const { apiVersion, kind, name, uid } = pod.metadata.ownerReferences[0];
  return { apiVersion, kind, metadata: { name, uid, namespace: pod.metadata.namespace } };
}

function plainShape({ script, main }: PodOptions): Shape {
  const path = "/scratch/progress";
  return {
    containers: [container("main", script, { env: [{ name: "PROGRESS_FILE", value: path }] }, main)],
    annotations: { [PROGRESS_FILE_ANNOTATION]: path },
  };
}

export function createLabelledPod(api: Api, options: PodOptions = {}): Promise<Json> {
  const shape = { ...plainShape(options), labels: { [WATCH_LABEL]: "true" } };
  return createPod(api, options.name ?? uniqueName("pod"), podTemplate(shape, options));
}

export interface JobOptions extends PodOptions {
  /** Gives the Job a failure policy under which an eviction costs no retry. It needs Kubernetes 1.26. */
  ignoresDisruption?: boolean;
  /** Laid over the Job's spec, whose `backoffLimit` is otherwise 0. */
  job?: object;
}

export function createJob(api: Api, options: JobOptions = {}): Promise<Json> {
  const ignore = { rules: [{ action: "Ignore", onPodConditions: [{ type: "DisruptionTarget" }] }] };
  return api.create({
    kind: "Job",
    metadata: { name: options.name ?? uniqueName("job") },
    spec: {
      backoffLimit: 0,
      podFailurePolicy: options.ignoresDisruption ? ignore : undefined,
      template: podTemplate(plainShape(options), options),
      ...options.job,
    },
  });
}
