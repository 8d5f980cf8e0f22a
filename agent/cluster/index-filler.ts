import type { CoreV1Event, V1Pod } from "@kubernetes/client-node";
import { orUndefined } from "../base/errors.ts";
import type { Keep } from "../base/packed.ts";
import { PODS } from "../base/resources.ts";
import { readerFor } from "../engines/readers.ts";
import { type Kind, POD, type RunId } from "../model/kinds.ts";
import type { Companion, Requirement, RunObject } from "../model/run.ts";
import { RunIndex } from "../runs/run-index.ts";
import { anyPodOf, runPodOf } from "../runs/run-pod.ts";
import { ClusterReader, type EventQuery, selectByLabel } from "./cluster-reader.ts";

/** Lists objects into an index. */
export class IndexFiller {
  readonly index: RunIndex;
  private hasAllPods = false;

  /** `lastSeen` stands in for an object that has been deleted since. */
  constructor(
    readonly cluster: ClusterReader,
    private readonly lastSeen?: RunId & { object: RunObject },
    newKeep?: () => Keep,
  ) {
    this.index = new RunIndex(cluster.refusals, newKeep);
  }

  /** Resolves to whether the object exists. */
  async object({ kind, name }: RunId): Promise<boolean> {
    const { lastSeen } = this;
    const kept = lastSeen?.kind === kind && lastSeen.name === name ? lastSeen.object : undefined;
    const object = (await this.cluster.get<RunObject>(kind.resource, name)) ?? kept;
    const pod = kind === POD && object && anyPodOf(object, this.cluster.snapshotOf);
    if (pod) this.index.addPod(pod);
    else if (object) this.index.addObject(kind, object);
    return !!object;
  }

  objects(kind: Kind, labelSelector: string | undefined, isWanted?: (object: RunObject) => boolean): Promise<unknown> {
    return this.cluster.list(kind.resource, { labelSelector }, (object: RunObject) => {
      if (isWanted?.(object) ?? true) this.index.addObject(kind, object);
    });
  }

  /** The objects that these runs' readers ask for besides, with one list for each kind. */
  companions(runs: Iterable<{ kind: Kind; object: RunObject }>): Promise<unknown> {
    const uids = new Set<string | undefined>();
    const wanted: Companion[] = [];
    const required = new Map<string, Requirement>();
    for (const { kind, object } of runs) {
      uids.add(object.metadata?.uid);
      wanted.push(...(readerFor(kind)?.companions?.(object) ?? []));
      for (const each of this.listRequired(kind, object)) required.set(each.resource.plural, each);
    }
    const isTheirs = ({ metadata }: RunObject): boolean =>
      !!metadata?.ownerReferences?.some(({ uid }) => uids.has(uid));
    const lists = [...Map.groupBy(wanted, ({ kind }) => kind)].map(([kind, [first, ...others]]) =>
      this.objects(kind, others.length > 0 ? undefined : first?.labelSelector, isTheirs),
    );
    return Promise.all([...lists, ...required.values().map((each) => this.names(each))]);
  }

  private listRequired(kind: Kind, object: RunObject): Requirement[] {
    // The verdict warns of a malformed object.
    return orUndefined(() => readerFor(kind)?.listRequired?.(object, this.cluster.api.serverTime)) ?? [];
  }

  private async names({ resource, isGlobal }: Requirement): Promise<void> {
    const reader = new ClusterReader(this.cluster.api, isGlobal ? undefined : this.cluster.namespace);
    const objects = await reader.list<RunObject>(resource, { metadataOnly: true });
    if (reader.refusals.size === 0) this.index.setNames(resource, objects);
  }

  async pods(labelSelector: string | undefined): Promise<void> {
    if (!this.hasAllPods) await this.cluster.list(PODS, { labelSelector }, (object: V1Pod) => this.addPod(object));
  }

  /** Lists every pod, after which `pods` lists no more. Resolves to what `keep` makes of them. */
  async allPods<Kept>(keep: (pod: V1Pod) => Kept | undefined): Promise<Kept[]> {
    const kept = await this.cluster.list(PODS, {}, (object: V1Pod) => {
      this.addPod(object);
      return keep(object);
    });
    this.hasAllPods = true;
    return kept;
  }

  private addPod(object: V1Pod): void {
    const pod = runPodOf(object, this.cluster.snapshotOf);
    if (pod) this.index.addPod(pod);
  }

  /** The kept reports of these kinds: those of one run, or all. */
  reports(kinds: readonly Kind[], name?: string): Promise<unknown> {
    const lists = kinds
      .flatMap(({ reports }) => reports ?? [])
      .map(({ resource, label }) => {
        const options = { labelSelector: name ? selectByLabel(label, name) : label, metadataOnly: true };
        return this.cluster.list(resource, options, (object: RunObject) => this.index.addReports(object));
      });
    return Promise.all(lists);
  }

  events(
    query: EventQuery,
    isWanted?: (event: CoreV1Event) => boolean,
    cluster: ClusterReader = this.cluster,
  ): Promise<unknown> {
    return cluster.events(query, (event) => {
      if (isWanted?.(event) ?? true) this.index.addEvent(event);
    });
  }
}
