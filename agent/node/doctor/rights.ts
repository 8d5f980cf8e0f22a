import type { Config } from "../../../proto/config.ts";
import { type Check, failure, ok, warning } from "../../base/check.ts";
import type { Resource } from "../../base/resources.ts";
import type { Api } from "../../kube/api.ts";
import { scopesOf } from "../../kube/call.ts";
import type { Right } from "../../kube/rights.ts";
import { rightsFor } from "../catalog.ts";

const REVIEWS: Resource = { apiVersion: "authorization.k8s.io/v1", plural: "selfsubjectaccessreviews" };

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
