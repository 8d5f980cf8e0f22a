import { MINUTE } from "../base/clock.ts";
import { Table } from "../base/table.ts";
import type { Kind } from "../model/kinds.ts";

/** Watches are not in step, so a piece can arrive before the run that it belongs to. */
const ORPHAN_MS = MINUTE;
/** How many deleted pods and expired Events are kept for runs that go on. */
const MOST_GONE = 30_000;

/** One thing that a verdict may rest on. */
export interface Piece {
  uid: string;
  type: "pod" | "event" | "reports" | "stem" | "log-end" | Kind;
  /** The UIDs or keys of what it belongs to. */
  owners: string[];
  /** Keys of what bears on it and may not be its own. */
  context?: string[];
  /** Trimmed, in JSON, which takes a fraction of the memory of a tree of objects. */
  json?: string;
  /** For a child run. Its `object` is absent if it was listed after its parent had ended, and must then be read. */
  child?: { namespace: string; name: string; object?: Uint8Array };
  /** It is yet to end. */
  isLive?: boolean;
  /** For a pod: it ended by itself, before anyone deleted it. */
  hasEnded?: boolean;
  /** For a pod: an agent is yet to say what it used. */
  lacksUsage?: boolean;
  /** For an Event that gives a pod's usage, that pod's UID. */
  measures?: string;
  /** It shows no trouble, so it goes first when there are too many. */
  isRoutine?: boolean;
  isGone?: boolean;
  /** An Event of a node or a claim, which any run may need. It is kept until it expires. */
  isShared?: boolean;
}

/** Keeps the pieces of each run until that run is recorded, even after the API server has deleted them. */
export class EvidencePool {
  private readonly pieces = new Table<Piece>();
  private orphanedAt = new Map<string, number>();

  /** `onChange` is given the UID or key of everything that a new or changed piece belongs to. */
  constructor(private readonly onChange: (key: string) => void) {}

  set(piece: Piece): void {
    this.pieces.set(piece.uid, piece.owners, piece);
    const keys = new Set(piece.owners);
    for (const key of keys) {
      this.onChange(key);
      for (const owner of this.pieces.find(key)?.owners ?? []) keys.add(owner);
    }
  }

  find(uid: string): Piece | undefined {
    return this.pieces.find(uid);
  }

  delete(uid: string): void {
    this.pieces.delete(uid);
  }

  /** All that belongs to the run of this UID or key, directly or not. */
  ownedBy(key: string): Piece[] {
    const found = new Set<Piece>();
    const keys = new Set([key]);
    for (const each of keys) {
      for (const piece of this.pieces.get(each)) {
        found.add(piece);
        keys.add(piece.uid).add(piece.measures ?? piece.uid);
      }
    }
    return [...found];
  }

  /** The same, with what bears on it. */
  about(key: string): Piece[] {
    const own = this.ownedBy(key);
    const context = new Set(own.flatMap((piece) => piece.context ?? []));
    return [...own, ...[...context].flatMap((each) => this.pieces.get(each))];
  }

  /** As `about`, and forgets the run. */
  take(key: string): Piece[] {
    const pieces = this.about(key);
    for (const { uid } of this.ownedBy(key)) this.delete(uid);
    return pieces;
  }

  /** Drops what belongs to none of these runs. */
  sweep(keys: Iterable<string>, nowMs: number): void {
    const wanted = new Set([...keys].flatMap((key) => this.about(key)));
    const orphanedAt = new Map<string, number>();
    for (const piece of this.pieces.all()) {
      if (wanted.has(piece) || (piece.isShared && !piece.isGone)) continue;
      const since = this.orphanedAt.get(piece.uid) ?? nowMs;
      if (nowMs - since < ORPHAN_MS) orphanedAt.set(piece.uid, since);
      else this.delete(piece.uid);
    }
    this.orphanedAt = orphanedAt;
    const gone = [...wanted].filter(({ isGone }) => isGone).sort((a, b) => Number(!a.isRoutine) - Number(!b.isRoutine));
    for (const { uid } of gone.slice(0, Math.max(0, gone.length - MOST_GONE))) this.delete(uid);
  }

  get size(): number {
    return this.pieces.size;
  }
}
