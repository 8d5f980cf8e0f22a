import type { Confinement, NodeStatus } from "../../../proto/status.ts";
import { type Check, ok, warning } from "../../base/check.ts";

const NAME = "landlock";
const LOST = "the guard that keeps the agent from writing to pods' volumes";

const CAUSES: Record<NonNullable<Confinement["cause"]>, [why: string, mend: string]> = {
  kernel: [
    "the kernel lacks it, or a seccomp profile hides it",
    "use Linux 5.13 or later with landlock in its lsm= list, or install with mountKubeletDir: false",
  ],
  seccomp: ["a seccomp profile denies it", "allow the three landlock_* system calls, as containerd does from 1.6"],
  plugin: ["the kubeconfig's credential plugin may need to write", "give the agent a token or a client certificate"],
  failed: ["it could not be set up", "install with mountKubeletDir: false"],
};

/** Only the running agent can say, since `doctor` is another process, which Landlock does not confine. */
export function checkLandlock(status: Pick<NodeStatus, "landlock"> | undefined): Check {
  if (!status?.landlock) {
    return warning(NAME, "no running agent says whether Landlock is in force", "this check", "start the agent");
  }
  const { inForce, cause = "failed", error } = status.landlock;
  if (inForce) return ok(NAME, "Landlock is in force: the agent can write only to its state folder");
  const [why, mend] = CAUSES[cause];
  return warning(NAME, `Landlock is not in force: ${why}${error ? ` (${error})` : ""}`, LOST, mend);
}
