import { existsSync, readFileSync } from "node:fs";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import type { V1Pod } from "@kubernetes/client-node";
import { linesOf, outputOf, type Result, type RunOptions, tryRun } from "../process.ts";
import { eventually } from "../wait.ts";
import { isCgroupV2 } from "./cgroups.ts";
import { childOf, joinCgroups, readCgroups } from "./instance.ts";
import { cgroupDir, kubeletDir } from "./layout.ts";

export interface CommandOptions extends RunOptions {
  env?: Record<string, string>;
}

export interface NodeProcess {
  stdout: ReadableStream<Uint8Array>;
  stderr: ReadableStream<Uint8Array>;
  /** The exit code, or 128 plus the signal. */
  exited: Promise<number>;
  /** As the host sees it. */
  pid(): number | undefined;
  kill(signal?: NodeJS.Signals): Promise<void>;
}

const diesWithParent = ["setpriv", "--pdeathsig", "KILL"];

/** Commands and files on a running node. */
export class Node {
  constructor(private readonly dir: string) {}

  /** The host command that runs `command` on the node, as the cluster's admin and with none of the host's variables. */
  command(command: string[], { env, cwd = process.cwd() }: CommandOptions = {}): string[] {
    const variables = {
      PATH: `${this.dir}/bin:${process.env.PATH}`,
      HOME: join(this.dir, "home"),
      KUBECONFIG: join(this.dir, "admin.kubeconfig"),
      ...env,
    };
    const cgroups = readCgroups(this.dir).map((dir) => (existsSync(join(dir, "system")) ? join(dir, "system") : dir));
    return joinCgroups(cgroups, [
      ...[...diesWithParent, "nsenter", `--target=${this.initPid()}`, "-m", "-p", "-n", "-u", "-i", "-C"],
      ...[...diesWithParent, "env", "-i", `--chdir=${cwd}`],
      ...Object.entries(variables).map(([name, value]) => `${name}=${value}`),
      ...command,
    ]);
  }

  tryRun(command: string[], options: CommandOptions = {}): Promise<Result> {
    return tryRun(this.command(command, options), { input: options.input, timeoutMs: options.timeoutMs });
  }

  /** Returns what the command printed, and throws if it fails. */
  async run(command: string[], options?: CommandOptions): Promise<string> {
    return outputOf(command, await this.tryRun(command, options));
  }

  spawn(command: string[], options?: CommandOptions): NodeProcess {
    const nsenter = Bun.spawn(this.command(command, options), { stdio: ["ignore", "pipe", "pipe"] });
    const ended = (): boolean => nsenter.exitCode !== null || nsenter.signalCode !== null;
    const pid = (): number | undefined => (ended() ? undefined : childOf(nsenter.pid));
    const kill = async (signal: NodeJS.Signals = "SIGTERM"): Promise<void> => {
      const target = await eventually(() => pid() ?? ended());
      try {
        if (target !== true) process.kill(target, signal);
      } catch {
        // It has ended by itself.
      }
      // nsenter stops when its child stops, and must be woken to see it go on or end.
      if (signal === "SIGCONT" || signal === "SIGKILL") nsenter.kill("SIGCONT");
    };
    return { stdout: nsenter.stdout, stderr: nsenter.stderr, exited: nsenter.exited, pid, kill };
  }

  /** A plain HTTP request to a port of the node's loopback. */
  fetch(port: number, path: string, init?: RequestInit): Promise<Response> {
    return fetch(`http://127.0.0.1:${port}${path}`, { ...init, unix: join(this.dir, "relay.sock") });
  }

  /** Makes a Unix socket of the test reachable on a port of the node's loopback. */
  async expose(socket: string): Promise<{ port: number; close(): Promise<void> }> {
    const inlet = this.spawn([process.execPath, join(import.meta.dir, "inlet.ts"), socket]);
    const { value } = await linesOf(inlet.stdout).next();
    if (!value) throw new Error(`cannot expose ${socket}: ${await new Response(inlet.stderr).text()}`);
    return { port: Number(value), close: () => inlet.kill("SIGKILL") };
  }

  /** Where the test process finds a path of the node. */
  path(pathOnNode: string): string {
    return join(`/proc/${this.initPid()}/root`, pathOnNode);
  }

  /** A pod's emptyDir, for the test process. */
  emptyDir(pod: V1Pod, volume: string): string {
    return this.path(`${kubeletDir}/pods/${pod.metadata?.uid}/volumes/kubernetes.io~empty-dir/${volume}`);
  }

  /** A pod's cgroup, for the test process, once the kubelet has made it. */
  podCgroup(pod: V1Pod, controller = "memory"): Promise<string> {
    const root = this.path(join(cgroupDir, isCgroupV2() ? "" : controller, "kubepods"));
    const folders = ["", "burstable", "besteffort"].map((qos) => join(root, qos, `pod${pod.metadata?.uid}`));
    return eventually(() => folders.find((folder) => existsSync(folder)), {
      what: `the cgroup of ${pod.metadata?.name}`,
    });
  }

  /** Limits a whole pod behind the kubelet's back, which to its containers is a node short of memory. */
  async capMemory(pod: V1Pod, limitBytes: number): Promise<void> {
    const cgroup = await this.podCgroup(pod);
    const [memory, swap, swapBytes] = isCgroupV2()
      ? ["memory.max", "memory.swap.max", 0]
      : ["memory.limit_in_bytes", "memory.memsw.limit_in_bytes", limitBytes];
    await writeFile(join(cgroup, memory), String(limitBytes));
    if (existsSync(join(cgroup, swap))) await writeFile(join(cgroup, swap), String(swapBytes));
  }

  ctr(...args: string[]): Promise<string> {
    return this.run(["ctr", "--namespace=k8s.io", ...args]);
  }

  async killSandbox(pod: V1Pod): Promise<void> {
    const filter = `labels."io.kubernetes.pod.uid"==${pod.metadata?.uid},labels."io.cri-containerd.kind"==sandbox`;
    const sandboxes = (await this.ctr("containers", "list", "--quiet", filter)).split("\n").filter(Boolean);
    const tasks = await this.ctr("tasks", "list", "--quiet");
    const running = sandboxes.filter((id) => tasks.includes(id));
    if (running.length === 0) throw new Error(`${pod.metadata?.name} has no running sandbox`);
    for (const id of running) await this.ctr("tasks", "kill", "--signal=KILL", id);
  }

  private initPid(): number {
    return Number(readFileSync(join(this.dir, "init.pid"), "utf8"));
  }
}
