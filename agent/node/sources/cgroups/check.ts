import { type Check, failure, ok, warning } from "../../../base/check.ts";
import { plural } from "../../../base/text.ts";
import { Cgroups } from "./cgroups.ts";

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
