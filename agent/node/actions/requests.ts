import type { V1ObjectMeta } from "@kubernetes/client-node";
import type { Config } from "../../../proto/config.ts";
import type { Remedy } from "../../../proto/decision.ts";
import { CAUSE_PREFIX, EVICTION_LABEL } from "../../../proto/names.ts";
import { PODS, RESOURCE_QUOTAS } from "../../base/resources.ts";
import { type Call, patchPod } from "../../kube/call.ts";
import type { Right } from "../../kube/rights.ts";
import { scopesWhere } from "../../model/policy.ts";
import { endsPods, raisesMemory } from "../../model/rule.ts";
import { causeOf } from "../core/ending.ts";
import type { PodState } from "../core/pod-state.ts";

/** The API server's limit on all of an object's annotations. */
const MAX_ANNOTATION_BYTES = 256 * 1024;

/** The request for each remedy. The API server refuses it if the pod has changed since `live` was read. */
export const REQUESTS: Record<Remedy, (state: PodState, live: V1ObjectMeta) => Call> = {
  evict: ({ pod, engine }, { resourceVersion }) => ({
    verb: "create",
    resource: PODS,
    namespace: pod.namespace,
    name: pod.name,
    subresource: "eviction",
    body: {
      apiVersion: "policy/v1",
      kind: "Eviction",
      metadata: { namespace: pod.namespace, name: pod.name, labels: { [EVICTION_LABEL]: "true" } },
      deleteOptions: {
        // The API server ignores a UID in the Eviction's own metadata.
        preconditions: { uid: pod.uid, resourceVersion },
        ...(engine.evictsAtOnce?.(pod) && { gracePeriodSeconds: 0 }),
      },
    },
  }),
  fail: (state, live) =>
    patchPod(state.pod, {
      metadata: { resourceVersion: live.resourceVersion, annotations: causeAnnotation(state, live) },
      spec: { activeDeadlineSeconds: 1 },
    }),
};

/** It goes with the deadline, so that it is there before the kubelet fails the pod. It must never make that patch fail. */
function causeAnnotation(state: PodState, live: V1ObjectMeta): Record<string, string> | undefined {
  const cause = causeOf(state);
  // An admission policy may allow the deadline and deny the annotation.
  const wasDenied = state.failedAttempt?.outcome === "forbidden";
  if (cause === undefined || wasDenied || state.engine.dropsCause?.(state.pod)) return undefined;
  const added = { [CAUSE_PREFIX + state.pod.uid]: cause };
  const all = Object.entries({ ...live.annotations, ...added });
  return Buffer.byteLength(all.flat().join("")) <= MAX_ANNOTATION_BYTES ? added : undefined;
}

export function actionRights(config: Config): Right[] {
  const ending = { resource: PODS, scopes: scopesWhere(config, endsPods) };
  const raising = { resource: PODS, scopes: scopesWhere(config, raisesMemory) };
  return [
    { ...raising, verbs: ["patch"], subresource: "resize", lost: "raising a step's memory" },
    { ...raising, verbs: ["list"], resource: RESOURCE_QUOTAS, lost: "leaving half of a quota's room to other pods" },
    { ...ending, verbs: ["patch"], vital: true, lost: "failing a pod" },
    { ...ending, verbs: ["create"], subresource: "eviction", vital: true, lost: "evicting a pod" },
    { ...ending, verbs: ["patch"], subresource: "status", lost: "the true cause in a failed pod's message" },
  ];
}
