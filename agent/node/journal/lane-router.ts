import type { Checkpoint, Entry } from "../../../proto/journal.ts";
import { SECOND } from "../../base/clock.ts";
import { FACTS } from "../catalog.ts";

/** A pod's whole life is about this many snapshots. */
const MAX_BUFFERED_SNAPSHOTS = 8;

export interface Routing {
  notable: Buffer[];
  routine?: Buffer;
}

interface PodFrames {
  troubled: boolean;
  goneAt?: number;
  /** The last snapshot, and the last reading of each fact. */
  latest: Map<string, Buffer>;
  /** The frames that only the routine lane has so far, and that the notable lane needs if the pod gets into trouble. */
  bufferedSnapshots: Buffer[];
  buffered: Map<string, Buffer>;
}

/** Chooses each record's lane. At a pod's first sign of trouble, its earlier records are copied to the notable lane. */
export class LaneRouter {
  private readonly pods = new Map<string, PodFrames>();
  private readonly ofNode = new Map<string, Buffer>();
  private troubledBefore: Set<string>;
  private isFresh: boolean | undefined;

  constructor(restored: Checkpoint) {
    const troubled = Object.entries(restored.pods).filter(([, pod]) => pod.findings.length > 0 || pod.ending);
    this.troubledBefore = new Set(troubled.map(([uid]) => uid));
  }

  route(entry: Entry, frame: Buffer, at: number): Routing {
    if (!("uid" in entry) || entry.uid === undefined) return this.routeNode(entry, frame);
    const pod = entry.kind === "pod" ? this.open(entry.uid) : this.pods.get(entry.uid);
    if (!pod) return entry.kind === "fact" ? { notable: [], routine: frame } : { notable: [frame] };
    const key = entry.kind === "fact" ? entry.name : entry.kind;
    if (entry.kind === "pod" || entry.kind === "fact") pod.latest.set(key, frame);
    if (entry.kind === "gone") pod.goneAt = at;
    const retention = retentionOf(entry);
    if (retention === "trouble" || (pod.troubled && entry.kind === "gone"))
      return { notable: [...promote(pod), frame] };
    if (pod.troubled && retention !== "sample") return { notable: [frame] };
    if (entry.kind === "pod") pod.bufferedSnapshots = [...pod.bufferedSnapshots, frame].slice(-MAX_BUFFERED_SNAPSHOTS);
    else pod.buffered.set(key, frame);
    return { notable: [], routine: frame };
  }

  /** The latest frames of the node and its pods, with which a new file starts so that older files can be dropped. */
  latestFrames(which: "troubled" | "healthy"): Buffer[] {
    const pods = [...this.pods.values()].filter(
      ({ troubled, goneAt }) => goneAt === undefined && troubled === (which === "troubled"),
    );
    return [...this.ofNode.values(), ...pods.flatMap((pod) => [...pod.latest.values()])];
  }

  /** A deleted pod's findings follow its `gone` at once, and need its frames until then. */
  forgetGone(now: number): void {
    for (const [uid, pod] of this.pods) if (now - (pod.goneAt ?? now) >= SECOND) this.pods.delete(uid);
  }

  private routeNode(entry: Entry, frame: Buffer): Routing {
    if (entry.kind === "view" || entry.kind === "node") this.ofNode.set(entry.kind, frame);
    if (entry.kind !== "view") return { notable: [frame] };
    const hasChanged = entry.fresh !== this.isFresh;
    this.isFresh = entry.fresh;
    if (entry.fresh) this.troubledBefore.clear();
    return hasChanged ? { notable: [frame] } : { notable: [], routine: frame };
  }

  private open(uid: string): PodFrames {
    let pod = this.pods.get(uid);
    if (!pod) {
      pod = { troubled: this.troubledBefore.has(uid), latest: new Map(), bufferedSnapshots: [], buffered: new Map() };
      this.pods.set(uid, pod);
    }
    pod.goneAt = undefined;
    return pod;
  }
}

function promote(pod: PodFrames): Buffer[] {
  const frames = [...pod.bufferedSnapshots, ...pod.buffered.values()];
  pod.troubled = true;
  pod.bufferedSnapshots = [];
  pod.buffered.clear();
  return frames;
}

function retentionOf(entry: Entry): "trouble" | "evidence" | "sample" {
  if (entry.kind === "fact") return FACTS[entry.name].retention?.(entry.value) ?? "evidence";
  if (entry.kind === "reported") return entry.channel === "wake" || entry.channel === "log" ? "trouble" : "evidence";
  return entry.kind === "pod" || entry.kind === "gone" ? "evidence" : "trouble";
}
