import type { Finding } from "../../model/finding.ts";
import { readRefusal } from "../refusal.ts";
import { ownContainersRefused } from "./causes.ts";
import { OWN_CONTAINERS } from "./kinds.ts";

const OWN = new RegExp(`(?:["<]|for: |,)(?:${OWN_CONTAINERS.join("|")})(?![\\w-])`);
const SET_SECURITY_CONTEXT =
  "Have Tekton's admin set set-security-context to true in the ConfigMap feature-flags. If their images run as root, also set runAsUser in the run's podTemplate.securityContext.";
const SET_RESOURCES =
  "Give the namespace defaults in a LimitRange, or have Tekton's admin set default-container-resource-requirements in the ConfigMap config-defaults.";

/** A user cannot correct the containers that Tekton adds, and may not know that they are there. */
export function readPodRefusal(message: string): Finding | undefined {
  const refusal = readRefusal(message);
  if (!refusal || !OWN.test(message)) return refusal;
  const { details } = refusal;
  const hasSteps = /["<, ]step-[\w-]+/.test(message);
  if (message.includes("failed quota"))
    return { ...refusal, fix: `Tekton's own containers need that too. ${SET_RESOURCES}` };
  const by = /PodSecurity "[\w:.]+"/.exec(message)?.[0] ?? "a policy";
  const fix = /securityContext|runAs|privilege/i.test(message)
    ? SET_SECURITY_CONTEXT
    : /\b(limits?|requests?)\b/.test(message)
      ? SET_RESOURCES
      : "Ask whoever runs that policy to allow them.";
  const forSteps = hasSteps ? " It refuses your steps too: correct what it names in the Task's stepTemplate." : "";
  return { ...ownContainersRefused(by, `${fix}${forSteps}`), details };
}
