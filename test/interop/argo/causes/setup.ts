import { join } from "node:path";
import { ignoring, ref } from "../../../harness/api.ts";
import { nodeIp } from "../../../harness/node/layout.ts";
import { linesOf } from "../../../harness/process.ts";
import type { Side } from "../../case.ts";

const RESULTS = { apiGroups: ["argoproj.io"], resources: ["workflowtaskresults"], verbs: ["create", "patch"] };
/** `bare` has no right, `caller` those of Argo's agent, and `maker` those of the resource templates. */
const ACCOUNTS = {
  bare: [],
  caller: [
    { apiGroups: ["argoproj.io"], resources: ["workflowtasksets"], verbs: ["list", "watch"] },
    { apiGroups: ["argoproj.io"], resources: ["workflowtasksets/status"], verbs: ["patch"] },
  ],
  maker: [
    RESULTS,
    {
      apiGroups: ["", "batch", "argoproj.io"],
      resources: ["serviceaccounts", "jobs", "workflows"],
      verbs: ["create", "get", "patch"],
    },
  ],
};

/** Makes the accounts, the Secret and the quota that the samples name. */
export async function prepareSamples({ api, namespace }: Side) {
  for (const [name, rules] of Object.entries(ACCOUNTS)) {
    await api.create(ref("ServiceAccount", name));
    await api.create({ ...ref("Role", name), rules });
    const subjects = [{ kind: "ServiceAccount", name, namespace }];
    await api.create({ ...ref("RoleBinding", name), roleRef: { kind: "Role", name }, subjects });
    const metadata = {
      name: `${name}.service-account-token`,
      annotations: { "kubernetes.io/service-account.name": name },
    };
    await api.create({ kind: "Secret", metadata, type: "kubernetes.io/service-account-token" });
  }
  await api.create({ ...ref("Secret", "store"), stringData: { key: "dummy" } });
  await api
    .create({ apiVersion: "scheduling.k8s.io/v1", ...ref("PriorityClass", "rationed"), value: 0 })
    .catch(ignoring(409));
  const scopeSelector = { matchExpressions: [{ scopeName: "PriorityClass", operator: "In", values: ["rationed"] }] };
  const quota = { apiVersion: "v1", ...ref("ResourceQuota", "team"), spec: { hard: { pods: "0" }, scopeSelector } };
  await api.waitFor(await api.create(quota), ({ status }) => status.used);
}

export async function startStore({ cluster }: Side) {
  const server = cluster.node.spawn([process.execPath, join(import.meta.dir, "store.ts")]);
  const { value: port } = await linesOf(server.stdout).next();
  return { address: `${nodeIp}:${port}`, [Symbol.asyncDispose]: () => server.kill() };
}
