import { accessSync, closeSync, constants, existsSync, openSync, readdirSync, statfsSync, watch } from "node:fs";
import { dirname, join } from "node:path";
import { type Check, failure, ok, warning } from "../../base/check.ts";
import { briefOf, codeOf } from "../../base/errors.ts";
import { plural } from "../../base/text.ts";
import { formatSize } from "../../base/units.ts";
import { Cgroups } from "../../sources/cgroups/cgroups.ts";
import { readNumber } from "../../sources/cgroups/counter.ts";

/** The kubelet's 110 pods need about 500, and the kubelet shares root's allowance. */
const ENOUGH_WATCHES = 8192;
const ENOUGH_FREE_BYTES = 2 ** 20;

/** `uids` are those of this node's running pods, where the API server has told. */
export function checkPodsFolder(kubeletDir: string, uids: string[]): Check {
  const dir = join(kubeletDir, "pods");
  const lost = "progress, hung executors, and the mounts that hold a terminating pod";
  const mend = "set the chart's kubeletDir, or --kubelet-dir, to the kubelet's --root-dir";
  try {
    const names = readdirSync(dir);
    const known = uids.filter((uid) => names.includes(uid));
    if (uids.length > 0 && known.length === 0)
      return failure("kubelet", `${dir} has none of this node's pods`, lost, mend);
    // The kubelet's folders are closed to others than root.
    for (const name of names.slice(0, 3)) if (existsSync(join(dir, name))) readdirSync(join(dir, name));
    return ok("kubelet", `${dir} holds ${plural(names.length, "pod")}`);
  } catch (error) {
    const rights = "run as root, with the capability DAC_READ_SEARCH";
    return failure(
      "kubelet",
      `${dir} cannot be read (${briefOf(error)})`,
      lost,
      codeOf(error) === "EACCES" ? rights : mend,
    );
  }
}

export function checkCgroups(cgroupDir: string, uids: string[]): Check {
  const cgroups = new Cgroups(cgroupDir);
  const lost = "OOM kills that the pod's status hides, and dead pods under a kubelet older than 1.29";
  const mend = "mount the host's cgroup root there: see the chart's cgroupDir, or --cgroup-dir";
  if (!cgroups.layout) return failure("cgroups", `${cgroupDir} is not a cgroup tree`, lost, mend);
  const tree = `${cgroupDir} (cgroup ${cgroups.layout})`;
  if (uids.length === 0) return ok("cgroups", `${tree}; no running pod to look for`);
  const counted = uids.filter((uid) => cgroups.oomKills(uid).containers.size > 0).length;
  if (counted === 0) return failure("cgroups", `${tree} shows no OOM counter of any pod`, lost, mend);
  if (uids.every((uid) => cgroups.processes(uid) === "unknown")) {
    const what = "dead pods under a kubelet older than 1.29";
    return warning("cgroups", `${tree} counts no pod's processes`, what, "enable the pids controller");
  }
  return ok("cgroups", `${tree} shows ${counted} of ${plural(uids.length, "running pod")}`);
}

/** The agent makes the folder if it is missing, so the nearest one that exists is what counts. */
export function checkStateFolder(stateDir: string): Check {
  const lost = "the timeline, and budgets across a restart";
  let dir = stateDir;
  while (!existsSync(dir) && dirname(dir) !== dir) dir = dirname(dir);
  try {
    readdirSync(dir);
    accessSync(dir, constants.W_OK);
    const { bavail, bsize } = statfsSync(dir);
    const free = `${formatSize(bavail * bsize)} free`;
    if (bavail * bsize >= ENOUGH_FREE_BYTES) return ok("state", `${stateDir} can be written; ${free}`);
    return failure("state", `the disk of ${stateDir} has ${free}`, lost, "make room, or move the chart's stateDir");
  } catch (error) {
    const mend = "mount a writable folder of the host there: see the chart's stateDir, or --state-dir";
    const advice = codeOf(error) === "EACCES" ? "run as the folder's owner, who in the agent's pod is root" : mend;
    return failure("state", `${stateDir} cannot be written (${briefOf(error)})`, lost, advice);
  }
}

export function checkInotify(limitsDir: string = "/proc/sys/fs/inotify"): Check {
  const watches = readNumber(join(limitsDir, "max_user_watches"));
  const instances = readNumber(join(limitsDir, "max_user_instances"));
  const limits = `${watches ?? "unknown"} watches and ${instances ?? "unknown"} instances`;
  const lost = "prompt progress: its files are polled where no watch can be had";
  const mend = "raise the sysctls fs.inotify.max_user_watches and fs.inotify.max_user_instances on the node";
  try {
    watch(limitsDir).close();
  } catch (error) {
    return warning("inotify", `a watch is refused (${briefOf(error)}); the limits are ${limits}`, lost, mend);
  }
  if (watches !== undefined && watches < ENOUGH_WATCHES) return warning("inotify", `only ${limits}`, lost, mend);
  return ok("inotify", `a watch can be had; the limits are ${limits}`);
}

export function checkKernelLog(file: string = "/dev/kmsg"): Check {
  try {
    closeSync(openSync(file, constants.O_RDONLY | constants.O_NONBLOCK));
    return ok("kernel", `${file} can be read`);
  } catch (error) {
    const mend = "run the container privileged, as the chart does with config.kernelLog, or turn kernelLog off";
    return warning("kernel", `${file} cannot be read (${briefOf(error)})`, "the names and sizes of OOM victims", mend);
  }
}
