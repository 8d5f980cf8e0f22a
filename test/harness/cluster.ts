import { existsSync } from "node:fs";
import { mkdir, rm } from "node:fs/promises";
import { join, resolve } from "node:path";
import { type Image, packImage } from "../../scripts/image/pack.ts";
import { Api, type Json, ref } from "./api.ts";
import { type CrdKind, crdKinds, installCrd, removeCrd } from "./crds.ts";
import { writeConfig } from "./node/config.ts";
import { type Daemon, daemonCommand } from "./node/daemons.ts";
import { keeperPid, readOrEmpty, startNode, stopNode, sweepAbandoned } from "./node/instance.ts";
import { clusterDir, defaultVersion, nodeName, whyNoCluster } from "./node/layout.ts";
import { Network } from "./node/network.ts";
import { Node } from "./node/node.ts";
import { issueCertificates } from "./node/pki.ts";
import { linkTools } from "./node/tools.ts";
import { messageOf } from "./process.ts";
import { eventually } from "./wait.ts";
import { images, writeBusyboxRoot } from "./workloads/images.ts";

export interface AuditEntry {
  user: string;
  verb: string;
  /** With its subresource, as in `pods/eviction`. */
  resource: string;
  namespace?: string;
  name?: string;
  uri: string;
  code: number;
  time: string;
}

export class Cluster {
  /** Holds the cluster's keys, configuration and logs, under the same path on the host and on the node. */
  readonly dir: string;
  readonly api: Api;
  readonly node: Node;
  readonly network: Network;
  private readonly aliases = new Map<string, Promise<void>>();

  constructor(readonly name: string) {
    this.dir = clusterDir(name);
    this.api = new Api(join(this.dir, "relay.sock"));
    this.node = new Node(this.dir);
    this.network = new Network(this.dir);
  }

  get running(): boolean {
    return keeperPid(this.dir) !== undefined;
  }

  get version(): string {
    return readOrEmpty(join(this.dir, "version"));
  }

  /** The cluster ends with this process, however that ends, unless it is `detached`. */
  async up({ version = defaultVersion, detached = false } = {}): Promise<this> {
    const reason = whyNoCluster();
    if (reason) throw new Error(reason);
    if (!/^1\.\d+\.\d+$/.test(version)) throw new Error(`"${version}" is no Kubernetes version like ${defaultVersion}`);
    if (this.running) throw new Error(`the cluster "${this.name}" is already running`);
    await sweepAbandoned();
    await this.down();
    try {
      for (const folder of ["logs", "home"]) await mkdir(join(this.dir, folder), { recursive: true });
      await linkTools(version, this.dir);
      await Promise.all([issueCertificates(this.dir), writeConfig(this.dir, version), this.network.install()]);
      await startNode(this.dir, !detached);
      await this.boot();
    } catch (error) {
      await this.down();
      throw error;
    }
    return this;
  }

  down(): Promise<void> {
    return stopNode(this.dir);
  }

  /** Starts a daemon unless it runs, and waits until it serves. */
  async start(daemon: Daemon): Promise<void> {
    if (!this.alive(daemon)) {
      const background = '"$@" >>"logs/$0.log" 2>&1 </dev/null & echo $! >"$0.pid"';
      // Fewer collections trade memory for start-up CPU.
      const options = { cwd: this.dir, env: { GOGC: "300" } };
      await this.node.run(["sh", "-c", background, daemon, ...daemonCommand(daemon, this.version)], options);
    }
    try {
      await eventually(() => !this.alive(daemon) || this.serves(daemon), { timeoutMs: 180_000, what: "an answer" });
      if (!this.alive(daemon)) throw new Error("it exited");
    } catch (error) {
      throw new Error(`${daemon} did not start: ${messageOf(error)}\n${this.log(daemon).slice(-3000)}`);
    }
  }

  /** SIGKILL by default: on SIGTERM the API server waits a minute for its watches. Containers run on either way. */
  async stop(daemon: Daemon, signal: NodeJS.Signals = "SIGKILL"): Promise<void> {
    await this.signal(daemon, signal);
    await eventually(() => !this.alive(daemon), { timeoutMs: 90_000, what: `${daemon} to stop` });
  }

