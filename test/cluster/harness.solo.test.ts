import { expect, test } from "bun:test";
import { existsSync, mkdtempSync, readdirSync, readlinkSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { Cluster, eventually, eventuallyPasses, uniqueName } from "../harness/index.ts";
import { readCgroups, readOrEmpty } from "../harness/node/instance.ts";
import { whyNoCluster } from "../harness/node/layout.ts";

const harness = resolve(import.meta.dir, "../harness");
const nodeTest = test.skipIf(whyNoCluster() !== undefined);

function namespaceOf(pid) {
  try {
    return readlinkSync(`/proc/${pid}/ns/pid`);
  } catch {
    return undefined;
  }
}

const owner = (name) => `await new (await import("${harness}/cluster.ts")).Cluster("${name}").up()`;
const endings = {
  "Ctrl-C during `up`": [(name) => [join(harness, "cli.ts"), "up", name], "SIGINT"],
  "kill -9 of the process that owns it": [(name) => ["-e", owner(name)], "SIGKILL"],
};

for (const [ending, [args, signal]] of Object.entries(endings)) {
  nodeTest(
    `a cluster leaves no process, mount, cgroup or folder after ${ending}`,
    async () => {
      const cluster = new Cluster(uniqueName("leak"));
      const child = Bun.spawn([process.execPath, ...args(cluster.name)], { stderr: "ignore" });
      try {
        await eventually(() => cluster.log("containerd") && cluster.log("etcd"), { timeoutMs: 240_000 });
        const cgroups = readCgroups(cluster.dir);
        const members = readdirSync("/proc").filter(
          (pid) => namespaceOf(pid) === namespaceOf(readOrEmpty(join(cluster.dir, "init.pid"))),
        );
        expect(members.length).toBeGreaterThan(2);
        expect(cgroups.filter(existsSync)).not.toEqual([]);

        child.kill(signal);
        await child.exited;
        await eventually(() => !existsSync(cluster.dir));
        await eventuallyPasses(() => expect(members.filter(namespaceOf)).toEqual([]));
        expect(cgroups.filter(existsSync)).toEqual([]);
        expect(readOrEmpty("/proc/self/mounts")).not.toContain(cluster.name);
      } finally {
        child.kill("SIGKILL");
        await cluster.down();
      }
    },
    360_000,
  );
}

nodeTest(
  "with nothing cached and no installer, `up` names each program that is missing",
  async () => {
    const dir = mkdtempSync(join(tmpdir(), "stepwarden-bare-"));
    try {
      for (const name of ["bash", "flock", "mount", "nsenter", "openssl", "setpriv", "tar", "umount", "unshare"]) {
        symlinkSync(Bun.which(name), join(dir, name));
      }
      const env = { PATH: dir, STEPWARDEN_CACHE: join(dir, "cache") };
      const child = Bun.spawn([process.execPath, join(harness, "cli.ts"), "up", "bare"], { env, stderr: "pipe" });
      const message = await child.stderr.text();
      expect(await child.exited).toBe(1);
      expect(message).toMatch(/kubelet: .*kubernetes-node=1\.34\.3 needs micromamba/);
      expect(message).toMatch(/etcd: .*etcd-server needs apt-get and dpkg-deb/);
      expect(readdirSync(join(dir, "cache/clusters"))).toEqual([]);
    } finally {
      rmSync(dir, { recursive: true });
    }
  },
  60_000,
);
