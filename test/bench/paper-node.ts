import { mkdirSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { container, type Json, ref, type Scene } from "../harness/index.ts";

/** A node with no kubelet: its pods are real API objects with real folders, and have no containers. */
export class PaperNode {
  private readonly dir: string;

  constructor(
    private readonly t: Scene,
    readonly name: string,
  ) {
    this.dir = join(t.dir, name);
  }

  get flags(): string[] {
    return ["--node-name", this.name, "--kubelet-dir", this.dir, "--cgroup-dir", join(this.dir, "cgroup")];
  }

  async create(): Promise<this> {
    const { t, name, dir } = this;
    for (const folder of ["pods", "cgroup/kubepods"]) mkdirSync(join(dir, folder), { recursive: true });
    writeFileSync(join(dir, "cgroup/cgroup.controllers"), "memory pids\n");
    // Unschedulable, so that no other section's pod is sent here.
    await t.api.create({ ...ref("Node", name), spec: { unschedulable: true } });
    t.defer(() => t.api.delete(ref("Node", name)));
    return this;
  }

  /** An Argo step that has no status yet. A dead one has an init container for `die`. */
  addPod(step: string, workflow = this.name): Promise<Json> {
    return this.t.argoPod({ workflow, step, init: [container("prepare")], spec: { nodeName: this.name } });
  }

  /** Cheaper for the API server, having no Workflow. */
  addLabelledPod(): Promise<Json> {
    return this.t.labelledPod({ name: crypto.randomUUID(), spec: { nodeName: this.name } });
  }

  async run(pod: Json): Promise<void> {
    const id = pod.metadata.uid.replaceAll("-", "").repeat(2);
    mkdirSync(join(this.progressFile(pod), ".."), { recursive: true });
    mkdirSync(join(this.cgroup(pod), id), { recursive: true });
    const status =
      (state: object) =>
      ({ name }: Json) => ({ name, state, containerID: `containerd://${id}` });
    await this.setStatus(pod, true, {
      phase: "Running",
      initContainerStatuses: pod.spec.initContainers?.map(status({ terminated: { exitCode: 0, reason: "Completed" } })),
      containerStatuses: pod.spec.containers.map(status({ running: {} })),
    });
  }

  /** As after an init container's OOM. */
  async die(pod: Json): Promise<void> {
    const state = { terminated: { exitCode: 0, reason: "OOMKilled" } };
    await this.setStatus(pod, false, {
      initContainerStatuses: [{ name: "prepare", state, containerID: "containerd://1" }],
    });
  }

  /** A step that has succeeded, and whose pod Argo has left in place. */
  async addFinishedPod(step: string, scriptBytes: number): Promise<Json> {
    const script = 'echo "a line";\n'.repeat(scriptBytes / 18);
    const pod = await this.t.argoPod({ workflow: this.name, step, script, spec: { nodeName: this.name } });
    const state = { terminated: { exitCode: 0, reason: "Completed" } };
    const ended = ({ name }: Json) => ({ name, state, containerID: `containerd://${pod.metadata.uid}` });
    return this.setStatus(pod, false, {
      phase: "Succeeded",
      initContainerStatuses: pod.spec.initContainers.map(ended),
      containerStatuses: pod.spec.containers.map(ended),
    });
  }

  async remove(pod: Json): Promise<void> {
    await this.t.api.delete(pod, { gracePeriodSeconds: 0 });
    for (const folder of [join(this.dir, "pods", pod.metadata.uid), this.cgroup(pod)]) {
      rmSync(folder, { recursive: true, force: true });
    }
  }

  write(pod: Json, progress: string): void {
    writeFileSync(this.progressFile(pod), `${progress}\n`);
  }

  private setStatus(pod: Json, hasSandbox: boolean, status: object): Promise<Json> {
    const conditions = [{ type: "PodReadyToStartContainers", status: hasSandbox ? "True" : "False" }];
    return this.t.api.patch(pod, { status: { ...status, conditions } }, { subresource: "status" });
  }

  private cgroup({ metadata }: Json): string {
    return join(this.dir, "cgroup/kubepods", `pod${metadata.uid}`);
  }

  private progressFile({ metadata }: Json): string {
    const volume = metadata.ownerReferences ? "var-run-argo" : "scratch";
    return join(this.dir, "pods", metadata.uid, "volumes/kubernetes.io~empty-dir", volume, "progress");
  }
}
