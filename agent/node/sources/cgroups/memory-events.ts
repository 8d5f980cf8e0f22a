import { type FSWatcher, watch } from "node:fs";
import { orUndefined } from "../../../base/errors.ts";
import { readOomKills } from "./counter.ts";

/** The kernel also notifies whenever a pod touches its limit, as one that fills the page cache does 100 times a second. */
const MAX_WAKES = 30;

interface Watch {
  watcher: FSWatcher;
  kills: number | undefined;
  wakes: number;
}

/** Watches pods' `memory.events` files with inotify. A pod whose watch is refused or lost is the caller's to poll. */
export class MemoryEvents {
  private readonly watches = new Map<string, Watch>();

  /** `onChange` is called when a pod's count of OOM kills has changed, and when its watch is lost. */
  constructor(private readonly onChange: (uid: string) => void) {}

  get size(): number {
    return this.watches.size;
  }

  has(uid: string): boolean {
    return this.watches.has(uid);
  }

  /** Whether the watch was granted. A kill from before it gives no call. */
  add(uid: string, file: string): boolean {
    const watcher = orUndefined(() => watch(file, () => this.wake(uid, file)).on("error", () => this.lose(uid)));
    if (watcher) this.watches.set(uid, { watcher, kills: readOomKills(file), wakes: 0 });
    return !!watcher;
  }

  remove(uid: string): void {
    this.watches.get(uid)?.watcher.close();
    this.watches.delete(uid);
  }

  /** A watch that wakes more than `MAX_WAKES` times between two calls is given up. */
  resetWakes(): void {
    for (const each of this.watches.values()) each.wakes = 0;
  }

  private wake(uid: string, file: string): void {
    const current = this.watches.get(uid);
    if (!current) return;
    const before = current.kills;
    current.kills = readOomKills(file);
    current.wakes += 1;
    if (current.kills === undefined || current.wakes > MAX_WAKES) this.lose(uid);
    else if (current.kills !== before) this.onChange(uid);
  }

  private lose(uid: string): void {
    this.remove(uid);
    this.onChange(uid);
  }
}
