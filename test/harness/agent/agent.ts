import { writeFile } from "node:fs/promises";
import { join, resolve } from "node:path";
import type { Json } from "../api.ts";
import type { AuditEntry, Cluster } from "../cluster.ts";
import { nodeName } from "../node/layout.ts";
import type { CommandOptions, NodeProcess } from "../node/node.ts";
import { linesOf, type Result } from "../process.ts";
import { eventually, type WaitOptions } from "../wait.ts";
import { Account } from "./account.ts";
import { sumOf } from "./metrics.ts";

/** The command that stands for `stepwarden`: the source, or the binary that STEPWARDEN_BIN names. */
export const stepwarden = process.env.STEPWARDEN_BIN
  ? [resolve(process.env.STEPWARDEN_BIN)]
  : [process.execPath, resolve(import.meta.dir, "../../../agent/main.ts")];

export interface AgentOptions {
  /** The config file's content, laid over `{namespaces: [the test's], limits: {nodeWarmup: "0s"}}`. */
  config?: Json;
  /** What to run in place of `stepwarden`. */
  program?: string[];
  /** More flags for `run`. Of two equal flags the later holds. */
  args?: string[];
  env?: Record<string, string>;
  /** Calls that RBAC forbids, such as `workflowtaskresults` or `patch pods`. */
  deny?: string[];
  /** The API server's URL in the kubeconfig. */
  server?: string;
  /** False returns once the agent listens, without waiting for /readyz. */
  ready?: boolean;
}

/** `stepwarden run` as a process on the node, with an account, a state folder and a port of its own. */
export class Agent {
  readonly account: Account;
  /** The same path on the host and on the node. */
  readonly stateDir: string;
  readonly configFile: string;
  /** Every line of both output streams, over all runs. */
  readonly lines: string[] = [];
  port = 0;
  /** The exit code of the latest run, once all its output is in `lines`. */
  exited: Promise<number> = Promise.resolve(0);
  private process?: NodeProcess;

  constructor(
    private readonly cluster: Cluster,
    private readonly namespace: string,
    readonly name: string,
    private options: AgentOptions,
  ) {
    const dir = join(cluster.dir, "tests", namespace, name);
    this.account = new Account(cluster, namespace, name, dir);
    this.stateDir = join(dir, "state");
    this.configFile = join(dir, "config.json");
  }

  /** As the host sees it, for /proc. */
  get pid(): number | undefined {
    return this.process?.pid();
  }

  /** `changes` replace the options of the same name. Rights change through `account.deny`. */
  async start(changes: Omit<AgentOptions, "deny" | "server"> = {}): Promise<this> {
    this.options = { ...this.options, ...changes };
    const { config = {}, args = [], env, ready = true } = this.options;
    const limits = { nodeWarmup: "0s", ...config.limits };
    await writeFile(this.configFile, JSON.stringify({ namespaces: [this.namespace], ...config, limits }));
    const flags = ["--node-name", nodeName, "--state-dir", this.stateDir, "--config", this.configFile];
    const command = [...(this.options.program ?? stepwarden), "run", ...flags, "--listen", "127.0.0.1:0", ...args];
    const firstLine = this.lines.length;
    const child = this.cluster.node.spawn(command, { env: { KUBECONFIG: this.account.kubeconfig, ...env } });
    const collect = async (stream: ReadableStream): Promise<void> => {
      for await (const line of linesOf(stream)) this.lines.push(line);
    };
    let code: number | undefined;
    this.process = child;
    this.exited = Promise.all([child.exited, collect(child.stdout), collect(child.stderr)]).then(([exit]) => {
      code = exit;
      return exit;
    });
    const until = async (what: string, check: () => unknown): Promise<Json> => {
      const value = await eventually(() => code !== undefined || check(), { what });
      if (code !== undefined) throw new Error(`the agent exited ${code}:\n${this.lines.slice(firstLine).join("\n")}`);
      return value;
    };
    const started = await until("the agent to start", () => parse(this.lines.slice(firstLine), "started")[0]);
    this.port = Number(/\d+$/.exec(started.listen)?.[0]);
    if (ready) await until("the agent to be ready", async () => (await this.fetch("/readyz")).ok);
    return this;
  }

  async signal(signal: NodeJS.Signals): Promise<void> {
    await this.process?.kill(signal);
  }

  /** Returns the exit code. */
  async stop(signal: NodeJS.Signals = "SIGTERM"): Promise<number> {
    await this.signal(signal);
    return this.exited;
  }

  kill(): Promise<number> {
    return this.stop("SIGKILL");
  }

  /** Kills the agent and starts it again on the same state folder. */
  async restart(changes?: Parameters<Agent["start"]>[0]): Promise<this> {
    await this.kill();
    return this.start(changes);
  }

  /** The JSON log records, or those with one message. */
  logs(message?: string): Json[] {
    return parse(this.lines, message);
  }

  waitForLog(check: (record: Json) => unknown, options?: WaitOptions): Promise<Json> {
    return eventually(() => this.logs().find(check), { what: `a log record: ${check}`, ...options });
  }

  fetch(path: string): Promise<Response> {
    return this.cluster.node.fetch(this.port, path);
  }

  async metrics(): Promise<string> {
    return (await this.fetch("/metrics")).text();
  }

  /** The sum of the series that have these labels, or 0 with none. The name may leave out `stepwarden_`. */
  async metric(name: string, labels: Record<string, string> = {}): Promise<number> {
    return sumOf(await this.metrics(), name, labels);
  }

  /** The agent's API calls, from the server's audit log. */
  calls(): AuditEntry[] {
    return this.cluster.audit(this.account.user);
  }

  /** Runs `stepwarden ARGS --state-dir DIR` on the node, with the agent's credentials. */
  cli(args: string[], options: CommandOptions = {}): Promise<Result> {
    const env = { KUBECONFIG: this.account.kubeconfig, NODE_NAME: nodeName, ...options.env };
    return this.cluster.node.tryRun([...stepwarden, ...args, "--state-dir", this.stateDir], { ...options, env });
  }
}

function parse(lines: string[], message?: string): Json[] {
  return lines
    .filter((line) => line.startsWith("{"))
    .map((line) => JSON.parse(line))
    .filter(({ msg }) => message === undefined || msg === message);
}
