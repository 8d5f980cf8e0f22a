import { type FSWatcher, watch } from "node:fs";
import { type Clock, SECOND } from "../../../base/clock.ts";
import { briefOf, codeOf } from "../../../base/errors.ts";
import { type FileState, readTail } from "../volumes/volume-file.ts";

const POD_DEPTH = 1;
const VOLUME_DEPTH = 4;
const MAX_WAKES_A_SECOND = 12;

/** Watches one file and the folders on its path with inotify, until the first change. It keeps no file open. */
export class FileWatcher {
  /** The code with which inotify last refused a watch. */
  refusal: string | undefined;
  private watchers: FSWatcher[] = [];
  private wasThere = false;
  private wakes = 0;
  private countedSince = -Infinity;

  constructor(
    private readonly podsDir: string,
    private readonly names: string[],
    private readonly clock: Clock,
    /** `file`: the file itself changed. `path`: a folder on its path did, or there are too many events to follow. */
    private readonly onChange: (what: "file" | "path") => void,
  ) {}

  get isArmed(): boolean {
    return this.watchers.length > 0;
  }

  /** Watches each folder before it looks into it, so that no change falls between. It may fail to arm. */
  armAndRead(): FileState {
    this.disarm();
    if (this.isOverBudget()) return readTail(this.podsDir, this.names);
    // While the file is there, the folders above its volume need no watch, and each watch has a cost.
    const file = this.wasThere ? this.armFrom(VOLUME_DEPTH) : undefined;
    if (file?.kind === "file") return file;
    this.disarm();
    return this.armFrom(0);
  }

  disarm(): void {
    for (const watcher of this.watchers) watcher.close();
    this.watchers = [];
  }

  private armFrom(firstDepth: number): FileState {
    this.refusal = undefined;
    const depths: number[] = [];
    let failed = false;
    const file = readTail(this.podsDir, this.names, (handle, next, depth) => {
      if (depth < firstDepth) return;
      failed ||= !this.watchFolder(handle, next, depth);
      depths.push(depth);
    });
    if (failed || file.kind === "error") this.disarm();
    this.watchers = this.watchers.filter((watcher, index) => {
      const depth = firstDepth + index;
      // A mount over the volume raises no event, but the kubelet then writes in the pod's folder to start a container.
      const isNeeded =
        depth >= VOLUME_DEPTH || depth === depths.at(-1) || (depth === POD_DEPTH && file.kind !== "file");
      if (!isNeeded) watcher.close();
      return isNeeded;
    });
    this.wasThere = file.kind === "file";
    return file;
  }

  private watchFolder(handle: string, next: string, depth: number): boolean {
    try {
      const watcher = watch(handle, (_event, name) => {
        if (!this.watchers.includes(watcher)) return;
        this.wakes += 1;
        if (name === next && depth === this.names.length - 1) this.notify("file");
        else if (this.isOverBudget() || !name || name === next || depth === POD_DEPTH) this.notify("path");
      });
      watcher.on("error", () => this.notify("path"));
      this.watchers.push(watcher);
      return true;
    } catch (error) {
      if (codeOf(error) !== "ENOENT") this.refusal = briefOf(error);
      return false;
    }
  }

  private notify(what: "file" | "path"): void {
    this.disarm();
    this.onChange(what);
  }

  /** A workload can raise events without end, on other files too. Past its allowance, polling is cheaper. */
  private isOverBudget(): boolean {
    const now = this.clock.now();
    if (now - this.countedSince >= SECOND) {
      this.countedSince = now;
      this.wakes = 0;
    }
    return this.wakes >= MAX_WAKES_A_SECOND;
  }
}
