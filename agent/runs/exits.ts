// biome-ignore lint/style/noRestrictedImports: the table of signals is a constant.
import { constants } from "node:os";
import type { ContainerSnapshot, Role } from "../../proto/snapshot.ts";
import type { Cause, RunPod, Step } from "../model/run.ts";

export type Exit = NonNullable<Step["exit"]>;

/** When the work fails, the engine ends the helpers and sidecars, and their exit codes are only the echo. */
const BLAME: Role[] = ["init", "main", "helper", "sidecar", "native-sidecar"];
const SIGNAL_BASE = 128;
const READ_THE_LOG = "Look for the fault in the step's own command, starting with its log.";

const MEANINGS: Record<number, [meaning: string, fix: string]> = {
  0: ["success, under a restartPolicy of Always", "For work that ends, use restartPolicy Never or OnFailure."],
  126: ["its command cannot be executed", "Check the command's permissions, and that it is built for this machine."],
  127: ["a command was not found", "Check the command's name, the image and its PATH."],
  130: ["SIGINT: it was interrupted", "Find out what sent the signal."],
  132: ["SIGILL: it used an instruction that this CPU lacks", "Use a build that suits the node's CPU."],
  134: ["SIGABRT: the program aborted", READ_THE_LOG],
  135: ["SIGBUS: often a full /dev/shm, or a mapped file that shrank", READ_THE_LOG],
  137: [
    "SIGKILL, with no OOM kill on record",
    "Find out what killed it: a failed probe, a deletion, a timeout in the script, or an OOM kill that the runtime missed.",
  ],
  139: ["SIGSEGV: the program crashed", READ_THE_LOG],
  141: [
    "SIGPIPE: it wrote to a closed pipe",
    "Look for a pipeline whose reader ends early, such as head under pipefail.",
  ],
  143: ["SIGTERM: it was asked to stop", "Find out what stopped it: a deletion, a drain or a timeout."],
};

/** The container that failed first. Of those that ended within one second, it is the first in the spec. */
export function firstExit({ snapshot, containers }: RunPod): Exit | undefined {
  const endOf = ({ name }: ContainerSnapshot): number => containers[name]?.endedMs ?? 0;
  const [first] = snapshot.containers
    // The kubelet invents this ending for a container that never started.
    .filter(({ exitCode, reason }) => exitCode && reason !== "ContainerStatusUnknown")
    .sort((a, b) => BLAME.indexOf(a.role) - BLAME.indexOf(b.role) || endOf(a) - endOf(b));
  return first && { container: first.name, code: first.exitCode ?? 0, reason: first.reason };
}

export function exitCause({ container, code, reason }: Exit, pod: RunPod | undefined): Cause {
  const { role, obstacle } = pod?.snapshot.containers.find(({ name }) => name === container) ?? {};
  const subject = `${role === "init" ? "init " : ""}container "${container}"`;
  if (reason === "StartError") {
    const summary = `${subject} could not start (exit code ${code})${obstacle ? `: ${obstacle}` : ""}.`;
    return { reason: "ContainerNotStarted", summary, fix: "Check the container's command and mounts." };
  }
  if (reason === "OOMKilled") {
    const fix = "Raise its memory limit; if it has none, give it a request that covers what it uses.";
    return { reason: "ContainerOOMKilled", summary: `${subject} was OOM-killed and exited ${code}.`, fix };
  }
  const signal = Object.entries(constants.signals).find(([, number]) => number === code - SIGNAL_BASE)?.[0];
  const [meaning, fix] = MEANINGS[code] ?? [signal ?? "the program's own error", READ_THE_LOG];
  return { reason: "ContainerFailed", summary: `${subject} exited ${code} (${meaning}).`, fix };
}
