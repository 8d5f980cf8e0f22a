import { statSync } from "node:fs";
import { join } from "node:path";
import { type NodeStatus, STATUS_SOCKET } from "../../proto/status.ts";
import { SECOND } from "../base/clock.ts";
import { codeOf, NoAnswerError } from "../base/errors.ts";

const TIMEOUT_MS = 5 * SECOND;

/** Asks the agent that runs on this state folder for its node's status. */
export async function askAgent(stateDir: string): Promise<NodeStatus> {
  const unix = join(stateDir, STATUS_SOCKET);
  let status: NodeStatus;
  try {
    statSync(unix);
    const response = await fetch("http://localhost/", { unix, signal: AbortSignal.timeout(TIMEOUT_MS) });
    status = (await response.json()) as NodeStatus;
  } catch (error) {
    throw new NoAnswerError(`no agent answers on ${unix}: ${causeOf(error)}`);
  }
  if (status?.version === 1) return status;
  throw new NoAnswerError(`the agent on ${unix} is of another version; use its own binary`);
}

function causeOf(error: unknown): string {
  if (codeOf(error) === "ENOENT") return "none runs with this --state-dir";
  if (codeOf(error) === "ENOTDIR") return "--state-dir is a file; timeline and replay can read a bundle";
  if (codeOf(error) === "EACCES") return "permission denied; run this as root";
  return (error as Error).name === "TimeoutError" ? `it has been silent for ${TIMEOUT_MS / SECOND}s` : "it has stopped";
}
