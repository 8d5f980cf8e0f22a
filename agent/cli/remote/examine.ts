import { text } from "node:stream/consumers";
import type { Check } from "../../base/check.ts";
import { RemoteCommandError } from "../../base/errors.ts";
import { Agents } from "../../cluster/agents/agents.ts";
import { checkReleases, RELEASES_CHECK } from "../../cluster/agents/releases.ts";
import { parseAnswer, runInAgent } from "../../cluster/agents/run-in-agent.ts";
import type { Values } from "../command.ts";
import { TROUBLE } from "../exit-codes.ts";
import { EXAMINE_FLAGS } from "../flags.ts";
import { warn } from "../output.ts";
import { type NodeFlags, toArgs } from "./flags.ts";

type Flags = NodeFlags & Values<typeof EXAMINE_FLAGS>;

/** `doctor` in another node's agent. */
export async function examineOn(node: string, flags: Flags): Promise<{ checks: Check[] }> {
  const agents = await Agents.connect(flags);
  const agent = await agents.on(node);
  const args = ["doctor", "--json", ...examineArgs(flags)];
  const { stdout, exitCode } = await runInAgent(agents, agent, args, (line) => warn([line]));
  const [answer, code] = await Promise.all([text(stdout), exitCode]);
  if (code > TROUBLE) throw new RemoteCommandError(`doctor has failed on node "${node}"`, code);
  const { checks } = parseAnswer<{ checks: Check[] }>(answer, agent, ({ checks }) => Array.isArray(checks));
  // The user may see releases that the agent may not.
  const releases = await checkReleases(agents.api, node);
  return { checks: releases ? [...checks.filter(({ name }) => name !== RELEASES_CHECK), releases] : checks };
}

/** The archive of another node's agent. It throws at the end unless all of it has come. */
export async function* bundleOn(node: string, flags: Flags): AsyncGenerator<Buffer> {
  const agents = await Agents.connect(flags);
  const args = ["bundle", "--output=-", "--attached", ...examineArgs(flags)];
  const { stdout, exitCode } = await runInAgent(agents, await agents.on(node), args, (line) => warn([line]));
  yield* stdout;
  const code = await exitCode;
  if (code !== 0) throw new RemoteCommandError(`bundle has failed on node "${node}"`, code);
}

function examineArgs(flags: Flags): string[] {
  return toArgs(Object.fromEntries(Object.entries(flags).filter(([name]) => name in EXAMINE_FLAGS)));
}
