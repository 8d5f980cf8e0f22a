import { join } from "node:path";
import { Cgroups } from "../../../../agent/node/sources/cgroups/cgroups.ts";
import { OomWatcher } from "../../../../agent/node/sources/cgroups/oom-watcher.ts";
import type { Facts } from "../../../../proto/observation.ts";
import { VirtualClock } from "../../virtual-clock.ts";
import { FakeTree, put, type scratch, UID } from "../fake-node.ts";
import { FakeKmsg } from "../kernel/fake-kmsg.ts";
import { cgroupfs } from "./layouts.ts";

class UnwatchableCgroups extends Cgroups {
  refuses = true;

  override memoryEventsFile(uid: string) {
    const file = super.memoryEventsFile(uid);
    return file && this.refuses ? `${file}.absent` : file;
  }
}

/** An `OomWatcher` on a made-up node whose counters move as the kernel's do. Container `f` is the sandbox. */
export class OomNode {
  readonly clock = new VirtualClock();
  readonly told: Facts["oomKills"][] = [];
  readonly problems: (string | undefined)[] = [];
  readonly tree: FakeTree;
  readonly vmstat: string;
  readonly kmsg: FakeKmsg | undefined;
  /** It has every watch of `memory.events` refused, so that the counters are polled, until `refuses` is unset. */
  readonly cgroups: UnwatchableCgroups;
  readonly watcher: OomWatcher;
  private readonly kills = new Map<string, number>();

  constructor({ folder, defer }: ReturnType<typeof scratch>, version: "v1" | "v2", kernelLog = false) {
    this.tree = new FakeTree(folder(), version);
    this.vmstat = join(folder(), "vmstat");
    this.kmsg = kernelLog ? new FakeKmsg(folder()) : undefined;
    this.writeTotals();
    this.start("f");
    this.cgroups = new UnwatchableCgroups(this.tree.dir, this.clock);
    this.watcher = new OomWatcher({
      cgroups: this.cgroups,
      clock: this.clock,
      kernelLog,
      vmstatFile: this.vmstat,
      kernelLogFile: this.kmsg?.file,
      onKills: (_uid, kills) => this.told.push(kills),
      onDegraded: (problem) => this.problems.push(problem),
    });
    defer(() => this.kmsg?.close());
    defer(() => this.watcher.stop());
  }

  start(...digits: string[]) {
    for (const digit of digits) this.tree.set(cgroupfs.container(UID, digit));
  }

  kill(digit: string) {
    this.kills.set(digit, (this.kills.get(digit) ?? 0) + 1);
    this.tree.set(cgroupfs.container(UID, digit), { kills: this.kills.get(digit) });
    this.writeTotals();
  }

  exit(...digits: string[]) {
    for (const digit of digits) this.tree.remove(cgroupfs.container(UID, digit));
  }

  private writeTotals() {
    const total = [...this.kills.values()].reduce((sum, kills) => sum + kills, 0);
    this.tree.set(cgroupfs.pod(UID), { kills: this.tree.layout === "v2" ? total : 0 });
    put(this.vmstat, `pgfault 1234\noom_kill ${total + 5}\nnuma_hit 99\n`);
  }
}
