import type * as k8s from "@kubernetes/client-node";
import { linesOf, messageOf } from "./process.ts";
import { defaultTimeoutMs, show, sourceOf, type WaitOptions } from "./wait.ts";

// biome-ignore lint/suspicious/noExplicitAny: tests reach into objects of any kind
export type Json = any;

export interface KubeObject {
  apiVersion?: string;
  kind?: string;
  metadata?: k8s.V1ObjectMeta;
}

const groups = {
  v1: ["Pod", "Event", "Secret", "ConfigMap", "ServiceAccount", "Namespace", "Node", "PersistentVolumeClaim"],
  "apps/v1": ["DaemonSet", "Deployment"],
  "batch/v1": ["Job", "CronJob"],
  "policy/v1": ["PodDisruptionBudget"],
  "rbac.authorization.k8s.io/v1": ["Role", "RoleBinding", "ClusterRole", "ClusterRoleBinding"],
  "apiextensions.k8s.io/v1": ["CustomResourceDefinition"],
  "argoproj.io/v1alpha1": ["Workflow", "WorkflowTaskResult"],
  "tekton.dev/v1": ["TaskRun"],
};
const clusterScoped =
  /^(Namespace|Node|PersistentVolume|CustomResourceDefinition|FlowSchema|Cluster.*|.*Class|.*Review|.*Admission.*|.*Configuration)$/;

/** Names an object. Kinds that are not listed above need an `apiVersion` besides. */
export const ref = (kind: string, name?: string, namespace?: string): Json => ({ kind, metadata: { name, namespace } });

const patchTypes = {
  merge: "application/merge-patch+json",
  strategic: "application/strategic-merge-patch+json",
  json: "application/json-patch+json",
};

export class ApiError extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

export const ignoring =
  (...statuses: number[]) =>
  (error: unknown): undefined => {
    if (error instanceof ApiError && statuses.includes(error.status)) return undefined;
    throw error;
  };

function apiVersionOf({ apiVersion, kind = "" }: KubeObject): string {
  const found = apiVersion ?? Object.entries(groups).find(([, kinds]) => kinds.includes(kind))?.[0];
  if (!found) throw new Error(`give the apiVersion of kind "${kind}"`);
  return found;
}

const nameOf = ({ kind, metadata }: KubeObject): string => `${kind} ${metadata?.name}`;

function summary(object: Json): string {
  if (!object) return "it does not exist";
  const { metadata, spec: _spec, ...rest } = object;
  return show({ annotations: metadata.annotations, deletionTimestamp: metadata.deletionTimestamp, ...rest });
}

/** The API server, as the admin or as a token's holder. Objects that name no namespace are in `namespace`. */
export class Api {
  constructor(
    private readonly socket: string,
    readonly namespace?: string,
    private readonly token?: string,
  ) {}

  in(namespace: string): Api {
    return new Api(this.socket, namespace, this.token);
  }

  as(token: string): Api {
    return new Api(this.socket, this.namespace, token);
  }

  /** The answer as it came, whatever its status. */
  fetch(path: string, init: RequestInit = {}): Promise<Response> {
    const headers = new Headers(init.headers);
    if (this.token) headers.set("authorization", `Bearer ${this.token}`);
    return fetch(`http://apiserver${path}`, { ...init, headers, unix: this.socket });
  }

  async request(method: string, path: string, body?: unknown, type = "application/json"): Promise<Json> {
    const response = await this.fetch(path, { method, body: JSON.stringify(body), headers: { "content-type": type } });
    const text = await response.text();
    const answer = response.headers.get("content-type")?.includes("json") ? JSON.parse(text) : text;
    if (response.ok) return answer;
    throw new ApiError(response.status, `${method} ${path}: ${response.status} ${answer.message ?? text}`);
  }

  path(object: KubeObject, subresource?: string): string {
    return [this.collection(object), object.metadata?.name, subresource].filter(Boolean).join("/");
  }

  create<T extends KubeObject>(object: T): Promise<T & Json> {
    return this.request("POST", this.collection(object), { ...object, apiVersion: apiVersionOf(object) });
  }

  get<T extends KubeObject>(object: T): Promise<T> {
    return this.request("GET", this.path(object));
  }

  /** Like `get`, but undefined for an object that does not exist. */
  find<T extends KubeObject>(object: T): Promise<T | undefined> {
    return this.get(object).catch(ignoring(404));
  }

  async list(kind: string | KubeObject, query: Record<string, string> = {}): Promise<Json[]> {
    const sample = typeof kind === "string" ? { kind } : kind;
    const { items } = await this.request("GET", `${this.collection(sample)}?${new URLSearchParams(query)}`);
    return items.map((item: object) => ({ apiVersion: apiVersionOf(sample), kind: sample.kind, ...item }));
  }

