import { closeSync, constants, mkdirSync, openSync, statSync } from "node:fs";
import type { Confinement } from "../../../proto/status.ts";
import { briefOf, codeOf, orUndefined } from "../../base/errors.ts";
import { lackingSettings } from "../runtime-settings.ts";

/** Holds the ID of the process that has confined itself, so that it does so only once. */
const MARK = "STEPWARDEN_CONFINED_PID";

/**
 * Has Landlock deny this process every write outside the state folder. Landlock binds only the calling thread and those
 * that it starts, and Bun already has others. So the process executes itself again, and this returns the second time.
 */
export async function confine(stateDir: string, runsPlugin: () => Promise<boolean>): Promise<Confinement> {
  if (process.env[MARK] === String(process.pid)) {
    return areWritesDenied()
      ? { inForce: true }
      : { inForce: false, cause: "failed", error: "a trial write succeeded" };
  }
  try {
    const { copyToMemory, executeAgain, restrictWrites } = await import("./syscalls.ts");
    // A pipe, as in `KUBECONFIG=<(...)`, can be read only once.
    const kubeconfigs = process.env.KUBECONFIG?.split(":") ?? [];
    if (kubeconfigs.some(isPipe))
      process.env.KUBECONFIG = kubeconfigs.map((path) => (isPipe(path) ? copyToMemory(path) : path)).join(":");
    // The plugin would be confined too, and many fail if they cannot write their cache.
    if (await runsPlugin()) return { inForce: false, cause: "plugin" };
    restrictWrites(makeFolder(stateDir));
    return executeAgain({ ...lackingSettings(), ...process.env, [MARK]: String(process.pid) });
  } catch (error) {
    const cause = CAUSES[codeOf(error) ?? ""];
    if (cause) await takeSettings().catch(() => {});
    return { inForce: false, cause: cause ?? "failed", error: briefOf(error) };
  }
}

/** A node without Landlock needs the settings too. */
async function takeSettings(): Promise<void> {
  const settings = lackingSettings();
  if (Object.keys(settings).length > 0) (await import("./syscalls.ts")).executeAgain({ ...settings, ...process.env });
}

const CAUSES: Record<string, Confinement["cause"]> = {
  ENOSYS: "kernel",
  EOPNOTSUPP: "kernel",
  ENOTSUP: "kernel",
  EPERM: "seccomp",
  SIGSYS: "seccomp",
};

function isPipe(path: string): boolean {
  return !!path && !!statSync(path, { throwIfNoEntry: false })?.isFIFO();
}

/** A rule needs a folder that exists. Without one the agent still works, and reports that it has no journal. */
function makeFolder(path: string): string | undefined {
  return orUndefined(() => {
    mkdirSync(path, { recursive: true, mode: 0o700 });
    return path;
  });
}

/** Anyone may open /dev/zero for writing, and nothing comes of it. */
function areWritesDenied(): boolean {
  try {
    closeSync(openSync("/dev/zero", constants.O_WRONLY));
    return false;
  } catch (error) {
    return codeOf(error) === "EACCES";
  }
}