  /** SIGSTOP makes a daemon fall silent with its connections open, until SIGCONT. */
  async signal(daemon: Daemon, signal: NodeJS.Signals): Promise<void> {
    if (this.alive(daemon)) await this.node.run(["busybox", "kill", `-${signal.slice(3)}`, this.pid(daemon)]);
  }

  log(daemon: Daemon): string {
    return readOrEmpty(join(this.dir, `logs/${daemon}.log`));
  }

  /** Every call that a service account has made. A watch counts once, when it opens. */
  audit(user?: string): AuditEntry[] {
    return readOrEmpty(join(this.dir, "logs/audit.jsonl"))
      .split("\n")
      .slice(0, -1)
      .filter((line) => !user || line.includes(`"username":"${user}"`))
      .map((line): Json => JSON.parse(line))
      .filter(
        ({ verb, stage, responseStatus }) =>
          verb !== "watch" || stage === "ResponseStarted" || responseStatus?.code >= 400,
      )
      .filter((entry, index, all) => entry.auditID !== all[index - 1]?.auditID)
      .map(({ user, verb, objectRef = {}, requestURI, responseStatus, requestReceivedTimestamp }) => ({
        user: user.username,
        verb,
        resource: [objectRef.resource, objectRef.subresource].filter(Boolean).join("/"),
        namespace: objectRef.namespace,
        name: objectRef.name,
        uri: requestURI,
        code: responseStatus?.code,
        time: requestReceivedTimestamp,
      }));
  }

  installCrd(kind: CrdKind): Promise<void> {
    return installCrd(this.api, kind);
  }

  removeCrd(kind: CrdKind): Promise<void> {
    return removeCrd(this.api, kind);
  }

  /** Loads an archive, or a folder as an image. */
  async loadImage(image: string | Image): Promise<void> {
    if (typeof image === "string") {
      await this.node.ctr("images", "import", resolve(image));
      return;
    }
    const archive = join(this.dir, `${crypto.randomUUID()}.tar`);
    await packImage(image, archive);
    await this.loadImage(archive);
    await rm(archive);
  }

  /** Loads busybox under another tag, with an image id of its own. */
  loadBusyboxAs(tag: string, command = ["sh"]): Promise<void> {
    const loaded =
      this.aliases.get(tag) ?? this.loadImage({ tag, root: join(this.dir, "busybox"), command, env: [`IMAGE=${tag}`] });
    this.aliases.set(tag, loaded);
    return loaded;
  }

  private async boot(): Promise<void> {
    const runtime = async (): Promise<void> => {
      await Promise.all([this.start("containerd"), writeBusyboxRoot(this.dir)]);
      await this.loadBusyboxAs(images.pause, ["sleep", "2147483647"]);
      await this.loadBusyboxAs(images.busybox);
    };
    const server = async (): Promise<void> => {
      await Promise.all([this.start("relay"), this.start("etcd")]);
      await this.start("apiserver");
      // The garbage collector looks for new kinds only every 30 s, so they come before it starts.
      await Promise.all(crdKinds.map((kind) => this.installCrd(kind)));
    };
    await Promise.all([runtime(), server()]);
    await Promise.all([this.start("kubelet"), this.start("controller-manager"), this.start("scheduler")]);
    await this.api.waitFor(ref("Node", nodeName), (node) =>
      node.status.conditions.some(({ type, status }: Json) => type === "Ready" && status === "True"),
    );
    await this.api.waitFor(ref("ServiceAccount", "default", "default"));
  }

  private async serves(daemon: Daemon): Promise<boolean> {
    if (daemon === "relay") return existsSync(join(this.dir, "relay.sock"));
    if (daemon === "apiserver") return (await this.api.request("GET", "/readyz")) === "ok";
    if (daemon === "kubelet") return (await this.node.fetch(10248, "/healthz")).ok;
    if (daemon === "containerd") return Boolean(await this.node.ctr("version"));
    return true;
  }

  private pid(daemon: Daemon): string {
    return readOrEmpty(join(this.dir, `${daemon}.pid`)).trim();
  }

  private alive(daemon: Daemon): boolean {
    return this.pid(daemon) !== "" && existsSync(this.node.path(`/proc/${this.pid(daemon)}`));
  }
}
