import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { argo } from "../../../../agent/engines/argo/index.ts";
import { Cgroups } from "../../../../agent/node/sources/cgroups/cgroups.ts";
import { ProgressFiles } from "../../../../agent/node/sources/progress/progress-files.ts";
import type { ProgressSample } from "../../../../agent/node/sources/progress/sampler.ts";
import type { PodSnapshot } from "../../../../proto/snapshot.ts";
import { eventually } from "../../../harness/wait.ts";
import { VirtualClock } from "../../virtual-clock.ts";
import { cgroupfs } from "../cgroups/layouts.ts";
import { FakeTree, OTHER_UID, podWith, put, running, type scratch, UID } from "../fake-node.ts";

/** `ProgressFiles` on real folders and virtual time, with a pod whose container `a` runs. */
export class ProgressNode {
  readonly clock = new VirtualClock();
  readonly samples: ProgressSample[] = [];
  readonly problems: (string | undefined)[] = [];
  readonly kubeletDir: string;
  readonly tree: FakeTree;
  readonly files: ProgressFiles;
  readonly pod: PodSnapshot;
  readonly volume: string;
  readonly file: string;
  changes = 0;
  private markerChanged = false;

  constructor({ folder, defer }: ReturnType<typeof scratch>, path = ["progress"], readByArgo?: true) {
    this.kubeletDir = folder();
    this.tree = new FakeTree(folder(), "v2");
    this.tree.set(cgroupfs.container(UID, "a"));
    this.pod = podWith([running("a")], { progressFile: { volume: "work", path, readByArgo } });
    this.volume = this.volumeOf(UID);
    this.file = join(this.volume, ...path);
    mkdirSync(this.volumeOf(OTHER_UID), { recursive: true });
    this.files = new ProgressFiles({
      kubeletDir: this.kubeletDir,
      cgroups: new Cgroups(this.tree.dir, this.clock),
      clock: this.clock,
      crashesExecutor: argo.progressCrash.isIn,
      onChange: (uid) => {
        if (uid === UID) this.changes += 1;
        else this.markerChanged = true;
      },
      onSample: (uid, reading) => uid === UID && this.samples.push(reading),
      onDegraded: (problem) => this.problems.push(problem),
    });
    defer(() => this.files.stop());
  }

  /** Follows the pod, whose volume is there and empty. */
  start() {
    mkdirSync(this.volume, { recursive: true });
    this.files.follow(this.pod);
    return this;
  }

  read() {
    this.files.read(UID);
    return this.samples.at(-1);
  }

  /** Waits for every inotify event so far: they arrive in order, and this raises one more, on another pod. */
  async settle() {
    this.markerChanged = false;
    this.files.follow(podWith([], { uid: OTHER_UID, progressFile: { volume: "work", path: ["marker"] } }));
    this.files.read(OTHER_UID);
    this.markerChanged = false;
    put(join(this.volumeOf(OTHER_UID), "marker"), "");
    await eventually(() => this.markerChanged, { timeoutMs: 4000 });
    this.files.drop(OTHER_UID);
  }

  async write(content: string) {
    put(this.file, content);
    await this.settle();
  }

  private volumeOf(uid: string) {
    return join(this.kubeletDir, "pods", uid, "volumes/kubernetes.io~empty-dir/work");
  }
}
