import type { CoreV1Event } from "@kubernetes/client-node";
import type { EngineDeclaration } from "../../proto/engines.ts";
import { USAGE_REASON } from "../../proto/names.ts";
import { NoAnswerError, NotFoundError, UserError } from "../base/errors.ts";
import { collectGarbage } from "../base/garbage.ts";
import { EVENTS, NAMESPACES, type Resource } from "../base/resources.ts";
import { suggest } from "../base/suggest.ts";
import { snapshotsWith } from "../engines/catalog.ts";
import { withBuiltIn } from "../engines/index.ts";
import type { Call } from "../kube/call.ts";
import type { List } from "../kube/list-reader.ts";
import { type Failure, isTransient } from "../kube/reply.ts";
import type { RunObject } from "../model/run.ts";
import type { Client } from "./retrying.ts";

/** Most lists fit in one page. Of a long one, two pages are in memory at a time. */
const FIRST_PAGE = "500";
const LATER_PAGE = "250";
/** An Event is a tenth of a pod's size. They come from etcd, which counts all that remain for each page. */
const LATER_EVENTS_PAGE = "2000";
/** The server's own resources. A fault of any other may be that of one engine's webhook. */
const CORE = "v1";

type ListOptions = Pick<Call, "metadataOnly"> & {
  labelSelector?: string;
  fieldSelector?: string;
  /** The server's cache answers a selector without reading every object from etcd, but in one page. */
  fromCache?: boolean;
};

const LONGEST_LABEL = 63;

export interface EventQuery extends Pick<Call, "metadataOnly"> {
  source?: string;
  /** Of the object that the Event is about. */
  kind?: string;
  name?: string;
  reason?: string;
  /** Leaves out the Events that every healthy pod has, and that no cause rests on. */
  relevantOnly?: true;
}

/** A longer name cannot be a label's value, so all that have the label are listed. */
export function selectByLabel(label: string | undefined, name: string): string | undefined {
  return label && (name.length > LONGEST_LABEL ? label : `${label}=${name}`);
}

/** Reads what the user may read, in one namespace or in all, and notes the rest. */
export class ClusterReader {
  /** By resource, why it could not be read. */
  readonly refusals = new Map<string, Failure>();
  /** The resources that the server does not have. */
  readonly absent = new Set<string>();
  /** Told how many objects a list of several pages has read so far, and then told with no count that it has ended. */
  onListing?: (resource: Resource, count?: number) => void;
  /** How many of a log's last lines to keep, if not the usual number. */
  tailLines?: number;
  /** Every step's phases are wanted, and not only those of the pods that were slowest to start. */
  timesEveryStep?: boolean;
  /** The answer is to be passed on, so it is to hold no credential, and no value of a parameter or a variable. */
  redacts?: boolean;
  /** Whether an answer says what each running step has logged last. */
  readsRunningLogs = false;
  private readonly served = new Map<string, Promise<boolean>>();
  /** It takes the pods of every declared engine for steps, whether or not an agent watches them. */
  readonly snapshotOf: ReturnType<typeof snapshotsWith>;

  constructor(
    readonly api: Client,
    readonly namespace: string | undefined,
    readonly engines: readonly EngineDeclaration[] = withBuiltIn([]),
  ) {
    this.snapshotOf = snapshotsWith(engines);
  }

  get<T>(resource: Resource, name: string): Promise<T | undefined> {
    return this.read<T>({ verb: "get", resource, name });
  }

