import { join } from "node:path";
import { parseAllDocuments } from "yaml";
import { type Agent, eventually, type Scene } from "../harness/index.ts";

const CHART = join(import.meta.dir, "../../deploy/chart");

/** Puts an agent under the chart's admission policies, as an install with this configuration would. */
export async function confine(t: Scene, { account }: Agent, config: object, node: string) {
  const name = account.user.split(":").at(-1);
  const values = JSON.stringify({ config, serviceAccount: { name } });
  const flags = [`--namespace=${t.namespace}`, `--kube-version=${t.cluster.version}`, "--no-hooks", "--values=-"];
  const rendered = await t.node.run(["helm", "template", name, CHART, ...flags], { input: values });
  const objects = parseAllDocuments(rendered).flatMap((document) => document.toJS() ?? []);
  const policies = JSON.stringify({
    apiVersion: "v1",
    kind: "List",
    items: objects.filter(({ kind }) => kind.startsWith("ValidatingAdmissionPolicy")),
  });
  await t.node.run(["kubectl", "apply", "--filename=-"], { input: policies });
  t.defer(() => t.node.run(["kubectl", "delete", "--ignore-not-found", "--filename=-"], { input: policies }));

  const api = t.api.as(await account.renewToken(node));
  const forged = { metadata: { name: "forged" }, involvedObject: { namespace: t.namespace } };
  const answer = () => api.request("POST", `/api/v1/namespaces/${t.namespace}/events?dryRun=All`, forged).catch(String);
  await eventually(async () => /ValidatingAdmissionPolicy/.test(await answer()), { what: "the policies to hold" });
}
