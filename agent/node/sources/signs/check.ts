import { type Check, ok, warning } from "../../../base/check.ts";
import { briefOf } from "../../../base/errors.ts";
import { plural } from "../../../base/text.ts";
import type { CheckContext } from "../source.ts";
import { listPodProcesses } from "./pod-processes.ts";

const NAME = "proc";
const LOST = "what an idle step waits for, and traffic as a sign of life";
const MEND = "give --proc-dir the node's own /proc, as the chart's mountProc does, and mount that without hidepid";

export function checkProc({ procDir, uids }: CheckContext): Check[] {
  if (!procDir) return [];
  try {
    const pods = new Set(listPodProcesses(procDir).map(({ uid }) => uid));
    // In its own /proc the agent would find one pod: its own.
    return uids.filter((uid) => pods.has(uid)).length >= Math.min(2, uids.length)
      ? [ok(NAME, `${procDir} shows the processes of ${plural(pods.size, "pod")}`)]
      : [warning(NAME, `${procDir} does not show the processes of this node's pods`, LOST, MEND)];
  } catch (error) {
    return [warning(NAME, `${procDir} cannot be read (${briefOf(error)})`, LOST, MEND)];
  }
}
