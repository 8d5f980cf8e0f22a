import { readFile, writeFile } from "node:fs/promises";
import { join, resolve } from "node:path";
import { type Api, eventually, type Json, loadAgentImage, ref, type Scene } from "../../harness/index.ts";
import { kubeconfig } from "../../harness/node/pki.ts";
import { installHistoryCrds, listRecords } from "../../harness/recorder.ts";

export const deployDir = resolve(import.meta.dir, "../../../deploy");
const POLICY_KINDS = ["validating", "mutating"].flatMap((kind) => [
  `${kind}admissionpolicy`,
  `${kind}admissionpolicybinding`,
]);

/**
 * The chart, installed in the test's namespace and watching only that unless the values say otherwise. It has a recorder
 * only if `config.history` is given.
 */
export class Release {
  readonly name = "stepwarden";
  readonly user: string;
  private removed = false;

  constructor(private readonly t: Scene) {
    this.user = `system:serviceaccount:${t.namespace}:${this.name}`;
    t.defer(() => this.removed || this.helm("uninstall", "--no-hooks", "--ignore-not-found"));
  }

  /** Installs or upgrades. Returns Helm's notes, without waiting for the agent. */
  async apply({ config = {}, ...values }: Json = {}): Promise<string> {
    const { namespace, dir, cluster } = this.t;
    const all = {
      resources: { requests: { cpu: "1m" } },
      readinessProbe: { periodSeconds: 2 },
      ...values,
      recorder: { resources: { requests: { cpu: "1m" } }, ...values.recorder },
      config: { namespaces: [namespace], history: { enabled: false }, ...config },
    };
    await Promise.all([loadAgentImage(cluster), all.config.history.enabled !== false && installHistoryCrds(cluster)]);
    await writeFile(join(dir, "values.json"), JSON.stringify(all));
    return this.helm("upgrade", join(deployDir, "chart"), "--install", `--values=${join(dir, "values.json")}`);
  }

  async uninstall(): Promise<void> {
    await this.helm("uninstall").catch(async (error) => {
      const hooks = await this.t.api.list("Pod", { labelSelector: "app.kubernetes.io/component=sweeper" });
      throw new Error(
        [error.message, ...(await Promise.all(hooks.map((pod) => this.t.api.logs(pod, "sweeper"))))].join("\n"),
      );
    });
    this.removed = true;
  }

  /** The agent's pod, once it is ready. */
  agent(not?: Json): Promise<Json> {
    return readyAgent(this.t.api, not);
  }

  recorder(not?: Json): Promise<Json> {
    return readyAgent(this.t.api, not, "recorder");
  }

  /** Runs `stepwarden ARGS` in the agent's pod, and throws if that fails. */
  exec(...args: string[]): Promise<string> {
    const kubectl = ["kubectl", `--namespace=${this.t.namespace}`, "exec", `daemonset/${this.name}`];
    return this.t.node.run([...kubectl, "--", "stepwarden", ...args]);
  }

  /**
   * The API as the agent's pod reaches it, with the token that the kubelet gave to that pod.
   * The token ends with the pod, so after an upgrade ask again, with the old pod as `not`.
   */
  async asAgent(not?: Json): Promise<Api> {
    const { metadata, spec } = await this.agent(not);
    const volume = spec.volumes.find(({ projected }: Json) => projected).name;
    const path = `/var/lib/kubelet/pods/${metadata.uid}/volumes/kubernetes.io~projected/${volume}/token`;
    return this.t.api.as(await readFile(this.t.node.path(path), "utf8"));
  }

  /** The API with a token of one of the release's accounts that is bound to no pod. */
  async as(account: string): Promise<Api> {
    return this.t.api.as(await this.tokenOf(account));
  }

  private async tokenOf(account: string): Promise<string> {
    const { api } = this.t;
    const request = { apiVersion: "authentication.k8s.io/v1", kind: "TokenRequest", spec: {} };
    return (await api.request("POST", api.path(ref("ServiceAccount", account), "token"), request)).status.token;
  }

  /** The API as a user who has one of Kubernetes' own roles in the test's namespace. */
  async userWith(role: string): Promise<Api> {
    await this.bind(role);
    const user = await this.as(role);
    await eventually(() => listRecords(user), { what: `${role} to read records` });
    return user;
  }

  /** The path of a kubeconfig of such a user. */
  async kubeconfigWith(role: string): Promise<string> {
    const path = join(this.t.dir, `${role}.kubeconfig`);
    await this.bind(role);
    await writeFile(path, kubeconfig(this.t.cluster.dir, { token: await this.tokenOf(role) }));
    return path;
  }

  private async bind(role: string): Promise<void> {
    const { api, namespace } = this.t;
    await api.create(ref("ServiceAccount", role));
    const subjects = [{ kind: "ServiceAccount", name: role, namespace }];
    await api.create({ ...ref("RoleBinding", role), roleRef: { kind: "ClusterRole", name: role }, subjects });
  }

  /** The agent's calls that the server refused for want of a right, or by a policy. */
  refusedCalls(): string[] {
    const refused = this.t.cluster.audit(this.user).filter(({ code }) => code === 403 || code === 422);
    return refused.map(({ verb, uri, code }) => `${verb} ${uri} ${code}`);
  }

  /** The release's objects that still exist, in any namespace. */
  async leftovers(): Promise<string[]> {
    const kinds = [
      "sa,cm,secret,ds,deploy,cronjob,role,rolebinding,clusterrole,clusterrolebinding,priorityclass",
      ...POLICY_KINDS,
    ];
    const columns = "--output=custom-columns=:.kind,:.metadata.namespace,:.metadata.name";
    const selector = `--selector=app.kubernetes.io/instance=${this.name}`;
    const table = await this.t.node.run(["kubectl", "get", kinds.join(), "--all-namespaces", selector, columns]);
    return table.split("\n").filter((row) => row.includes(this.t.namespace));
  }

  private helm(verb: string, ...args: string[]): Promise<string> {
    return this.t.node.run(["helm", verb, this.name, ...args, `--namespace=${this.t.namespace}`, "--timeout=120s"]);
  }
}

export function readyAgent(api: Api, not?: Json, component = "agent"): Promise<Json> {
  const isReady = ({ metadata, status }: Json) =>
    metadata.uid !== not?.metadata.uid && status.containerStatuses?.[0].ready;
  const find = async () =>
    (await api.list("Pod", { labelSelector: `app.kubernetes.io/component=${component}` })).find(isReady);
  return eventually(find, { what: `the ${component}'s pod to be ready`, timeoutMs: 120_000 });
}

/** "allowed", or the server's refusal. */
export const outcomeOf = (request: Promise<unknown>): Promise<string> =>
  request.then(
    () => "allowed",
    (error) => error.message,
  );

export function evict(api: Api, pod: Json, changes: object = {}): Promise<Json> {
  const metadata = { name: pod.metadata.name, labels: { "stepwarden/eviction": "true" } };
  const eviction = { apiVersion: "policy/v1", kind: "Eviction", metadata, ...changes };
  return api.request("POST", api.path(pod, "eviction"), eviction);
}

/** A pod of a node that does not exist. Kubernetes deletes it after a minute or so. */
export const elsewhere = (t: Scene) => ({ spec: { nodeName: `gone-${t.namespace}` } });
