import type { CoreV1Event, V1ObjectMeta, V1Pod } from "@kubernetes/client-node";
import { COMPONENT } from "../../../proto/names.ts";
import { UserError } from "../../base/errors.ts";
import { KINDS } from "../../catalog.ts";
import type { Api } from "../../kube/api.ts";
import { type Call, EVENTS, PODS } from "../../kube/call.ts";
import type { Kind } from "../../kube/kinds.ts";
import { type Failure, isTransient } from "../../kube/reply.ts";
import { NO_ANSWER } from "../exit-codes.ts";

const LONGEST_LABEL = 63;
const PAGE = "500";
/** The server's own resources. A fault of any other may be that of one engine's webhook. */
const CORE = "v1";

export interface KubeObject {
  metadata?: V1ObjectMeta;
}

/** All that the API server holds about one object. */
export interface Evidence {
  kind: Kind;
  name: string;
  exists: boolean;
  pods: V1Pod[];
  results: KubeObject[];
  events: CoreV1Event[];
}

/** Reads what the user may read in one namespace, and notes the rest. */
export class Gatherer {
  /** By resource, why it could not be read. */
  readonly refusals = new Map<string, Failure>();

  constructor(
    private readonly api: Pick<Api, "send" | "access">,
    readonly namespace: string,
  ) {}

  async gather(kind: Kind, name: string): Promise<Evidence> {
    if (kind.child) return this.gatherParent(kind, kind.child, name);
    const fieldSelector = `source=${COMPONENT},involvedObject.kind=${kind.name},involvedObject.name=${name}`;
    const [object, events] = await Promise.all([
      this.read<V1Pod>({ verb: "get", resource: kind.resource, name, metadataOnly: kind.name !== "Pod" }),
      this.list<CoreV1Event>(EVENTS, { fieldSelector }),
    ]);
    const found = { kind, name, exists: object !== undefined };
    // A pod's earlier namesakes are its step's earlier attempts, and part of its story.
    if (kind.name === "Pod") {
      const stores = KINDS.flatMap(({ reports }) => reports ?? []);
      const results = await Promise.all(
        stores.map(({ resource, label }) => this.list<KubeObject>(resource, { labelSelector: label })),
      );
      return { ...found, pods: object ? [object] : [], results: results.flat(), events };
    }
    // An earlier run of this name is not the one that is meant.
    const isIt = (uid: string | undefined): boolean => !object || uid === object.metadata?.uid;
    const isOwned = ownedBy(kind, name, object);
    const [pods, results] = await Promise.all([
      this.list<V1Pod>(PODS, { labelSelector: labelled(kind.podLabel, name) }),
      kind.reports
        ? this.list<KubeObject>(kind.reports.resource, { labelSelector: labelled(kind.reports.label, name) })
        : [],
    ]);
    return {
      ...found,
      pods: pods.filter(isOwned),
      results: results.filter(isOwned),
      events: events.filter(({ involvedObject }) => isIt(involvedObject.uid)),
    };
  }

  /** Most users may read their own namespace alone, so a refusal here is worth no warning. */
  async nodeEvents(): Promise<CoreV1Event[]> {
    const fieldSelector = `source=${COMPONENT},involvedObject.kind=Node`;
    return new Gatherer(this.api, "default").list<CoreV1Event>(EVENTS, { fieldSelector }).catch(() => []);
  }

  /** For a run whose pods belong to its child runs, which also get the Events. */
  private async gatherParent(kind: Kind, child: Kind, name: string): Promise<Evidence> {
    const selector = { labelSelector: labelled(kind.podLabel, name) };
    const [object, labelledPods] = await Promise.all([
      this.read<KubeObject>({ verb: "get", resource: kind.resource, name, metadataOnly: true }),
      name.length > LONGEST_LABEL ? [] : this.list<V1Pod>(PODS, selector),
    ]);
    const found = { kind, name, exists: object !== undefined, results: [] };
    if (!object && labelledPods.length === 0) return { ...found, pods: [], events: [] };
    const [runs, events] = await Promise.all([
      this.list<KubeObject>(child.resource, selector),
      this.list<CoreV1Event>(EVENTS, { fieldSelector: `source=${COMPONENT},involvedObject.kind=${child.name}` }),
    ]);
    const own = ownedBy(kind, name, object);
    const foreign = new Set(runs.filter((run) => !own(run)).map(({ metadata }) => metadata?.uid));
    const runOf = ({ metadata }: V1Pod): string | undefined =>
      metadata?.ownerReferences?.find(({ kind }) => kind === child.name)?.uid;
    // A helper pod of the engine can have the label too, and no child run.
    const pods = labelledPods.filter((pod) => runOf(pod) !== undefined && !foreign.has(runOf(pod)));
    const uids = new Set([...runs.filter(own).map(({ metadata }) => metadata?.uid), ...pods.map(runOf)]);
    return { ...found, pods, events: events.filter(({ involvedObject }) => uids.has(involvedObject.uid)) };
  }

  private async list<T>(resource: Call["resource"], selector: Record<string, string>): Promise<T[]> {
    const items: T[] = [];
    let next = "";
    do {
      const query = { ...selector, limit: PAGE, continue: next };
      const page = await this.read<{ items?: T[]; metadata?: { continue?: string } }>({
        verb: "list",
        resource,
        query,
      });
      items.push(...(page?.items ?? []));
      next = page?.metadata?.continue ?? "";
    } while (next);
    return items;
  }

  private async read<T>(call: Call): Promise<T | undefined> {
    const reply = await this.api.send<T>({ ...call, namespace: this.namespace });
    if (reply.ok) return reply.body;
    if (isTransient(reply) && (reply.status < 500 || call.resource.apiVersion === CORE)) {
      const what = reply.status === 401 ? "does not accept the credentials" : "does not answer";
      throw new UserError(`the API server at ${this.api.access.server} ${what}: ${reply.message}`, NO_ANSWER);
    }
    if (reply.status !== 404) this.refusals.set(call.resource.plural, reply);
    return undefined;
  }
}

/** With no `object`, any owner of that kind and name will do. */
function ownedBy(kind: Kind, name: string, object: KubeObject | undefined): (thing: KubeObject) => boolean {
  return ({ metadata }) =>
    !!metadata?.ownerReferences?.some(
      (owner) => owner.kind === kind.name && owner.name === name && (!object || owner.uid === object.metadata?.uid),
    );
}

function labelled(label: string | undefined, name: string): string {
  return name.length > LONGEST_LABEL ? `${label}` : `${label}=${name}`;
}
