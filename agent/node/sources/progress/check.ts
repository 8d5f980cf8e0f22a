import { watch } from "node:fs";
import { join } from "node:path";
import { type Check, ok, warning } from "../../../base/check.ts";
import { briefOf } from "../../../base/errors.ts";
import { readNumber } from "../cgroups/counter.ts";

/** The kubelet's 110 pods need about 500, and the kubelet shares root's allowance. */
const ENOUGH_WATCHES = 8192;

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
