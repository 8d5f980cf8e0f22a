import type { V1APIResourceList, V1Node, V1Pod } from "@kubernetes/client-node";
import type { Config } from "../../../proto/config.ts";
import { type Check, failure, ok, warning } from "../../base/check.ts";
import { systemClock } from "../../base/clock.ts";
import { messageOf } from "../../base/errors.ts";
import { NODES, PODS, type Resource } from "../../base/resources.ts";
import { checkReleases, RELEASES_CHECK } from "../../cluster/agents/releases.ts";
import { findAccess } from "../../kube/access.ts";
import { Api } from "../../kube/api.ts";
import { scopesOf } from "../../kube/call.ts";
import { listReader } from "../../kube/list-reader.ts";
import { isUntrusted } from "../../kube/reply.ts";
import { NODE_ENGINES } from "../engines/index.ts";
import { checkRecorder } from "./recorder-check.ts";
import { checkRights } from "./rights.ts";

const RELEASES_UNSEEN = ok(
  RELEASES_CHECK,
  "not checked, since the agent may not list pods in every namespace; doctor --node checks it with your own rights",
);

export interface ClusterChecks {
  checks: Check[];
  /** The UIDs of the node's running pods, which the kubelet and cgroup checks expect to find. */
  uids: string[];
}

export async function checkCluster(config: Config, node: string | undefined): Promise<ClusterChecks> {
  const unreachable = (detail: string, mend: string): ClusterChecks => ({
    checks: [failure("api", detail, "everything: the agent sees no pod", mend)],
    uids: [],
  });
  const access = await findAccess().catch(messageOf);
  if (typeof access === "string") return unreachable(access, "run this in the agent's pod, or set KUBECONFIG");
  const api = new Api(access, systemClock);
  const reply = await api.send({ verb: "get", resource: { apiVersion: "v1", plural: "" } });
  if (!reply.ok) {
    const mend =
      reply.status === 0 && !isUntrusted(reply)
        ? "check the way to the API server, and any NetworkPolicy"
        : "check the credentials and the certificate authority";
    return unreachable(`${access.server}: ${reply.message}`, mend);
  }
  const [own, releases, rights, engines, recorder, uids] = await Promise.all([
    checkNode(api, node),
    node ? checkReleases(api, node).then((check) => [check ?? RELEASES_UNSEEN]) : [],
    checkRights(api, config),
    checkEngines(api),
    checkRecorder(api, process.env.STEPWARDEN_RECORDER_LEASE),
    node ? runningPods(api, node, config.namespaces) : [],
  ]);
  return {
    checks: [ok("api", `${access.server} answers`), own, ...releases, ...rights, ...engines, ...recorder],
    uids,
  };
}

async function checkNode(api: Api, name: string | undefined): Promise<Check> {
  const mend = "set NODE_NAME or --node-name to the name that kubectl get nodes shows";
  if (!name) return warning("node", "the node's name is not known", "the checks that look for its pods", mend);
  const reply = await api.send<V1Node>({ verb: "get", resource: NODES, name });
  if (reply.ok) {
    const { kubeletVersion, containerRuntimeVersion } = reply.body.status?.nodeInfo ?? {};
    return ok("node", `${name}: kubelet ${kubeletVersion}, ${containerRuntimeVersion}`);
  }
  if (reply.status === 404) return failure("node", `there is no node "${name}"`, "everything: no pod is on it", mend);
  return warning("node", `${name} cannot be read: ${reply.message}`, "this check", "allow get on nodes");
}

/** An engine that is not installed is no fault. */
export async function checkEngines(api: Pick<Api, "send">): Promise<Check[]> {
  const faults = new Map<string, string>();
  const serves = async ({ apiVersion, plural }: Resource): Promise<boolean> => {
    const reply = await api.send<V1APIResourceList>({ verb: "get", resource: { apiVersion, plural: "" } });
    if (!reply.ok && reply.status !== 404) faults.set(apiVersion, reply.message);
    return reply.ok && reply.body.resources.some(({ name }) => name === plural);
  };
  return Promise.all(
    NODE_ENGINES.flatMap(({ install }) => install ?? []).map(async ({ resources, check }) => {
      const verdict = check(await Promise.all(resources.map(serves)));
      const apiVersion = resources[0]?.apiVersion ?? "";
      const fault = faults.get(apiVersion);
      const mend = "see that the API server serves its discovery documents to the agent";
      return fault ? warning(verdict.name, `${apiVersion} cannot be looked up: ${fault}`, "this check", mend) : verdict;
    }),
  );
}

async function runningPods(api: Api, node: string, namespaces: string[]): Promise<string[]> {
  const query = { fieldSelector: `spec.nodeName=${node},status.phase=Running`, resourceVersion: "0" };
  // A static pod's folder and cgroup have another UID than its mirror in the API.
  const read = listReader(({ metadata = {} }: V1Pod) =>
    metadata.deletionTimestamp || metadata.annotations?.["kubernetes.io/config.mirror"] ? [] : [metadata.uid ?? ""],
  );
  const replies = await Promise.all(
    scopesOf(namespaces).map((namespace) => api.send({ verb: "list", resource: PODS, namespace, query }, read)),
  );
  return replies.flatMap((reply) => (reply.ok ? reply.body.items.flat() : []));
}