  patch<T extends KubeObject>(
    object: T,
    patch: object,
    { subresource, type = "merge" }: { subresource?: string; type?: keyof typeof patchTypes } = {},
  ): Promise<T> {
    return this.request("PATCH", this.path(object, subresource), patch, patchTypes[type]);
  }

  /** An object that is already gone is no error. */
  async delete(object: KubeObject, options: k8s.V1DeleteOptions = {}): Promise<void> {
    const body = { propagationPolicy: "Background", ...options };
    await this.request("DELETE", this.path(object), body).catch(ignoring(404));
  }

  async evict(pod: k8s.V1Pod): Promise<void> {
    const eviction = { apiVersion: "policy/v1", kind: "Eviction", metadata: { name: pod.metadata?.name } };
    await this.request("POST", this.path(pod, "eviction"), eviction);
  }

  logs(pod: k8s.V1Pod, container = "main"): Promise<string> {
    return this.request("GET", `${this.path(pod, "log")}?container=${container}`);
  }

  /** Watches until the object of that name exists and passes `check`, and returns it. */
  async waitFor<T extends KubeObject>(
    object: T,
    check: (current: T) => unknown = () => true,
    { timeoutMs = defaultTimeoutMs, what = sourceOf(check) }: WaitOptions = {},
  ): Promise<T> {
    const failure = new Error();
    let last: T | undefined;
    let thrown = "";
    for await (last of this.states(object, timeoutMs)) {
      try {
        if (last && check(last)) return last;
      } catch (error) {
        thrown = `\nthe check threw: ${messageOf(error)}`;
      }
    }
    failure.message = `waited ${timeoutMs} ms for ${nameOf(object)}: ${what}${thrown}\nlast seen: ${summary(last)}`;
    throw failure;
  }

  /** Watches until the object is gone, or another has taken its name. */
  async waitGone(object: KubeObject, { timeoutMs = defaultTimeoutMs }: WaitOptions = {}): Promise<void> {
    const failure = new Error();
    const uid = object.metadata?.uid;
    let last: KubeObject | undefined;
    for await (last of this.states(object, timeoutMs)) {
      if (!last || (uid && last.metadata?.uid !== uid)) return;
    }
    failure.message = `waited ${timeoutMs} ms for ${nameOf(object)} to go\nlast seen: ${summary(last)}`;
    throw failure;
  }

  /** Watches for `forMs`, and fails if the object is deleted or any of its states fails `check`. */
  async stays<T extends KubeObject>(object: T, check: (current: T) => unknown, forMs: number): Promise<void> {
    const failure = new Error(`${nameOf(object)} could not be read`);
    const uid = object.metadata?.uid;
    let seen = false;
    for await (const current of this.states(object, forMs)) {
      const same = current && (!uid || current.metadata?.uid === uid) && !current.metadata?.deletionTimestamp;
      seen = Boolean(same && check(current));
      if (seen) continue;
      failure.message = `${nameOf(object)} did not stay: ${sourceOf(check)}\nseen: ${summary(current)}`;
      break;
    }
    if (!seen) throw failure;
  }

  /** Every state of the object for `forMs`, undefined while there is none. It outlasts a restart of the server. */
  async *states<T extends KubeObject>(object: T, forMs: number): AsyncGenerator<T | undefined> {
    const done = new AbortController();
    const timer = setTimeout(() => done.abort(), forMs);
    const type = { apiVersion: apiVersionOf(object), kind: object.kind };
    const path = `${this.collection(object)}?fieldSelector=metadata.name=${object.metadata?.name}`;
    try {
      while (!done.signal.aborted) {
        try {
          const list = await this.request("GET", path);
          yield list.items[0] && { ...type, ...list.items[0] };
          const watch = `${path}&watch=true&resourceVersion=${list.metadata.resourceVersion}`;
          const response = await this.fetch(watch, { signal: done.signal });
          for await (const line of linesOf(response.body as ReadableStream)) {
            const event = JSON.parse(line);
            if (!response.ok || event.type === "ERROR") break;
            yield event.type === "DELETED" ? undefined : event.object;
          }
        } catch (error) {
          if (error instanceof ApiError && error.status < 429) throw error;
        }
        if (!done.signal.aborted) await Bun.sleep(500);
      }
    } finally {
      clearTimeout(timer);
      done.abort();
    }
  }

  private collection(object: KubeObject): string {
    const kind = object.kind ?? "";
    const apiVersion = apiVersionOf(object);
    const namespace = clusterScoped.test(kind) ? undefined : (object.metadata?.namespace ?? this.namespace);
    const plural = `${kind.toLowerCase().replace(/s$/, "se").replace(/y$/, "ie")}s`;
    return `/${apiVersion === "v1" ? "api" : "apis"}/${apiVersion}${namespace ? `/namespaces/${namespace}` : ""}/${plural}`;
  }
}
