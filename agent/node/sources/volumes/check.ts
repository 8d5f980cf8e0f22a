import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { type Check, failure, ok } from "../../../base/check.ts";
import { briefOf, codeOf } from "../../../base/errors.ts";
import { plural } from "../../../base/text.ts";

export const NOT_MOUNTED = ok(
  "kubelet",
  "its folder is not read, as configured, so there is no progress file, no disk peak, and no evidence from exit files or mounts",
);

/** `uids` are those of this node's running pods, where the API server has told. */
export function checkPodsFolder(kubeletDir: string, uids: string[]): Check {
  const dir = join(kubeletDir, "pods");
  const lost = "progress files, disk peaks, hung executors, and the mounts that hold a terminating pod";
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