  /** `keep` reduces each object as its page arrives, so that a long list is never in memory whole. */
  async list<T, Kept = T>(
    resource: Resource,
    { metadataOnly, fromCache, labelSelector = "", fieldSelector = "" }: ListOptions,
    keep: (item: T) => Kept | undefined = (item) => item as unknown as Kept,
  ): Promise<Kept[]> {
    const kept: Kept[] = [];
    const laterPage = resource === EVENTS ? LATER_EVENTS_PAGE : LATER_PAGE;
    const readPage = (next: string): Promise<List<T> | undefined> => {
      const paging: Record<string, string> = fromCache
        ? { resourceVersion: "0" }
        : { limit: next ? laterPage : FIRST_PAGE, continue: next };
      return this.read({ verb: "list", resource, query: { labelSelector, fieldSelector, ...paging }, metadataOnly });
    };
    let count = 0;
    try {
      for (let reading: ReturnType<typeof readPage> | undefined = readPage(""); reading; ) {
        const { items, metadata }: Partial<List<T>> = (await reading) ?? {};
        // The server writes the next page while this one is reduced, but only once the request has left.
        reading = metadata?.continue ? readPage(metadata.continue) : undefined;
        reading?.catch(() => {});
        if (reading) await new Promise(setImmediate);
        for (const item of items ?? []) {
          const reduced = keep(item);
          if (reduced !== undefined) kept.push(reduced);
        }
        count += items?.length ?? 0;
        if (!reading) break;
        this.onListing?.(resource, count);
        // Items that outlived this collection would stay until a full one.
        if (items) items.length = 0;
        collectGarbage();
      }
    } finally {
      this.onListing?.(resource);
    }
    return kept;
  }

  names(resource: Resource): Promise<string[]> {
    return this.list(resource, { metadataOnly: true }, ({ metadata }: RunObject) => metadata?.name);
  }

  /** The API server reads all of a namespace's Events for each list, however narrow. */
  events<Kept>(query: EventQuery, keep: (event: CoreV1Event) => Kept | undefined): Promise<Kept[]> {
    const { source, kind, name, reason, relevantOnly, metadataOnly } = query;
    const fields = { source, "involvedObject.kind": kind, "involvedObject.name": name, reason };
    const terms = [
      ...Object.entries(fields).flatMap(([field, value]) => (value ? `${field}=${value}` : [])),
      ...(relevantOnly ? ["Scheduled", "Created", USAGE_REASON] : []).map((routine) => `reason!=${routine}`),
    ];
    return this.list(EVENTS, { fieldSelector: terms.join(), metadataOnly }, keep);
  }

  /** A list in a namespace that does not exist is merely empty, so this is asked when nothing was found. */
  async checkNamespace(): Promise<void> {
    const { api, namespace: name } = this;
    if (!name || (await api.send({ verb: "get", resource: NAMESPACES, name })).status !== 404) return;
    const names = await new ClusterReader(api, undefined).names(NAMESPACES);
    const guess = suggest(name, names);
    throw new NotFoundError(`the cluster has no namespace "${name}"${guess ? `; did you mean ${guess}?` : ""}`);
  }

  /** RBAC answers first, so a user is forbidden even the kinds of an engine that is not installed. */
  private isServed({ apiVersion }: Resource): Promise<boolean> {
    const discovery = { verb: "get", resource: { apiVersion, plural: "" } } as const;
    return this.served.getOrInsertComputed(apiVersion, () =>
      this.api.send(discovery).then(({ status }) => status !== 404),
    );
  }

  private async read<T>(call: Call): Promise<T | undefined> {
    const reply = await this.api.send<T>({ ...call, namespace: this.namespace });
    if (reply.ok) return reply.body;
    if (isTransient(reply) && (reply.status < 500 || call.resource.apiVersion === CORE)) {
      const what = reply.status === 401 ? "does not accept the credentials" : "does not answer";
      throw new NoAnswerError(`the API server at ${this.api.access.server} ${what}: ${reply.message}`);
    }
    if (reply.status === 400) throw new UserError(`the API server refuses the request: ${reply.message}`);
    if (reply.status !== 404 && (await this.isServed(call.resource))) this.refusals.set(call.resource.plural, reply);
    else if (call.verb === "list") this.absent.add(call.resource.plural);
    return undefined;
  }
}
