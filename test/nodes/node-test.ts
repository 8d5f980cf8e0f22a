import { TAG } from "../../scripts/image.ts";
import { Release } from "../cluster/chart/release.ts";
import {
  Cluster,
  clusterTest,
  EmulatedNode,
  emulatedNodeName,
  eventually,
  images,
  type Json,
  loadAgentImage,
  nodeName,
  Scene,
  uniqueName,
} from "../harness/index.ts";

/** It includes the first test's wait for the node's disk to be built, and for the node to boot. */
const timeoutMs = 1_200_000;
const config = {
  namespaces: [],
  rules: { SandboxLost: { after: "3s" }, ContainerNotStarted: { after: "1s" }, MemoryNearLimit: { action: "raise" } },
  progress: { interval: "1s" },
  history: {},
  policies: [{ namespaces: ["pressure-*"], rules: { CpuStarved: { after: "0s" }, StepIdle: { after: "10s" } } }],
};

/** It reads only the API server, so it need not take the emulated node's time. */
const recorder = { nodeSelector: { "kubernetes.io/hostname": nodeName } };

/** On a busy emulated node, the chart's own probes could restart an agent that is merely slow. */
const patientProbes = {
  startupProbe: { periodSeconds: 5, timeoutSeconds: 60 },
  livenessProbe: { timeoutSeconds: 60 },
  readinessProbe: { periodSeconds: 10, timeoutSeconds: 60 },
};

/** It fills its one buffer in a single read. Memory that grows slowly makes an emulated node thrash for minutes. */
export const exhaustMemoryAtOnce = "dd if=/dev/zero of=/dev/null bs=200M count=1";

/** Options that put a pod on the emulated node. Its memory is not raised, unless its `annotations` are replaced. */
export const onEmulatedNode = (runtimeClassName = "runc") => ({
  annotations: { "stepwarden/memory-ceiling": "1Mi" },
  spec: { nodeName: emulatedNodeName, runtimeClassName },
});

/** A cluster whose second node is emulated, with the chart installed for all namespaces. */
export class TwoNodes {
  readonly cluster = new Cluster(uniqueName("nodes"));
  readonly vm = new EmulatedNode(this.cluster);
  readonly chart = new Scene(this.cluster, "stepwarden", true);
  private kubelet = { settings: {}, applied: Promise.resolve() };

  async up(): Promise<this> {
    const executor = images.executor("v3.7.2");
    await this.cluster.up();
    await Promise.all([loadAgentImage(this.cluster), this.cluster.loadBusyboxAs(executor)]);
    await this.vm.up([`docker.io/library/${TAG}`, executor]);
    const release = new Release(await this.chart.open());
    await release.apply({ config, recorder, mountProc: true, ...patientProbes });
    await Promise.all([release.recorder(), ...[nodeName, this.vm.name].map((node) => this.agentOn(node))]);
    return this;
  }

  /** The agent's pod on a node, once it is ready. */
  agentOn(node: string): Promise<Json> {
    const query = { labelSelector: "app.kubernetes.io/component=agent", fieldSelector: `spec.nodeName=${node}` };
    const isReady = ({ status }: Json) => status.containerStatuses?.[0].ready;
    const find = async () => (await this.chart.api.list("Pod", query)).find(isReady);
    return eventually(find, { what: `the agent on ${node} to be ready` });
  }

  /** Runs `stepwarden ARGS` in the agent's pod on the emulated node, and throws if that fails. */
  async exec(...args: string[]): Promise<string> {
    const { namespace, name } = (await this.agentOn(this.vm.name)).metadata;
    return this.cluster.node.run(["kubectl", `--namespace=${namespace}`, "exec", name, "--", "stepwarden", ...args]);
  }

  /** Restarts the emulated node's kubelet, unless it has these settings. */
  useKubelet(settings: object): Promise<void> {
    if (!Bun.deepEquals(settings, this.kubelet.settings)) {
      this.kubelet = { settings, applied: this.vm.configureKubelet(settings) };
    }
    return this.kubelet.applied;
  }

  async printAgentLog(): Promise<void> {
    const command = ["kubectl", "logs", "-n", this.chart.namespace, "--prefix", "--tail=30", "--request-timeout=20s"];
    const { stdout, stderr } = await this.cluster.node.tryRun([...command, "-l", "app.kubernetes.io/component=agent"]);
    console.error(stdout + stderr);
  }
}

/** Booting takes minutes, so all files share it. It ends with the process. */
let shared: Promise<TwoNodes> | undefined;

function twoNodes(): Promise<TwoNodes> {
  shared ??= new TwoNodes().up();
  return shared;
}

/** A test in a namespace of its own. A file's tests run side by side, so they must agree on the `kubelet` settings. */
export function nodeTest(name: string, body: (t: Scene, nodes: TwoNodes) => unknown, kubelet: object = {}): void {
  const run = async (t: Scene): Promise<void> => {
    const nodes = await twoNodes();
    try {
      await nodes.useKubelet(kubelet);
      await body(t, nodes);
    } catch (error) {
      await nodes.printAgentLog();
      throw error;
    }
  };
  clusterTest(name, run, { timeoutMs, cluster: async () => (await twoNodes()).cluster });
}
