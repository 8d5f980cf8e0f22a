import { statfsSync, statSync } from "node:fs";
import { orUndefined } from "../../../base/errors.ts";

/** The file systems that hold the pods' emptyDirs and logs. While their use stands still, so does every pod's. */
export class NodeDisk {
  usedBytes = 0;
  /** All that `usedBytes` has risen and fallen by. */
  movedBytes = 0;
  /** The size of the first. */
  sizeBytes: number | undefined;
  private readonly folders: string[];

  constructor(folders: string[]) {
    const byDevice = Map.groupBy(folders, (folder) => orUndefined(() => statSync(folder).dev));
    this.folders = [...byDevice].flatMap(([device, [folder]]) => (device !== undefined && folder) || []);
    this.read();
  }

  read(): void {
    let usedBytes = 0;
    for (const folder of this.folders) {
      const { blocks = 0, bfree = 0, bsize = 0 } = orUndefined(() => statfsSync(folder)) ?? {};
      this.sizeBytes ??= blocks * bsize || undefined;
      usedBytes += (blocks - bfree) * bsize;
    }
    this.movedBytes += Math.abs(usedBytes - this.usedBytes);
    this.usedBytes = usedBytes;
  }
}
