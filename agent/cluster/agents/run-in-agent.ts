import type { Readable } from "node:stream";
import { NoAnswerError } from "../../base/errors.ts";
import type { AgentPod } from "./agent-pod.ts";
import type { Agents } from "./agents.ts";
import { type Execution, exec } from "./exec.ts";

/** Runs `stepwarden ARGS` in an agent's pod. `onWarning` is given each line of its standard error. */
export async function runInAgent(
  { api }: Agents,
  agent: AgentPod,
  args: string[],
  onWarning: (line: string) => void,
): Promise<Omit<Execution, "stderr">> {
  const execution = await exec(api, agent, ["stepwarden", ...args]);
  const exitCode = (async (): Promise<number> => {
    for await (const line of linesOf(execution.stderr)) onWarning(line.replace(/^stepwarden: /, ""));
    return execution.exitCode;
  })();
  exitCode.catch(() => {});
  return { stdout: execution.stdout, exitCode };
}

/** Half a line at the end is dropped: the command was cut off, which its exit code tells. */
export async function* linesOf(stream: Readable): AsyncGenerator<string> {
  let rest = "";
  for await (const text of stream.setEncoding("utf8")) {
    const lines = (rest + text).split("\n");
    rest = lines.pop() ?? "";
    yield* lines;
  }
}

/** Answers come as JSON and are laid out here, so they fit this terminal and can carry no escape to it. */
export function parseAnswer<T>(text: string, { namespace, pod }: AgentPod, isValid: (answer: T) => boolean): T {
  try {
    const answer = JSON.parse(text);
    if (isValid(answer)) return answer;
  } catch {
    // Reported below.
  }
  throw new NoAnswerError(`the answer of pod ${namespace}/${pod} cannot be read; use the agent's own version`);
}
