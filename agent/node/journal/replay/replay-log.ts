import type { Checkpoint, Conclusion } from "../../../../proto/journal.ts";
import type { PodSnapshot } from "../../../../proto/snapshot.ts";
import { plural } from "../../../base/text.ts";
import type { AgentLifetime } from "./agent-lifetime.ts";

/** Where the replay had to assume something, or can say no more. */
export interface Note {
  kind: "note";
  uid?: string;
  text: string;
}

export type ReplayEntry = (Conclusion | Note) & { time: number };

export type Divergence = "ended-in-replay" | "ended-live";

type PodSummary = Pick<PodSnapshot, "uid" | "name" | "namespace" | "owner" | "phase">;

/** Each pod as the recording last shows it. It is kept as JSON, which takes less memory than its objects. */
class SeenPods {
  private readonly byUid = new Map<string, string>();

  get size(): number {
    return this.byUid.size;
  }

  get(uid: string): PodSummary | undefined {
    const json = this.byUid.get(uid);
    return json && JSON.parse(json);
  }

  add({ uid, name, namespace, owner, phase }: PodSnapshot): void {
    this.byUid.set(uid, JSON.stringify({ uid, name, namespace, owner, phase }));
  }
}

/** The results of a replay, over all the agent's runs in the recording. */
export class ReplayLog {
  /** Those that have not been taken yet. */
  readonly steps: ReplayEntry[] = [];
  readonly pods = new SeenPods();
  /** The pods that the live agent or the replay has ended, but not both. The recording says no more about them. */
  readonly diverged = new Map<string, Divergence>();
  private readonly noted = new Set<string>();

  note(uid: string | undefined, time: number, text: string): void {
    if (!this.noted.has(`${uid}/${text}`)) this.steps.push({ kind: "note", uid, time, text });
    this.noted.add(`${uid}/${text}`);
  }

  noteHoles({ start, missing }: AgentLifetime): void {
    const note = (text: string): void => this.note(undefined, start.time, text);
    if (start.kind === "checkpoint") note("The start of this run has been dropped, so waits under way begin anew.");
    if (missing > 0) note(`This run lacks ${plural(missing, "record")}. Progress and healthy pods are dropped first.`);
  }

  close(memory: Checkpoint, time: number): void {
    for (const [uid, how] of this.diverged) {
      const phase = this.pods.get(uid)?.phase;
      if (how !== "ended-in-replay" || (phase !== "Succeeded" && phase !== "Running")) continue;
      this.note(uid, time, `These rules end this pod, and the recording last shows it ${phase}.`);
    }
    for (const [uid, { decision }] of Object.entries(memory.pods)) {
      if (decision?.verdict === "wait") this.note(uid, time, "The recording ends before this wait does.");
    }
  }
}
