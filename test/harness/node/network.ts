import { mkdir, rename, symlink, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { nodeIp } from "./layout.ts";
import { cniPlugins } from "./tools.ts";

const wholeRange = { rangeStart: "10.244.0.2", rangeEnd: "10.244.1.254" };
const reloadMs = 300;

/** The pod network of one node, and the ways in which it fails. */
export class Network {
  constructor(private readonly dir: string) {}

  async install(): Promise<void> {
    for (const folder of ["cni/bin", "cni/conf"]) await mkdir(join(this.dir, folder), { recursive: true });
    for (const plugin of cniPlugins) await symlink(this.plugin(plugin), join(this.dir, "cni/bin", plugin));
    await this.writeRange(wholeRange, "w");
  }

  /** New sandboxes fail with `message`, as when a network plugin's daemon is down. Old ones can still be removed. */
  async break(message = "dial unix /run/cni/daemon.sock: connect: connection refused"): Promise<void> {
    const answer = join(this.dir, "cni/error.json");
    await writeFile(answer, JSON.stringify({ cniVersion: "0.4.0", code: 11, msg: message }));
    const script = `#!/bin/sh\n[ "$CNI_COMMAND" = ADD ] || exec '${this.plugin("bridge")}'\ncat '${answer}'\nexit 1\n`;
    await this.replaceBridge((path) => writeFile(path, script, { mode: 0o755 }));
  }

  async mend(): Promise<void> {
    await this.replaceBridge((path) => symlink(this.plugin("bridge"), path));
  }

  /** Moves new pods to a range of `free` addresses. Pods that have an address keep it. */
  async shrink(free = 0): Promise<void> {
    // A range cannot be empty, so its first address is marked as taken.
    const leases = join(this.dir, "var/lib/cni/networks/pods");
    await mkdir(leases, { recursive: true });
    await writeFile(join(leases, "10.244.2.1"), "taken");
    await this.writeRange({ rangeStart: "10.244.2.1", rangeEnd: `10.244.2.${1 + free}` });
    await Bun.sleep(reloadMs);
  }

  async restore(): Promise<void> {
    await this.writeRange(wholeRange);
    await Bun.sleep(reloadMs);
  }

  private plugin(name: string): string {
    return join(this.dir, "plugins", name);
  }

  private async replaceBridge(make: (path: string) => Promise<void>): Promise<void> {
    const next = join(this.dir, "cni/next");
    await make(next);
    await rename(next, join(this.dir, "cni/bin/bridge"));
  }

  /** containerd misses a file renamed into place and chokes on an empty one, hence one write of a fixed length. */
  private writeRange(range: typeof wholeRange, flag = "r+"): Promise<void> {
    const ranges = [[{ subnet: "10.244.0.0/22", gateway: nodeIp, ...range }]];
    const ipam = { type: "host-local", ranges, routes: [{ dst: "0.0.0.0/0" }] };
    const config = { cniVersion: "0.4.0", name: "pods", plugins: [{ type: "bridge", bridge: "node0", ipam }] };
    return writeFile(join(this.dir, "cni/conf/pods.conflist"), JSON.stringify(config).padEnd(512), { flag });
  }
}
