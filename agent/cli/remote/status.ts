import { text } from "node:stream/consumers";
import type { NodeStatus } from "../../../proto/status.ts";
import { SECOND } from "../../base/clock.ts";
import { NoAnswerError, RemoteCommandError } from "../../base/errors.ts";
import { readLines } from "../../base/lines.ts";
import { Agents } from "../../cluster/agents/agents.ts";
import { parseAnswer, runInAgent } from "../../cluster/agents/run-in-agent.ts";
import { NO_ANSWER } from "../exit-codes.ts";
import { type NodeFlags, toArgs } from "./flags.ts";

const RECONNECT_MS = 3 * SECOND;

type Ask = () => Promise<NodeStatus>;

const isStatus = ({ version }: NodeStatus): boolean => version === 1;

/** Returns a function that gives the status of another node's agent. */
export async function askerOf(node: string, flags: NodeFlags & { watch: boolean; "state-dir": string }): Promise<Ask> {
  const agents = await Agents.connect(flags);
  const { watch, "state-dir": stateDir } = flags;
  const args = ["status", ...toArgs({ json: true, "state-dir": stateDir, watch, attached: watch })];
  return watch ? watching(agents, node, args) : () => askOnce(agents, node, args);
}

async function askOnce(agents: Agents, node: string, args: string[]): Promise<NodeStatus> {
  const agent = await agents.on(node);
  const errors: string[] = [];
  const { stdout, exitCode } = await runInAgent(agents, agent, args, (line) => errors.push(line));
  const [answer, code] = await Promise.all([text(stdout), exitCode]);
  if (code !== 0) throw new RemoteCommandError(errors.join("; "), code);
  return parseAnswer(answer, agent, isStatus);
}

/** One exec sends every change, and the latest is kept. It ends with the agent's container, and is then made again. */
async function watching(agents: Agents, node: string, args: string[]): Promise<Ask> {
  const first = Promise.withResolvers<void>();
  let latest: Ask;
  const fail = (error: unknown): void => {
    latest = () => Promise.reject(error);
  };
  const listen = async (): Promise<void> => {
    const agent = await agents.on(node);
    let said = `the agent on node "${node}" has stopped`;
    const { stdout, exitCode } = await runInAgent(agents, agent, args, (line) => {
      said = line;
      fail(new NoAnswerError(line));
    });
    for await (const line of readLines(stdout)) {
      latest = async () => parseAnswer(line, agent, isStatus);
      first.resolve();
    }
    const code = await exitCode;
    throw new RemoteCommandError(said, code || NO_ANSWER);
  };
  void (async (): Promise<never> => {
    for (;;) {
      await listen().catch(fail);
      first.resolve();
      await Bun.sleep(RECONNECT_MS);
    }
  })();
  await first.promise;
  return () => latest();
}
