import { UserError } from "../../base/errors.ts";
import { KINDS } from "../../catalog.ts";
import { NO_ANSWER, NOT_FOUND } from "../exit-codes.ts";
import { type Explanation, explain } from "./explanation.ts";
import type { Gatherer } from "./gather.ts";
import { explainNodes, type NodeExplanation, nodesOfConcern } from "./nodes.ts";
import type { Target } from "./target.ts";

/** Where findings are kept. The other resources only show that an object exists. */
const SOURCES = ["pods", "events", ...KINDS.flatMap(({ reports }) => reports?.resource.plural ?? [])];

export interface Answer extends Explanation {
  nodes: NodeExplanation[];
  warnings: string[];
}

/** Finds the object that a name means, and what has been reported of it. */
export async function look(gatherer: Gatherer, target: Target): Promise<Answer> {
  const { kinds, name } = target;
  const { refusals, namespace } = gatherer;
  const all = await Promise.all(kinds.map((kind) => gatherer.gather(kind, name)));
  const candidates = all
    .map((evidence) => ({ evidence, explanation: explain(evidence, namespace, !refusals.has("pods")) }))
    .filter(({ evidence, explanation }) => evidence.exists || evidence.pods.length + explanation.pods.length > 0);
  const chosen = candidates.find(({ explanation }) => explanation.pods.length > 0) ?? candidates[0];
  const refusal = refusals.get("pods") && refusals.get("events");
  if (refusal && !chosen?.explanation.pods.length) {
    const message = `neither pods nor Events can be read in namespace "${namespace}": ${refusal.message}`;
    throw new UserError(message, NO_ANSWER);
  }
  if (!chosen) throw missOf(gatherer, target);
  const { evidence, explanation } = chosen;
  const sources = evidence.kind.child ? [...SOURCES, evidence.kind.child.resource.plural] : SOURCES;
  const namesakes = candidates.map((other) => other.explanation.kind).filter((kind) => kind !== explanation.kind);
  const warnings = [
    ...sources.flatMap((source) => refusals.get(source) ?? []).map((why) => `findings may be missing: ${why.message}`),
    ...namesakes
      .filter((kind) => kind !== "Pod")
      .map((kind) => `a ${kind} has this name too; ask for ${kind.toLowerCase()}/${name}`),
  ];
  const names = nodesOfConcern(explanation, evidence.pods);
  const nodes = names.size > 0 ? explainNodes(await gatherer.nodeEvents(), names) : [];
  return { ...explanation, nodes, warnings };
}

/** What could not be read may well be there. */
function missOf({ refusals, namespace }: Gatherer, { kinds, name }: Target): UserError {
  const what = kinds
    .map((kind) => kind.name)
    .join(", ")
    .replace(/, (\w+)$/, " or $1");
  const unread = refusals.size > 0 ? ` (${[...refusals.keys()].sort().join(", ")} could not be read)` : "";
  const message = `namespace "${namespace}" has no ${what} "${name}", and no report of one${unread}; check -n`;
  const fault = [...refusals.values()].find(({ status }) => status >= 500);
  if (!fault) return new UserError(message, NOT_FOUND);
  return new UserError(`the API server cannot say whether "${name}" exists: ${fault.message}`, NO_ANSWER);
}
