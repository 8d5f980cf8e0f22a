import type { V1ResourceQuota, V1ScopedResourceSelectorRequirement } from "@kubernetes/client-node";
import type { PodSnapshot } from "../../proto/snapshot.ts";
import { parseSize } from "../base/units.ts";

const MEMORY = ["memory", "requests.memory", "limits.memory"];

/** The least memory that any quota which counts this pod has left. */
export function quotaRoom(quotas: V1ResourceQuota[], pod: PodSnapshot): number {
  const rooms = quotas
    .filter(({ spec }) => {
      const scopes = (spec?.scopes ?? []).map((scopeName) => ({ scopeName, operator: "Exists" }));
      return [...scopes, ...(spec?.scopeSelector?.matchExpressions ?? [])].every((scope) => isInScope(pod, scope));
    })
    .flatMap(({ spec, status }) =>
      MEMORY.map(
        (name) => (parseSize(spec?.hard?.[name] ?? "") ?? Infinity) - (parseSize(status?.used?.[name] ?? "") ?? 0),
      ),
    );
  return Math.min(...rooms);
}

/** A scope that the snapshot cannot answer is taken to match, which can only make a raise smaller. */
function isInScope(pod: PodSnapshot, { scopeName, operator, values }: V1ScopedResourceSelectorRequirement): boolean {
  if (scopeName === "BestEffort") return false;
  if (scopeName === "Terminating") return pod.deadlineSeconds !== undefined;
  if (scopeName === "NotTerminating") return pod.deadlineSeconds === undefined;
  if (scopeName !== "PriorityClass") return true;
  const matches = pod.priorityClass !== undefined && (!values?.length || values.includes(pod.priorityClass));
  return matches === (operator === "In" || operator === "Exists");
}
