import { COMPONENT } from "../../../proto/names.ts";
import { UserError } from "../../base/errors.ts";
import { NAMESPACE_NAME, OBJECT_NAME } from "../../base/names.ts";
import { clean, quoted } from "../../base/text.ts";
import { NODES, PODS } from "../../kube/call.ts";
import { NO_ANSWER, NOT_FOUND } from "../exit-codes.ts";
import { ClusterReader } from "../runs/cluster-reader.ts";
import { connect } from "../runs/connect.ts";
import { AGENT_SELECTOR, type AgentPod, agentPodOf } from "./agent-pod.ts";
import type { NodeFlags } from "./flags.ts";

/** For more nodes than this, one list of all agents costs less than a list for each. */
const MOST_LISTS = 3;

/** The agents' pods that the user can see. `searched` is absent where that was every namespace. */
interface Listing {
  pods: AgentPod[];
  searched?: string[];
}

/** Finds the agent's pod on a node. */
export class Agents {
  /** By node, where its agent was found. A restarted one is looked for there alone. */
  private readonly namespaces = new Map<string, string>();

  constructor(
    readonly api: ClusterReader["api"],
    private readonly flags: Partial<NodeFlags>,
  ) {}

  static async connect(flags: NodeFlags): Promise<Agents> {
    const { node, "agent-namespace": namespace, kubeconfig, context } = flags;
    if (node !== undefined && !OBJECT_NAME.test(node)) throw new UserError(`"${clean(node)}" is not a node's name`);
    if (namespace !== undefined && !NAMESPACE_NAME.test(namespace)) {
      throw new UserError(`"${clean(namespace)}" is not a namespace's name`);
    }
    return new Agents((await connect({ kubeconfig, context }, true)).api, flags);
  }

  async on(node: string): Promise<AgentPod> {
    return this.pick(node, await this.list(`spec.nodeName=${node}`, this.namespaces.get(node)));
  }

  /** Each node has its own outcome. */
  onEach(nodes: string[]): Promise<AgentPod>[] {
    if (nodes.length <= MOST_LISTS) return nodes.map((node) => this.on(node));
    const listing = this.list("");
    return nodes.map(async (node) => this.pick(node, await listing));
  }

  private async list(fieldSelector: string, known?: string): Promise<Listing> {
    const listIn = async (namespace: string | undefined): Promise<{ pods: AgentPod[]; refusal?: string }> => {
      const reader = new ClusterReader(this.api, namespace);
      const pods = await reader.list(PODS, { labelSelector: AGENT_SELECTOR, fieldSelector }, agentPodOf);
      return { pods, refusal: reader.refusals.get(PODS.plural)?.message };
    };
    const given = this.flags["agent-namespace"] ?? known;
    const { pods, refusal } = await listIn(given);
    if (!refusal) return { pods, searched: given ? [given] : undefined };
    if (given) throw new UserError(`the agent's pod cannot be looked for: ${refusal}`, NO_ANSWER);
    const likely = [...new Set([COMPONENT, this.api.access.namespace ?? COMPONENT])];
    const lists = await Promise.all(likely.map(listIn));
    const searched = likely.filter((_, index) => !lists[index]?.refusal);
    if (searched.length > 0) return { pods: lists.flatMap((list) => list.pods), searched };
    throw new UserError(`the agent's pod cannot be looked for: ${refusal}; give --agent-namespace`, NO_ANSWER);
  }

  private async pick(node: string, { pods, searched }: Listing): Promise<AgentPod> {
    const wanted = this.flags["agent-release"];
    const here = pods.filter((pod) => pod.node === node && (!wanted || pod.release === wanted));
    const releases = [...new Set(here.map(({ namespace, release }) => `${namespace}/${release}`))].sort();
    if (releases.length > 1) {
      const flag = here.every(({ namespace }) => namespace === here[0]?.namespace) ? "release" : "namespace";
      throw new UserError(`node "${node}" has agents of the releases ${quoted(releases)}; choose with --agent-${flag}`);
    }
    // During an update, a release can have two pods on a node.
    const agent = here.find(({ down }) => !down) ?? here[0];
    if (!agent) throw await this.absence(node, searched);
    this.namespaces.set(node, agent.namespace);
    if (!agent.down) return agent;
    const why = `${agent.down}; see kubectl describe pod -n ${agent.namespace} ${agent.pod}`;
    throw new UserError(`the agent on node "${node}" does not run: ${why}`, NO_ANSWER);
  }

  private async absence(node: string, searched: string[] | undefined): Promise<UserError> {
    const reply = await this.api.send({ verb: "get", resource: NODES, name: node, metadataOnly: true });
    if (reply.status === 404) return new UserError(`the cluster has no node "${node}"`, NOT_FOUND);
    if (this.namespaces.has(node)) return new UserError(`the agent's pod has left node "${node}"`, NO_ANSWER);
    const release = this.flags["agent-release"];
    const where = searched
      ? ` in namespace ${quoted(searched)}; give the right --agent-namespace`
      : "; is the chart installed, and does its nodeSelector take this node?";
    return new UserError(`node "${node}" has no agent${release ? ` of release "${release}"` : ""}${where}`, NO_ANSWER);
  }
}
