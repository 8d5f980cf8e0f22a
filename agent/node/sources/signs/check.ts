import { type Check, ok, warning } from "../../../base/check.ts";
import { briefOf } from "../../../base/errors.ts";
import { plural } from "../../../base/text.ts";
import type { CheckContext } from "../source.ts";
import { findOwner, listPodProcesses } from "./pod-processes.ts";

const NAME = "proc";
const LOST = "what an idle step waits for, and traffic as a sign of life";
const MEND = "give --proc-dir the node's own /proc, as the chart's mountProc does, and mount that without hidepid";

export function checkProc({ procDir, uids }: CheckContext): Check[] {
  if (!procDir) return [];
  try {
    const pods = new Set(listPodProcesses(procDir).map(({ uid }) => uid));
    // In its own /proc the agent would find its own pod, or under a cgroup namespace not even that.
    const own = findOwner(procDir, "self")?.uid;
    return [...pods].some((uid) => uid !== own) || uids.every((uid) => uid === own)
      ? [ok(NAME, `${procDir} shows the processes of ${plural(pods.size, "pod")}`)]
      : [warning(NAME, `${procDir} does not show the processes of this node's pods`, LOST, MEND)];
  } catch (error) {
    return [warning(NAME, `${procDir} cannot be read (${briefOf(error)})`, LOST, MEND)];
  }
}
