import { COMPONENT } from "../../../proto/names.ts";
import { NoAnswerError, NotFoundError, UserError } from "../../base/errors.ts";
import { checkNamespaceName, OBJECT_NAME } from "../../base/names.ts";
import { NODES, PODS } from "../../base/resources.ts";
import { clean, quoted } from "../../base/text.ts";
import { ClusterReader } from "../cluster-reader.ts";
import { type ConnectOptions, connect } from "../connect.ts";
import { AGENT_SELECTOR, type AgentPod, agentPodOf } from "./agent-pod.ts";

/** For more nodes than this, one list of all agents costs less than a list for each. */
const MOST_LISTS = 3;

type AgentOptions = ConnectOptions & Partial<Record<"node" | "agent-namespace" | "agent-release", string>>;

/** The agents' pods that the user can see. `searched` is absent where that was every namespace. */
interface Listing {
  pods: AgentPod[];
  searched?: string[];
  /** Why the others could not be searched. */
  refusal?: string;
}

/** Finds the agent's pod on a node. */
export class Agents {
  /** By node, where its agent was found. A restarted one is looked for there alone. */
  private readonly namespaces = new Map<string, string>();

  constructor(
    readonly api: ClusterReader["api"],
    private readonly flags: AgentOptions,
  ) {}

  static async connect(flags: AgentOptions): Promise<Agents> {
    const { node, "agent-namespace": namespace } = flags;
    if (node !== undefined && !OBJECT_NAME.test(node)) throw new UserError(`"${clean(node)}" is not a node's name`);
    checkNamespaceName(namespace);
    return new Agents((await connect(flags, true)).api, flags);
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
    if (given) throw new NoAnswerError(`the agent's pod cannot be looked for: ${refusal}`);
    const likely = [...new Set([COMPONENT, this.api.access.namespace ?? COMPONENT])];
    const lists = await Promise.all(likely.map(listIn));
    const searched = likely.filter((_, index) => !lists[index]?.refusal);
    if (searched.length > 0) return { pods: lists.flatMap((list) => list.pods), searched, refusal };
    throw new NoAnswerError(`the agent's pod cannot be looked for: ${refusal}; give --agent-namespace`);
  }

  private async pick(node: string, listing: Listing): Promise<AgentPod> {
    const wanted = this.flags["agent-release"];
    const here = listing.pods.filter((pod) => pod.node === node && (!wanted || pod.release === wanted));
    const releases = [...new Set(here.map(({ namespace, release }) => `${namespace}/${release}`))].sort();
    if (releases.length > 1) {
      const flag = here.every(({ namespace }) => namespace === here[0]?.namespace) ? "release" : "namespace";
      throw new UserError(`node "${node}" has agents of the releases ${quoted(releases)}; choose with --agent-${flag}`);
    }
    // During an update, a release can have two pods on a node.
    const agent = here.find(({ down }) => !down) ?? here[0];
    if (!agent) throw await this.absence(node, listing);
    this.namespaces.set(node, agent.namespace);
    if (!agent.down) return agent;
    const why = `${agent.down}; see kubectl describe pod -n ${agent.namespace} ${agent.pod}`;
    throw new NoAnswerError(`the agent on node "${node}" does not run: ${why}`);
  }

  private async absence(node: string, { searched, refusal }: Listing): Promise<UserError> {
    const reply = await this.api.send({ verb: "get", resource: NODES, name: node, metadataOnly: true });
    if (reply.status === 404) return new NotFoundError(`the cluster has no node "${node}"`);
    if (this.namespaces.has(node)) return new NoAnswerError(`the agent's pod has left node "${node}"`);
    if (refusal && !searched?.includes(COMPONENT))
      return new NoAnswerError(`you lack the right to look for the agent's pod: ${refusal}; give --agent-namespace`);
    const release = this.flags["agent-release"];
    const where = searched
      ? ` in namespace ${quoted(searched)}; give the right --agent-namespace`
      : "; is the chart installed, and does its nodeSelector take this node?";
    return new NoAnswerError(`node "${node}" has no agent${release ? ` of release "${release}"` : ""}${where}`);
  }
}
