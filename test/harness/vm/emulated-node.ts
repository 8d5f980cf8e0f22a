import { machine } from "node:os";
import { join } from "node:path";
import type { V1Pod } from "@kubernetes/client-node";
import { type Json, ref } from "../api.ts";
import type { Cluster } from "../cluster.ts";
import { readOrEmpty } from "../node/instance.ts";
import { kubeletDir } from "../node/layout.ts";
import { debianProgram } from "../node/tools.ts";
import { messageOf, outputOf } from "../process.ts";
import { defaultTimeoutMs, eventually } from "../wait.ts";
import { images } from "../workloads/images.ts";
import { scratchVolume } from "../workloads/pod.ts";
import { systemDisk } from "./disk.ts";
import { emulatedNodeName, kubeletConfig, link, runtimes, writeSeedDisk } from "./seed.ts";

const bootTimeoutMs = 480_000;
const kernelArgs = [
  "root=/dev/vda rw console=ttyS0 quiet net.ifnames=0 panic=-1",
  // For speed. With precise timers, each short sleep of a Go program costs an emulated interrupt.
  "mitigations=off init_on_alloc=0 highres=off",
].join(" ");
/** Emulation makes these features slower than their absence: byte-wise string copies and five-level page tables. */
const cpu = "max,erms=off,fsrm=off,la57=off";

/**
 * A second node, like those that users run: a current kernel, systemd, cgroup v2 and containerd 2. QEMU emulates it
 * without KVM, inside the first node's namespaces, so it has no route out and ends with the cluster.
 */
export class EmulatedNode {
  readonly name = emulatedNodeName;

  constructor(private readonly cluster: Cluster) {}

  /** Boots it and waits until it is Ready. Besides pause and busybox, it gets the first node's images of these tags. */
  async up(tags: string[] = []): Promise<this> {
    const { api, node } = this.cluster;
    const qemu = await this.qemuCommand(await writeSeedDisk(this.cluster, [images.pause, images.busybox, ...tags]));
    const network = `
      busybox tunctl -t vm0
      busybox ip address add ${link.gatewayIp}/24 dev vm0
      busybox ip link set vm0 up
      busybox ip route add ${link.podRange} via ${link.nodeIp}`;
    await node.run(["sh", "-ec", network]);
    for (const name of runtimes) {
      await api.create({ ...ref("RuntimeClass", name), apiVersion: "node.k8s.io/v1", handler: name });
    }

    let exit: string | undefined;
    node.tryRun(qemu).then(({ code, stderr }) => {
      exit = `QEMU exited ${code}: ${stderr}`;
    });
    const isReady = async (): Promise<boolean> =>
      (await api.find(ref("Node", this.name)))?.status.conditions.some(
        ({ type, status }: Json) => type === "Ready" && status === "True",
      );
    try {
      await eventually(() => exit ?? isReady(), { what: "it to be Ready", timeoutMs: bootTimeoutMs });
      if (exit) throw new Error(exit);
    } catch (error) {
      throw new Error(`${this.name} did not start: ${messageOf(error)}\n${readOrEmpty(this.consoleLog).slice(-3000)}`);
    }
    return this;
  }

  /** Runs Bash as root. Returns what it printed, errors included, and throws if it fails. */
  async run(script: string): Promise<string> {
    const input = `(set -e\n${script}\n) </dev/null 2>&1; printf '\\n%s' $?; exit\n`;
    const shell = ["busybox", "nc", link.nodeIp, String(link.shellPort)];
    const answer = await this.cluster.node.run(shell, { input, timeoutMs: defaultTimeoutMs });
    const end = answer.lastIndexOf("\n");
    return outputOf([script], {
      code: Number.parseInt(answer.slice(end + 1), 10),
      stdout: answer.slice(0, end),
      stderr: "",
    });
  }

  /** Restarts the kubelet with these settings laid over its defaults. Containers run on. */
  async configureKubelet(settings: object): Promise<void> {
    const config = JSON.stringify({ ...kubeletConfig, ...settings });
    await this.run(`cat >/etc/kubernetes/kubelet.json <<'END'\n${config}\nEND\nsystemctl restart kubelet`);
    await eventually(() => this.cluster.api.request("GET", `/api/v1/nodes/${this.name}/proxy/healthz`));
  }

  /** Lets a script pass `untilReleased`. */
  async release(pod: V1Pod): Promise<void> {
    await this.run(`: >${kubeletDir}/pods/${pod.metadata?.uid}/volumes/kubernetes.io~empty-dir/${scratchVolume}/go`);
  }

  async killSandbox(pod: V1Pod): Promise<void> {
    const filter = `labels."io.kubernetes.pod.uid"==${pod.metadata?.uid},labels."io.cri-containerd.kind"==sandbox`;
    const ctr = "ctr --namespace=k8s.io";
    await this.run(`${ctr} tasks kill --signal=KILL $(${ctr} containers list --quiet '${filter}')`);
  }

  private get consoleLog(): string {
    return join(this.cluster.dir, `logs/${this.name}.log`);
  }

  private async qemuCommand(seedDisk: string): Promise<string[]> {
    const { kernel, initrd, disk } = await systemDisk();
    const { root, command } = await debianProgram("qemu-system-x86", "qemu-system-x86_64");
    return [
      // What the node writes to its disk goes to a temporary file, so the cached disk never changes.
      ...["env", `TMPDIR=${this.cluster.dir}`],
      ...[`QEMU_MODULE_DIR=${join(root, `usr/lib/${machine()}-linux-gnu/qemu`)}`, ...command],
      ...["qemu", "seabios"].flatMap((firmware) => ["-L", join(root, "usr/share", firmware)]),
      ...["-accel", "tcg,thread=multi", "-cpu", cpu, "-smp", "2", "-m", "4G"],
      ...["-nodefaults", "-no-reboot", "-display", "none", "-serial", `file:${this.consoleLog}`],
      ...["-kernel", kernel, "-initrd", initrd, "-append", kernelArgs],
      ...["-drive", `file=${disk},format=raw,if=virtio,snapshot=on`],
      ...["-drive", `file=${seedDisk},format=raw,if=virtio,readonly=on`],
      ...[
        "-netdev",
        "tap,id=link,ifname=vm0,script=no,downscript=no",
        "-device",
        "virtio-net-pci,netdev=link,romfile=",
      ],
    ];
  }
}
