import type { V1Pod } from "@kubernetes/client-node";
import { SECOND } from "../../../agent/base/clock.ts";
import { eventsFactOf } from "../../../agent/model/snapshot/events-fact.ts";
import type { VirtualClock } from "../virtual-clock.ts";

/** Made-up Pods and Events, as the API server sends them. */

const controller = (apiVersion, kind, uid) => [{ apiVersion, kind, name: "owner", uid, controller: true }];
const ARGO = "workflows.argoproj.io";

export const OWNERS = {
  argo: (uid) => ({
    ownerReferences: controller("argoproj.io/v1alpha1", "Workflow", uid),
    labels: { [`${ARGO}/workflow`]: "owner" },
    annotations: { [`${ARGO}/node-id`]: "owner-1" },
  }),
  tekton: (uid) => ({
    ownerReferences: controller("tekton.dev/v1", "TaskRun", uid),
    annotations: { "tekton.dev/ready": "READY" },
  }),
  job: (uid) => ({ ownerReferences: controller("batch/v1", "Job", uid) }),
  labelled: () => ({ labels: { "stepwarden/watch": "true" } }),
};

export const STRANGERS = {
  "a bare pod": () => ({}),
  "a pod that opts out": () => ({ labels: { "stepwarden/watch": "false" } }),
  "a Deployment's pod": (uid) => ({ ownerReferences: controller("apps/v1", "ReplicaSet", uid) }),
  "another project's Job": (uid) => ({ ownerReferences: controller("batch.volcano.sh/v1alpha1", "Job", uid) }),
  "a pod that a Job owns but does not control": (uid) => ({
    ownerReferences: [{ ...controller("batch/v1", "Job", uid)[0], controller: false }],
  }),
  "a pod with Argo's labels and no owner": () => ({ ...OWNERS.argo(""), ownerReferences: [] }),
  "Argo's agent": (uid) => ({ ...OWNERS.argo(uid), labels: { [`${ARGO}/component`]: "agent" } }),
  "Argo's artifact GC": (uid) => ({ ...OWNERS.argo(uid), labels: { [`${ARGO}/component`]: "artifact-gc" } }),
  "Tekton's affinity assistant": (uid) => ({
    ownerReferences: controller("apps/v1", "StatefulSet", uid),
    labels: { "tekton.dev/pipelineRun": "owner", "app.kubernetes.io/component": "affinity-assistant" },
  }),
};

export const runs = (name, spec = {}) => ({ name, spec, state: { running: {} }, created: true });
export const waits = (name, reason = "PodInitializing", message?: string, spec = {}) => ({
  name,
  spec,
  state: { waiting: { reason, message } },
});
export const ended = (name, exitCode = 0, reason = exitCode ? "Error" : "Completed", spec = {}, more = {}) => ({
  name,
  spec,
  state: { terminated: { exitCode, reason, ...more } },
  created: reason !== "ContainerStatusUnknown",
});
/** The runtime has created it and never started it. */
export const created = (name) => ({ name, spec: {}, state: { waiting: {} }, created: true });

export const limited = (memory) => ({ resources: { limits: { memory } } });
export const template = (value) => ({ env: [{ name: "ARGO_TEMPLATE", value: JSON.stringify(value) }] });
export const idOf = (name: string): string => Bun.hash.crc32(name).toString(16).padStart(16, "0");

/** `sandbox: null` is a kubelet too old to say. */
export function podObject(shape, owner = OWNERS.argo("owner-uid"), uid = "a"): V1Pod {
  const { init = [], containers, phase = "Pending", sandbox = true, runtime = "containerd" } = shape;
  const specOf = ({ name, spec }) => ({ name, image: "app:1", ...spec });
  const statusOf = ({ name, state, lastState, created, restartCount }) => ({
    name,
    restartCount,
    state,
    lastState,
    containerID: created ? `${runtime}://${idOf(name).repeat(4)}` : undefined,
  });
  const ready = sandbox === null ? [] : [{ type: "PodReadyToStartContainers", status: sandbox ? "True" : "False" }];
  const annotations = { ...owner.annotations, ...shape.annotations };
  return {
    metadata: { uid, name: `pod-${uid}-1`, namespace: "ci", ...owner, ...shape.metadata, annotations },
    spec: {
      restartPolicy: "Never",
      initContainers: init.map(specOf),
      containers: containers.map(specOf),
      ...shape.spec,
    },
    status: {
      phase,
      podIP: [...init, ...containers].some((container) => container.created) || sandbox ? "10.0.0.9" : undefined,
      conditions: [...ready, ...(shape.conditions ?? [])],
      initContainerStatuses: init.map(statusOf),
      containerStatuses: containers.map(statusOf),
      ...shape.status,
    },
  };
}

/** An Event that is first sent at `fromMs`, and repeated up to `untilMs`. */
export function event(reason, message, fromMs = 0, untilMs = fromMs, everyMs = 12 * SECOND) {
  return { reason, message, fromMs, untilMs, everyMs };
}

/** What a list of the pod's Events makes known at the moment when it is called. */
export function eventSource(clock: VirtualClock, events) {
  return () => {
    const now = clock.now();
    const sent = events.filter(({ fromMs }) => fromMs <= now);
    const list = sent.map(({ reason, message, fromMs, untilMs, everyMs, container }) => {
      const lastMs = fromMs + Math.floor((Math.min(now, untilMs) - fromMs) / everyMs) * everyMs;
      return {
        metadata: {},
        involvedObject: { fieldPath: container && `spec.containers{${container}}` },
        reason,
        message,
        lastTimestamp: new Date(clock.wall() - now + lastMs).toISOString(),
      };
    });
    return eventsFactOf(list, clock.wall());
  };
}
