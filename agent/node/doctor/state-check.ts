import { accessSync, constants, existsSync, readdirSync, statfsSync } from "node:fs";
import { dirname } from "node:path";
import { type Check, failure, ok } from "../../base/check.ts";
import { briefOf, codeOf } from "../../base/errors.ts";
import { formatSize } from "../../base/units.ts";

const ENOUGH_FREE_BYTES = 2 ** 20;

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
