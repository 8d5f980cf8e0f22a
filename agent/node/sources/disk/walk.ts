import { type Entry, Folder } from "./folder.ts";

/** The entries of a volume that are counted. Each that is read costs the agent's cgroup a cached inode. */
export const MOST_ENTRIES = 500_000;
/** Each level holds a descriptor. */
export const DEEPEST = 64;
/** Folders, and files of this size, are remembered, so that one that is moved or linked meanwhile counts once. */
const LARGE_BYTES = 2 ** 20;
const MOST_REMEMBERED = 20_000;

/**
 * Adds up the blocks below each folder in a root, as the kubelet does: a hard link counts once, and no link or mount is
 * followed. It goes one entry at a time, so that its caller decides how long to keep at it.
 */
export class Walk {
  /** By the name of each folder in the root. */
  readonly bytes = new Map<string, number>();
  /** The root is there. */
  readonly exists: boolean;
  /** Something was too deep, too numerous or unreadable, so there may be more. */
  isCut: boolean;
  entries = 0;
  /** Those of the root itself, mounts included. */
  rootEntries = 0;
  private readonly open: Folder[] = [];
  private readonly remembered = new Set<number>();
  private readonly device: number | undefined;
  private top = { name: "", bytes: 0, lastEntry: 0 };

  constructor(
    root: string,
    private readonly mostEntries: number = MOST_ENTRIES,
  ) {
    const folder = Folder.open(root);
    this.exists = typeof folder !== "string";
    this.isCut = folder === "unreadable";
    if (typeof folder === "string") return;
    this.open.push(folder);
    this.device = folder.own.device;
  }

  /** Returns false once there is nothing left to read. */
  step(): boolean {
    const { open } = this;
    const folder = open[open.length - 1];
    if (!folder) return false;
    this.entries += 1;
    const isOver = open.length > 1 && this.entries > this.top.lastEntry;
    const entry = isOver ? "unreadable" : folder.next();
    if (open.length === 1 && typeof entry !== "string") this.rootEntries += 1;
    if (entry === "unreadable") this.isCut = true;
    if (entry === "unreadable" || entry === "end") this.leave();
    else if (entry !== "gone" && this.isOwn(entry)) {
      if (entry.isFolder) this.enter(folder);
      else if (open.length > 1) this.top.bytes += this.weigh(entry);
    }
    return true;
  }

  /** Keeps what has been counted so far. Returns whether there was more to read. */
  abandon(): boolean {
    const isUnfinished = this.open.length > 0;
    while (this.open.length > 0) this.leave();
    return isUnfinished;
  }

  /** Before Linux 5.8 only its device tells a mount. */
  private isOwn({ isMount, device }: Entry): boolean {
    return !isMount && device === this.device;
  }

  private enter(parent: Folder): void {
    const folder = this.open.length > DEEPEST ? "unreadable" : parent.openEntry();
    if (folder === "unreadable") this.isCut = true;
    if (typeof folder === "string") return;
    // It is judged again, since the name may have passed to something else since it was listed.
    if (!this.isOwn(folder.own) || this.remember(folder.own) === "known") {
      folder.close();
      return;
    }
    if (this.open.length === 1)
      this.top = { name: parent.entryName, bytes: 0, lastEntry: this.entries + this.mostEntries };
    this.top.bytes += folder.own.bytes;
    this.open.push(folder);
  }

  private leave(): void {
    this.open.pop()?.close();
    if (this.open.length === 1) this.bytes.set(this.top.name, Math.round(this.top.bytes));
  }

  /** A volume is a mount in its container, so all of a file's links lie in it, and their shares add up to the whole. */
  private weigh(file: Entry): number {
    const state = file.bytes >= LARGE_BYTES ? this.remember(file) : "no room";
    return state === "known" ? 0 : state === "new" ? file.bytes : file.bytes / Math.max(1, file.links);
  }

  private remember({ inode }: Entry): "known" | "new" | "no room" {
    if (this.remembered.has(inode)) return "known";
    if (this.remembered.size >= MOST_REMEMBERED) return "no room";
    this.remembered.add(inode);
    return "new";
  }
}
