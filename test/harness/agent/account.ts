import { mkdir, rename, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { type Api, type Json, ref } from "../api.ts";
import type { Cluster } from "../cluster.ts";
import { kubeconfig } from "../node/pki.ts";
import { eventually } from "../wait.ts";

/** Every call that the agent can make, as `resource: [API group, ...verbs]`. */
const calls: Record<string, [string, ...string[]]> = {
  pods: ["", "get", "list", "watch", "patch"],
  "pods/status": ["", "patch"],
  "pods/eviction": ["", "create"],
  "pods/resize": ["", "patch"],
  events: ["", "list", "create"],
  resourcequotas: ["", "list"],
  nodes: ["", "get"],
  workflowtaskresults: ["argoproj.io", "get", "create", "patch"],
  workflows: ["argoproj.io", "get"],
  taskruns: ["tekton.dev", "get"],
  jobs: ["batch", "get"],
  steplogs: ["history.stepwarden", "create"],
  leases: ["coordination.k8s.io", "get", "patch"],
};

/** A service account with rights of its own, and a kubeconfig that reads its token from a file. */
export class Account {
  readonly user: string;
  readonly kubeconfig: string;
  readonly tokenFile: string;
  private readonly api: Api;
  private readonly role: Json;

  constructor(
    private readonly cluster: Cluster,
    private readonly namespace: string,
    private readonly name: string,
    private readonly dir: string,
  ) {
    this.api = cluster.api.in(namespace);
    this.user = `system:serviceaccount:${namespace}:${name}`;
    this.kubeconfig = join(dir, "kubeconfig");
    this.tokenFile = join(dir, "token");
    this.role = ref("ClusterRole", `${namespace}-${name}`);
  }

  async create(deny: string[] = [], server?: string): Promise<void> {
    const { name, namespace, role } = this;
    await mkdir(this.dir, { recursive: true });
    await Promise.all([
      this.api.create(ref("ServiceAccount", name)),
      this.api.create(role),
      this.api.create({
        ...ref("ClusterRoleBinding", role.metadata.name),
        roleRef: { kind: "ClusterRole", name: role.metadata.name },
        subjects: [{ kind: "ServiceAccount", name, namespace }],
      }),
    ]);
    await Promise.all([this.deny(deny), this.renewToken()]);
    await writeFile(this.kubeconfig, kubeconfig(this.cluster.dir, { tokenFile: this.tokenFile }, server));
  }

  /** Allows every call of the agent but these, given as `pods/eviction` or `patch pods`. An empty list allows all. */
  async deny(denied: string[]): Promise<void> {
    const unknown = denied.find((entry) => !calls[entry.split(" ").at(-1) as string]);
    if (unknown) throw new Error(`the agent makes no call "${unknown}"`);
    const rules = Object.entries(calls).flatMap(([resource, [group, ...all]]) => {
      const verbs = all.filter((verb) => !denied.includes(resource) && !denied.includes(`${verb} ${resource}`));
      return verbs.length > 0 ? [{ apiGroups: [group], resources: [resource], verbs }] : [];
    });
    // The authorizer reads roles from a cache. A rule that is new each time shows when that has caught up.
    const mark = crypto.randomUUID();
    await this.api.patch(this.role, { rules: [...rules, { apiGroups: [""], resources: [mark], verbs: ["get"] }] });
    const spec = { user: this.user, resourceAttributes: { verb: "get", resource: mark } };
    const review = { apiVersion: "authorization.k8s.io/v1", kind: "SubjectAccessReview", spec };
    await eventually(async () => (await this.api.create(review)).status.allowed, { what: "the role to hold" });
  }

  /** Puts a new token in the file, as the kubelet does. Admission policies want one that is bound to a `node`. */
  async renewToken(node?: string): Promise<string> {
    const path = this.api.path(ref("ServiceAccount", this.name), "token");
    const request = {
      apiVersion: "authentication.k8s.io/v1",
      kind: "TokenRequest",
      spec: { expirationSeconds: 86400, boundObjectRef: node && { apiVersion: "v1", kind: "Node", name: node } },
    };
    const { status } = await this.api.request("POST", path, request);
    await writeFile(`${this.tokenFile}.new`, status.token);
    await rename(`${this.tokenFile}.new`, this.tokenFile);
    return status.token;
  }

  async remove(): Promise<void> {
    await Promise.all([
      this.api.delete(this.role),
      this.api.delete(ref("ClusterRoleBinding", this.role.metadata.name)),
    ]);
  }
}
