import { NoAnswerError, orUndefined } from "../../base/errors.ts";
import { readLines } from "../../base/lines.ts";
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
    for await (const line of readLines(execution.stderr)) onWarning(line.replace(/^stepwarden: /, ""));
    return execution.exitCode;
  })();
  exitCode.catch(() => {});
  return { stdout: execution.stdout, exitCode };
}

/** Answers come as JSON and are laid out here, so they fit this terminal and can carry no escape to it. */
export function parseAnswer<T>(text: string, { namespace, pod }: AgentPod, isValid: (answer: T) => boolean): T {
  const answer: T | undefined = orUndefined(() => JSON.parse(text));
  if (answer && isValid(answer)) return answer;
  throw new NoAnswerError(`the answer of pod ${namespace}/${pod} cannot be read; use the agent's own version`);
}
