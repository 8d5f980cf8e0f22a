import { cause, discloseAll } from "../../../model/causes/cause.ts";

/** What goes wrong in a step that leaves its work to another object: Argo's agent pod, or what a resource template makes. */

export const awaitsAgent = cause("Starting/agent", "infrastructure", () => ({
  summary: "it waits for Argo's agent pod, which runs the HTTP and plugin steps.",
}));

export const agentLacksToken = cause("VolumeStuck/agent-token", "definition", (secret: string, account: string) => ({
  summary: `Argo's agent pod, which runs the HTTP and plugin steps, cannot start without Secret "${secret}".`,
  fix: `Create that Secret, with the type kubernetes.io/service-account-token and the annotation kubernetes.io/service-account.name: ${account}. The account also needs list and watch on workflowtasksets, and patch on workflowtasksets/status.`,
  isStuck: true,
}));

export const agentSilent = cause("ExecutorFailed/agent-silent", "infrastructure", () => ({
  summary: "Argo's agent pod runs, but has reported no result long after the request's timeout.",
  fix: "Read that pod's log. Its service account needs patch on workflowtasksets/status.",
  isStuck: true,
}));

export const badResponse = cause(
  "RequestFailed/status",
  "step",
  (status: string) => ({
    summary: `the server answered the step's HTTP request with status ${status}.`,
    fix: "Check the template's http.url, method, headers and body, and the server's log. If that status is a success, say so in http.successCondition.",
  }),
  discloseAll,
);

export const responseRejected = cause("RequestFailed/condition", "step", () => ({
  summary: "the answer to the step's HTTP request does not meet its successCondition.",
  fix: "Compare the node's outputs.result, which is the answer's body, with http.successCondition.",
}));

export const noResponse = cause("RequestFailed/no-answer", "infrastructure", () => ({
  summary: "the step's HTTP request got no answer.",
  fix: "Check http.url and http.timeoutSeconds, that the server is up and its certificate trusted, and that no NetworkPolicy blocks Argo's agent pod.",
}));

export const failureConditionMet = cause("ResourceFailed/condition", "step", (condition: string) => ({
  summary: `the object that the step waits for has met its failureCondition, ${condition}.`,
  fix: "Read that object's status and Events. The step's own pod only watches it.",
}));

export const resourceDeleted = cause("ResourceFailed/deleted", "cancelled", () => ({
  summary: "the object that the step waits for was deleted before it met either condition.",
  fix: "Find out who deleted it. If it is a Job with ttlSecondsAfterFinished, allow at least a minute.",
}));

export const resourceExists = cause("ResourceFailed/exists", "definition", (what: string) => ({
  summary: `the step cannot create ${what}, which exists already.`,
  fix: "Use metadata.generateName in its manifest, or set resource.action to apply.",
}));

export const kindUnknown = cause("ResourceFailed/kind", "definition", (kind: string, version: string) => ({
  summary: `the cluster has no kind ${kind} in ${version}, which the step's manifest names.`,
  fix: "Correct the manifest's kind and apiVersion, or install that kind's CustomResourceDefinition.",
}));

export const manifestRefused = cause("ResourceFailed/manifest", "definition", () => ({
  summary: "Argo could not carry out the step's resource template.",
  fix: "Correct what the message names, in the template's resource field.",
}));

export const kubectlFailed = cause("ResourceFailed/kubectl", "definition", () => ({
  summary: "Argo could not carry out the step's resource template, and has left the reason only in the step's log.",
  fix: "Read the end of that log. Most often the manifest is wrong, or the step's service account lacks a right.",
}));

export const conditionNeverMet = cause("ResourceFailed/never-met", "definition", (kind: string, condition: string) => ({
  summary: `the ${kind} that the step waits for has succeeded, and does not meet its successCondition, "${condition}".`,
  fix: `Set resource.successCondition to what a finished ${kind} has in its status. This run will wait until it is stopped.`,
  isStuck: true,
}));
