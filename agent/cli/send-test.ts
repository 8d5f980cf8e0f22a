import type { Check } from "../base/check.ts";
import { systemClock } from "../base/clock.ts";
import { Agents } from "../cluster/agents/agents.ts";
import { sendTest } from "../cluster/notify-status.ts";
import type { NodeFlags } from "./remote/flags.ts";

/** `doctor --send-test`, with this process's own rights. The agent's pod names its recorder. */
export async function testRoutes(flags: NodeFlags): Promise<Check[]> {
  const agents = await Agents.connect(flags);
  const { api } = agents;
  const { namespace, recorderLease: name } = flags.node
    ? await agents.on(flags.node)
    : { namespace: api.access.namespace, recorderLease: process.env.STEPWARDEN_RECORDER_LEASE };
  return sendTest(api, systemClock, { namespace, name });
}
