import { closeSync, constants, openSync } from "node:fs";
import { type Check, ok, warning } from "../../../base/check.ts";
import { briefOf } from "../../../base/errors.ts";
import type { Source } from "../source.ts";

/** The kernel log adds the victim's name to the `oomKills` fact, so the cgroups source starts its reader. */
export const kernel: Source = {
  facts: {},
  checks: ({ config }) => (config.kernelLog ? [checkKernelLog()] : []),
};

export function checkKernelLog(file: string = "/dev/kmsg"): Check {
  try {
    closeSync(openSync(file, constants.O_RDONLY | constants.O_NONBLOCK));
    return ok("kernel", `${file} can be read`);
  } catch (error) {
    const mend = "run the container privileged, as the chart does with config.kernelLog, or turn kernelLog off";
    return warning("kernel", `${file} cannot be read (${briefOf(error)})`, "the names and sizes of OOM victims", mend);
  }
}
