import type { Config } from "../../../proto/config.ts";
import { type Check, failure, ok, warning } from "../../base/check.ts";
import type { Api } from "../../kube/api.ts";
import {
  type Call,
  EVENTS,
  JOBS,
  NODES,
  PODS,
  type Resource,
  scopesOf,
  TASK_RESULTS,
  TASK_RUNS,
  WORKFLOWS,
} from "../../kube/call.ts";

const REVIEWS: Resource = { apiVersion: "authorization.k8s.io/v1", plural: "selfsubjectaccessreviews" };

interface Right {
  verbs: Call["verb"][];
  resource: Resource;
  subresource?: string;
  lost: string;
  /** Without it the agent cannot do what its configuration asks. */
  vital?: boolean;
  /** Where it is needed, if not in the watched namespaces. */
  scopes?: (string | undefined)[];
}

function rightsFor(config: Config): Right[] {
  const ends = Object.values(config.rules).some(({ action }) => action === "end");
  const failing = ends ? "failing a pod, and " : "";
  const always: Right[] = [
    { verbs: ["get", "list", "watch"], resource: PODS, vital: true, lost: "everything: the agent sees no pod" },
    {
      verbs: ["patch"],
      resource: PODS,
      vital: ends || config.hold.enabled,
      lost: `${failing}findings and progress in pods' annotations`,
    },
    { verbs: ["list"], resource: EVENTS, lost: "the causes of failing sandboxes and volumes" },
    { verbs: ["create"], resource: EVENTS, lost: "Events, and with them explain for deleted pods of Tekton and Jobs" },
    { verbs: ["get"], resource: NODES, scopes: [undefined], lost: "the node's age, for the warm-up" },
    {
      verbs: ["get", "create", "patch"],
      resource: TASK_RESULTS,
      lost: "Argo findings that outlive their pod, and eviction budgets across nodes",
    },
    { verbs: ["get"], resource: TASK_RUNS, lost: "SupersededAttempt, and knowing whether a TaskRun has a retry left" },
  ];
  const ending: Right[] = [
    { verbs: ["create"], resource: PODS, subresource: "eviction", vital: true, lost: "evicting a pod" },
    { verbs: ["patch"], resource: PODS, subresource: "status", lost: "the true cause in a failed pod's message" },
    { verbs: ["get"], resource: JOBS, lost: "evicting a Job's pod where that costs it no retry" },
  ];
  const workflows: Right = { verbs: ["get"], resource: WORKFLOWS, lost: "PodMetadataMissing" };
  const nodeEvents: Right = { verbs: ["create"], resource: EVENTS, scopes: ["default"], lost: "Events on the Node" };
  const isDefaultWatched = config.namespaces.length === 0 || config.namespaces.includes("default");
  return [
    ...always,
    ...(ends ? ending : []),
    ...(config.readWorkflows ? [workflows] : []),
    ...(isDefaultWatched ? [] : [nodeEvents]),
  ];
}

/** Asks the API server what these credentials may do, which changes nothing. */
export async function checkRights(api: Pick<Api, "send">, config: Config): Promise<Check[]> {
  const watched = scopesOf(config.namespaces);
  const checks: Check[] = [];
  for (const right of rightsFor(config)) {
    const asked = (right.scopes ?? watched).flatMap((namespace) => right.verbs.map((verb) => ({ verb, namespace })));
    const answers = await Promise.all(asked.map(({ verb, namespace }) => mayDo(api, right, verb, namespace)));
    const error = answers.find((answer) => typeof answer === "string");
    if (error)
      return [warning("rbac", `rights cannot be checked: ${error}`, "this check", "allow SelfSubjectAccessReviews")];
    const denied = asked.filter((_, index) => !answers[index]);
    if (denied.length === 0) continue;
    const verbs = [...new Set(denied.map(({ verb }) => verb))].join(", ");
    const places = [...new Set(denied.flatMap(({ namespace }) => namespace ?? []))].join(", ");
    const what = `${verbs} ${right.resource.plural}${right.subresource ? `/${right.subresource}` : ""}`;
    const mend = `grant the agent's service account ${what}, or install the chart with rbac.create`;
    checks.push(
      (right.vital ? failure : warning)("rbac", `may not ${what}${places && ` in ${places}`}`, right.lost, mend),
    );
  }
  return checks.length > 0 ? checks : [ok("rbac", "every call that this configuration needs is allowed")];
}

async function mayDo(
  api: Pick<Api, "send">,
  right: Right,
  verb: string,
  namespace?: string,
): Promise<boolean | string> {
  const { resource, subresource } = right;
  const group = resource.apiVersion.replace(/\/?v\w+$/, "");
  const spec = { resourceAttributes: { group, resource: resource.plural, subresource, verb, namespace } };
  const body = { apiVersion: REVIEWS.apiVersion, kind: "SelfSubjectAccessReview", spec };
  const reply = await api.send<{ status?: { allowed?: boolean } }>({ verb: "create", resource: REVIEWS, body });
  return reply.ok ? reply.body.status?.allowed === true : reply.message;
}
