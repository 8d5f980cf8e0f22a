import { existsSync } from "node:fs";
import { appendFile, mkdir, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { Agent, type AgentOptions, stepwarden } from "./agent/agent.ts";
import { type Api, ignoring, type Json, ref } from "./api.ts";
import type { Cluster } from "./cluster.ts";
import type { CommandOptions, Node } from "./node/node.ts";
import type { Result } from "./process.ts";
import { Reports } from "./reports.ts";
import { eventually, type WaitOptions } from "./wait.ts";
import { type ArgoOptions, createArgoPod, createExecutorResult } from "./workloads/argo.ts";
import { createJob, createLabelledPod, type JobOptions, type PodOptions, scratchVolume } from "./workloads/pod.ts";
import { createTektonPod, type TektonOptions } from "./workloads/tekton.ts";

export function statusOf(pod: Json, container: string): Json {
  const { initContainerStatuses = [], containerStatuses = [] } = pod.status ?? {};
  return [...initContainerStatuses, ...containerStatuses].find(({ name }) => name === container);
}

/** One test's part of a cluster: a namespace, and all that the test puts there. */
export class Scene extends Reports {
  readonly node: Node;
  /** For the test's own files, under the same path on the host and on the node. */
  readonly dir: string;
  readonly agents: Agent[] = [];
  private readonly cleanups: (() => unknown)[] = [];

  /** `alone` says that no other test uses the cluster meanwhile. */
  constructor(
    readonly cluster: Cluster,
    readonly namespace: string,
    private readonly alone: boolean,
  ) {
    super(cluster.api.in(namespace));
    this.node = cluster.node;
    this.dir = join(cluster.dir, "tests", namespace);
  }

  async open(): Promise<this> {
    await mkdir(this.dir, { recursive: true });
    this.defer(() => rm(this.dir, { recursive: true, force: true }));
    await this.addNamespace(this.namespace);
    return this;
  }

  /** A further namespace, removed with the test. */
  async addNamespace(name = `${this.namespace}-${this.cleanups.length}`): Promise<Api> {
    const api = this.api.in(name);
    await api.create(ref("Namespace", name));
    this.defer(async () => {
      await api.delete(ref("Namespace", name));
      // The namespace controller would leave the pods running for some seconds, and held ones for ever.
      await api.request("DELETE", api.path(ref("Pod")), { gracePeriodSeconds: 1 });
      const held = (await api.list("Pod")).filter(({ metadata }) => metadata.finalizers);
      for (const pod of held) await api.patch(pod, { metadata: { finalizers: null } }).catch(ignoring(404));
    });
    await api.create(ref("ServiceAccount", "default")).catch(ignoring(409));
    return api;
  }

  /** Runs when the test ends, however it ends, the latest first. */
  defer(cleanup: () => unknown): void {
    this.cleanups.push(cleanup);
  }

  async close(): Promise<void> {
    const errors: unknown[] = [];
    for (const cleanup of this.cleanups.splice(0).reverse()) await Promise.try(cleanup).catch((e) => errors.push(e));
    if (errors.length > 0) throw errors[0];
  }

  /** An agent with its account, not yet started. */
  async prepareAgent(options: AgentOptions = {}): Promise<Agent> {
    if (options.config?.namespaces?.length === 0 && !this.alone) {
      throw new Error("an agent for all namespaces would end other tests' pods: use a *.solo.test.ts file");
    }
    const agent = new Agent(this.cluster, this.namespace, `agent-${this.agents.length}`, options);
    this.agents.push(agent);
    this.defer(() => agent.kill().then(() => agent.account.remove()));
    await agent.account.create(options.deny, options.server);
    return agent;
  }

  async startAgent(options?: AgentOptions): Promise<Agent> {
    return (await this.prepareAgent(options)).start();
  }

  /** Runs `stepwarden ARGS` on the node, with the admin's kubeconfig. */
  cli(args: string[], options?: CommandOptions): Promise<Result> {
    return this.node.tryRun([...stepwarden, ...args], options);
  }

  argoPod(options?: ArgoOptions, api = this.api): Promise<Json> {
    return createArgoPod(this.cluster, api, options);
  }

  executorResult(pod: Json, fields?: object): Promise<Json> {
    return createExecutorResult(this.api, pod, fields);
  }

  tektonPod(options?: TektonOptions, api = this.api): Promise<Json> {
    return createTektonPod(api, options);
  }

  labelledPod(options?: PodOptions, api = this.api): Promise<Json> {
    return createLabelledPod(api, options);
  }

  job(options?: JobOptions, api = this.api): Promise<Json> {
    return createJob(api, options);
  }

  /** Waits for a pod of the Job that is none of `known`. */
  podOf(job: Json, known: Json[] = [], options?: WaitOptions): Promise<Json> {
    const isNew = (pod: Json): boolean => known.every(({ metadata }) => metadata.uid !== pod.metadata.uid);
    const query = { labelSelector: `job-name=${job.metadata.name}` };
    const find = async (): Promise<Json> => (await this.api.in(job.metadata.namespace).list("Pod", query)).find(isNew);
    return eventually(find, { what: `a new pod of ${job.metadata.name}`, ...options });
  }

  waitForPhase(pod: Json, phase: string, options?: WaitOptions): Promise<Json> {
    return this.api.waitFor(pod, ({ status }) => status.phase === phase, { what: `phase ${phase}`, ...options });
  }

  waitForContainer(pod: Json, name: string, state: "running" | "terminated", options?: WaitOptions): Promise<Json> {
    const what = `container ${name} to be ${state}`;
    return this.api.waitFor(pod, (current) => statusOf(current, name)?.state[state], { what, ...options });
  }

  /** Where the test finds the file that the pod knows as $PROGRESS_FILE, once its volume exists. */
  async progressFile(pod: Json): Promise<string> {
    const volumes: string[] = pod.spec.volumes.map(({ name }: Json) => name);
    const volume = ["var-run-argo", "tekton-internal-results"].find((name) => volumes.includes(name));
    return join(await this.emptyDir(pod, volume ?? scratchVolume), "progress");
  }

  /** Appends a line, as the workload would. */
  async writeProgress(pod: Json, line: string): Promise<void> {
    await appendFile(await this.progressFile(pod), `${line}\n`);
  }

  /** Lets a script pass `untilReleased`. */
  async release(pod: Json): Promise<void> {
    await writeFile(join(await this.emptyDir(pod, scratchVolume), "go"), "");
  }

  /** Sets off `faults.initOomWithoutLimit`. */
  async starve(pod: Json, container = "prepare"): Promise<void> {
    await this.waitForContainer(pod, container, "running");
    await this.node.capMemory(pod, 48 * 2 ** 20);
    await this.release(pod);
  }

  /** Sets off `faults.sandboxLost`. */
  async loseSandbox(pod: Json, container = "prepare"): Promise<void> {
    await this.waitForContainer(pod, container, "running");
    await this.node.killSandbox(pod);
  }

  private emptyDir(pod: Json, volume: string): Promise<string> {
    const dir = this.node.emptyDir(pod, volume);
    return eventually(() => existsSync(dir) && dir, { what: `the volume ${volume} of ${pod.metadata.name}` });
  }
}
