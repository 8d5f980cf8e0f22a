import { SECOND } from "../../base/clock.ts";
import { messageOf, NotFoundError, UserError } from "../../base/errors.ts";
import { Agents } from "../../cluster/agents/agents.ts";
import { findNodes, type Placement } from "../../cluster/agents/find-nodes.ts";
import { mergeByTime } from "../../cluster/agents/merge.ts";
import type { TimelineEntry } from "../../node/journal/timeline/timeline-builder.ts";
import { NOT_FOUND } from "../exit-codes.ts";
import { drained, warn } from "../output.ts";
import { lookupFlagIn, type NodeFlags } from "./flags.ts";
import { NodeTimeline, type Question } from "./node-timeline.ts";

/** How often `--follow` looks for new nodes, and tries those again that it has lost. */
const RECHECK_MS = 5 * SECOND;

/** Tells the timeline of `--node`, or of every node that the selected pods have been on. Resolves to the exit code. */
export async function printFromAgents(
  flags: NodeFlags,
  question: Question,
  show: (entries: TimelineEntry[]) => void,
): Promise<number> {
  const { agents, selection, nodes, current } = await locate(flags, question);
  const parts = new Map<string, NodeTimeline>();
  const partOf = (node: string): NodeTimeline =>
    parts.getOrInsertComputed(node, () => new NodeTimeline(agents, node, { ...question, selection }, !flags.node));
  const showAll = async (entries: AsyncIterable<TimelineEntry>): Promise<void> => {
    for await (const entry of entries) {
      show([entry]);
      await drained();
    }
  };
  const ask = async (names: string[]): Promise<void> => {
    const asked = names.map(partOf);
    await showAll(mergeByTime(agents.onEach(names).flatMap((agent, index) => asked[index]?.past(agent) ?? [])));
    for (const part of asked) void showAll(part.next());
  };

  await ask(nodes);
  const codes = [...parts.values()].map(({ exitCode }) => exitCode);
  const willResume = question.follow && parts.values().some(({ hasAnswered }) => hasAnswered);
  // A node that could not be asked may well know what the others do not.
  if (codes.length > 0 && !codes.includes(0) && !willResume)
    return codes.find((code) => code !== NOT_FOUND) ?? NOT_FOUND;
  while (question.follow) {
    await Bun.sleep(RECHECK_MS);
    const known = new Set([...parts.keys(), ...(await current().catch(() => []))]);
    void ask([...known].filter((node) => parts.get(node)?.isDue() ?? true));
  }
  return 0;
}

async function locate(flags: NodeFlags, question: Question): Promise<Omit<Placement, "warnings"> & { agents: Agents }> {
  const { selection, stateDir, follow } = question;
  if (flags.node)
    return { agents: await Agents.connect(flags), selection, nodes: [flags.node], current: async () => [] };
  const why = lookupFlagIn(flags) ? "" : `${stateDir} does not exist, so the cluster is asked; `;
  if (selection.pod === undefined && !selection.workflow) {
    throw new UserError(`${why}name a run or a pod, give --node, or give a bundle after --state-dir`);
  }
  const agents = await Agents.connect(flags).catch((error) => Promise.reject(new UserError(why + messageOf(error))));
  const placement = await findNodes(agents.api, selection);
  warn(placement.warnings);
  if (placement.nodes.length > 0 || follow) return { agents, ...placement };
  throw new NotFoundError(`no node has taken a pod of ${placement.selection.pod} yet; explain says why`);
}
