import type { V1Pod } from "@kubernetes/client-node";
import type { Observation } from "../../../../proto/observation.ts";
import type { PodSnapshot } from "../../../../proto/snapshot.ts";
import type { Clock } from "../../../base/clock.ts";
import type { OnFault } from "../../../base/errors.ts";
import { PODS } from "../../../base/resources.ts";
import type { Api } from "../../../kube/api.ts";
import { scopesOf } from "../../../kube/call.ts";
import type { Failure } from "../../../kube/reply.ts";
import { Watch } from "../../../kube/watch.ts";
import { type WrittenFields, writtenFieldsOf } from "../../../kube/written-fields.ts";
import { reservedMemory } from "../../../model/pod-request.ts";

export interface FeedOptions {
  api: Api;
  clock: Clock;
  node: string;
  /** Empty means all. */
  namespaces: readonly string[];
  observe(observation: Observation): void;
  snapshotOf(pod: V1Pod): PodSnapshot | undefined;
  destinationsOf(pod: PodSnapshot): { progressAnnotation: string };
  onFault: OnFault;
  /** Called for a pod in which only fields that the agent writes have changed. */
  onFieldsChanged?(uid: string): void;
  /** Called when a watch fails, and with nothing once every watch is up. */
  onFailure(failure: Failure | undefined): void;
}

interface FedPod {
  pod: PodSnapshot;
  fields: WrittenFields;
}

interface PodSummary {
  uid: string;
  name?: string;
  namespace?: string;
  createdAt: number;
  reservedBytes?: number;
  /** `null` for a pod that is not a step. Absent for one that could not be read. */
  step?: FedPod | null;
}

/** Turns this node's pod watches into observations, and passes on only what has changed. */
export class PodFeed {
  private readonly known = new Map<string, FedPod>();
  /** Each pod that the watches have shown, steps or not, by UID. */
  private readonly shown = new Map<string, Pick<PodSummary, "namespace" | "reservedBytes">>();
  private readonly watches: Watch<V1Pod, PodSummary>[];
  private readonly up = new Set<Watch<V1Pod, PodSummary>>();

  constructor(private readonly options: FeedOptions) {
    const { api, clock, node, namespaces } = options;
    this.watches = scopesOf(namespaces).map((namespace) => {
      const watch: Watch<V1Pod, PodSummary> = new Watch(
        api,
        clock,
        // It is not paged, since pages from etcd would each scan the whole cluster's pods.
        { resource: PODS, namespace, query: { fieldSelector: `spec.nodeName=${node}` } },
        {
          summarise: (pod) => this.summarise(pod),
          listed: (pods) => this.listed(pods, namespace),
          changed: (pod) => this.changed(pod),
          deleted: (pod) => {
            this.changed(pod);
            this.forget(pod.uid);
            this.shown.delete(pod.uid);
          },
          up: () => this.setState(watch, undefined),
          down: (failure) => this.setState(watch, failure),
        },
      );
      return watch;
    });
  }

  get isUp(): boolean {
    return this.up.size === this.watches.length;
  }

  /** When the quietest watch last heard from the server. */
  get heardAt(): number {
    return Math.min(...this.watches.map((watch) => watch.heardAt));
  }

  /** Whether the watches cover every namespace, and so should show every pod on the node. */
  get coversNode(): boolean {
    return this.options.namespaces.length === 0;
  }

  hasSeen(uid: string): boolean {
    return this.shown.has(uid);
  }

  writtenFieldsOf(uid: string): WrittenFields | undefined {
    return this.known.get(uid)?.fields;
  }

  reservations(): Iterable<[uid: string, bytes: number]> {
    return this.shown.entries().map(([uid, { reservedBytes = 0 }]) => [uid, reservedBytes]);
  }

  async run(signal: AbortSignal): Promise<void> {
    await Promise.all(this.watches.map((watch) => watch.run(signal)));
  }

  /** For when a live read shows that the watch has fallen behind. */
  reconnect(): void {
    for (const watch of this.watches) watch.drop("the watch has fallen behind");
  }

  /** For when silence is suspect. Resolves once each watch that has been silent this long is known to be up or down. */
  async renewAfter(silenceMs: number): Promise<void> {
    await Promise.all(this.watches.map((watch) => watch.renewAfter(silenceMs)));
  }

  private setState(watch: Watch<V1Pod, PodSummary>, failure: Failure | undefined): void {
    const wasUp = this.isUp;
    if (failure) this.up.delete(watch);
    else this.up.add(watch);
    const { observe, api, onFailure } = this.options;
    if (this.isUp !== wasUp) observe({ kind: "view", fresh: this.isUp, serverTime: api.serverTime });
    if (failure || this.isUp) onFailure(failure);
  }

  private summarise(object: V1Pod): PodSummary {
    const { snapshotOf, destinationsOf, onFault } = this.options;
    const { uid = "", name, namespace, creationTimestamp } = object.metadata ?? {};
    const summary: PodSummary = { uid, name, namespace, createdAt: new Date(creationTimestamp ?? 0).getTime() };
    try {
      summary.reservedBytes = reservedMemory(object);
      const pod = snapshotOf(object);
      summary.step = pod ? { pod, fields: writtenFieldsOf(object, destinationsOf(pod).progressAnnotation) } : null;
    } catch (error) {
      onFault(error, summary);
    }
    return summary;
  }

  private listed(pods: PodSummary[], namespace: string | undefined): void {
    const present = new Set(pods.map(({ uid }) => uid));
    for (const [uid, { namespace: itsNamespace }] of this.shown) {
      if (present.has(uid) || (namespace && itsNamespace !== namespace)) continue;
      this.forget(uid);
      this.shown.delete(uid);
    }
    // Oldest first, as a watch would have shown them.
    for (const pod of pods.sort((a, b) => a.createdAt - b.createdAt)) this.changed(pod);
  }

  private changed(summary: PodSummary): void {
    this.shown.set(summary.uid, { namespace: summary.namespace, reservedBytes: summary.reservedBytes });
    try {
      if (summary.step) this.take(summary.uid, summary.step);
      else if (summary.step === null) this.forget(summary.uid);
    } catch (error) {
      this.options.onFault(error, summary);
    }
  }

  private take(uid: string, { pod, fields }: FedPod): void {
    const before = this.known.get(uid);
    const isSame = before !== undefined && Bun.deepEquals(before.pod, pod);
    this.known.set(uid, { pod: isSame ? before.pod : pod, fields });
    if (!isSame) this.options.observe({ kind: "pod", uid, pod });
    else if (!Bun.deepEquals(before.fields, fields)) this.options.onFieldsChanged?.(uid);
  }

  private forget(uid: string): void {
    if (this.known.delete(uid)) this.options.observe({ kind: "gone", uid });
  }
}
