import type { Config } from "../../proto/config.ts";
import type { Remedy } from "../../proto/decision.ts";
import { EVICTION_LABEL } from "../../proto/names.ts";
import type { PodState } from "../core/pod-state.ts";
import { scopesWhere } from "../core/policy.ts";
import { endsPods, raisesMemory } from "../core/rule.ts";
import { type Call, PODS, patchPod } from "../kube/call.ts";
import type { Right } from "../kube/rights.ts";

/** The request for each remedy. The API server refuses it if the pod has changed since `resourceVersion`. */
export const REQUESTS: Record<Remedy, (state: PodState, resourceVersion: string | undefined) => Call> = {
  evict: ({ pod, engine }, resourceVersion) => ({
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
  fail: ({ pod }, resourceVersion) =>
    patchPod(pod, { metadata: { resourceVersion }, spec: { activeDeadlineSeconds: 1 } }),
};

export function actionRights(config: Config): Right[] {
  const ending = { resource: PODS, scopes: scopesWhere(config, endsPods) };
  const raising = { resource: PODS, scopes: scopesWhere(config, raisesMemory) };
  return [
    { ...raising, verbs: ["patch"], subresource: "resize", lost: "raising a step's memory" },
    { ...ending, verbs: ["patch"], vital: true, lost: "failing a pod" },
    { ...ending, verbs: ["create"], subresource: "eviction", vital: true, lost: "evicting a pod" },
    { ...ending, verbs: ["patch"], subresource: "status", lost: "the true cause in a failed pod's message" },
  ];
}
