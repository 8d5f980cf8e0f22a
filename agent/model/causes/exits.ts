// biome-ignore lint/style/noRestrictedImports: the table of signals is a constant.
import { constants } from "node:os";
import { plural } from "../../base/text.ts";
import type { Finding } from "../finding.ts";
import { cause, discloseFirst, hideQuoted, type Words } from "./cause.ts";

/** How a container has ended. */

export interface Exit {
  container: string;
  code: number;
  reason?: string;
}

const SIGNAL_BASE = 128;
const READ_THE_LOG = "Start with its log. If that says nothing, run its command by hand in the same image.";

const MEANINGS: Record<number, [meaning: string, fix: string]> = {
  0: ["success, under a restartPolicy of Always", "For work that ends, use restartPolicy Never or OnFailure."],
  126: ["its command cannot be executed", "Check the command's permissions, and that it is built for this machine."],
  127: [
    "a command was not found",
    "Check the command's name, the image and its PATH. For a script, check its #! line too, which must not end in CRLF.",
  ],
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

export const nameContainer = (container: string, isInit: boolean): string =>
  `${isInit ? "init " : ""}container "${container}"`;

export const startError = cause(
  "ContainerNotStarted/start-error",
  "definition",
  (container: string, isInit: boolean, code: number, obstacle: string | undefined) => ({
    summary: `${nameContainer(container, isInit)} could not start (exit code ${code})${obstacle ? `: ${obstacle}` : ""}.`,
    fix: "Check the container's command and mounts.",
  }),
  ([container, isInit, code, obstacle], hide) => [container, isInit, code, obstacle && hideQuoted(obstacle, hide)],
);

export const oomKilled = cause(
  "ContainerOOMKilled",
  "resources",
  (container: string, isInit: boolean, code: number) => ({
    summary: `${nameContainer(container, isInit)} was OOM-killed and exited ${code}.`,
    fix: "Raise its memory limit; if it has none, give it a request that covers what it uses.",
  }),
  discloseFirst,
);

export const containerFailed = cause(
  "ContainerFailed",
  "step",
  (container: string, isInit: boolean, code: number) => {
    const signal = Object.entries(constants.signals).find(([, number]) => number === code - SIGNAL_BASE)?.[0];
    const [meaning, fix] = MEANINGS[code] ?? [signal, READ_THE_LOG];
    return { summary: `${nameContainer(container, isInit)} exited ${code}${meaning ? ` (${meaning})` : ""}.`, fix };
  },
  discloseFirst,
);

/** It has the class of the exit that repeats. */
export function crashLoop(exit: Finding): Finding {
  const reword = ({ summary, fix }: Words): Words => ({ summary: `the kubelet keeps restarting it: ${summary}`, fix });
  const finding = cause("CrashLoop", exit.class, (_exit: string) => reword(exit))(exit.key);
  const { outward } = exit;
  return { ...finding, isStuck: true, outward: outward && ((hide) => reword(outward(hide))) };
}

export function describeRestarts({ container, code, reason }: Exit, times: number): string {
  const oom = reason === "OOMKilled" ? ` (${reason})` : "";
  return `"${container}" restarted ${plural(times, "time")}, last after exit code ${code}${oom}`;
}

export const restarted = cause("Restarted", "step", (last: Exit, times: number) => ({
  summary: `a step succeeded only after container ${describeRestarts(last, times)}.`,
}));
