// Holds one node and removes all of it when told to stop. It has a session of its own, so Ctrl-C does not reach
// it. With --owned it also stops when its input closes, which happens however the owner ends.
import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { isCgroupV2, makeCgroups } from "./cgroups.ts";
import { childOf, joinCgroups, readCgroups, removeRemains } from "./instance.ts";
import { nodeIp, nodeName, serviceIp } from "./layout.ts";

const [dir = "", mode] = process.argv.slice(2);
const stop = Promise.withResolvers<unknown>();
for (const signal of ["SIGTERM", "SIGINT", "SIGHUP"]) process.on(signal, stop.resolve);
if (mode === "--owned") Bun.stdin.text().then(stop.resolve, stop.resolve);

const cgroups = readCgroups(dir);
makeCgroups(cgroups);
const namespaces = ["--mount", "--pid", "--net", "--uts", "--ipc", "--cgroup"];
const node = Bun.spawn(
  joinCgroups(cgroups, [
    ...["setpriv", "--pdeathsig", "KILL", "unshare", ...namespaces, "--kill-child", "--mount-proc"],
    ...["bash", join(import.meta.dir, "init.sh"), nodeName, nodeIp, serviceIp],
  ]),
  { cwd: dir, env: { PATH: `${dir}/bin:${process.env.PATH}` }, stdio: ["ignore", "inherit", "inherit"] },
);

async function announce(): Promise<void> {
  while (!existsSync(join(dir, "isolated"))) {
    if (isCgroupV2() && existsSync(join(dir, "vacate"))) vacate(cgroups[0] as string);
    await Bun.sleep(20);
  }
  // In the root of a v1 hierarchy, each thread of a daemon would weigh half as much as all pods together.
  for (const root of cgroups.filter((each) => existsSync(join(each, "cpu.shares")))) {
    vacate(root);
    writeFileSync(join(root, "system/cpu.shares"), "2048");
  }
  writeFileSync(join(dir, "init.pid"), String(childOf(node.pid)));
}

function vacate(root: string): void {
  mkdirSync(join(root, "system"), { recursive: true });
  for (const pid of readFileSync(join(root, "cgroup.procs"), "utf8").split("\n").filter(Boolean)) {
    try {
      writeFileSync(join(root, "system/cgroup.procs"), pid);
    } catch {
      // It has ended since the list was read.
    }
  }
}

announce().catch(stop.resolve);
await Promise.race([stop.promise, node.exited]);
node.kill("SIGKILL");
await node.exited;
await removeRemains(dir);
process.exit(0);
