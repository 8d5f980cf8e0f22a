import { type Json, ref } from "../../harness/api.ts";
import { eventually } from "../../harness/wait.ts";
import { images } from "../../harness/workloads/images.ts";
import type { Side } from "../case.ts";
import { hasInitlessLayout, INSTANCE_LABEL, SECOND_INSTANCE } from "./install.ts";

/** Four of the controller's requeues: what has not moved by then is taken to hang. */
export const HANG_MS = 40_000;

export const shell = (script: string, more = {}) => ({ image: images.busybox, command: ["sh", "-c", script], ...more });
export const IDLE = "trap 'exit 143' TERM; sleep 9000 & wait";

/** A workflow of one step. Under a DAG, which unlike a bare template waits for a containerSet's children. */
export function oneStep(template: object, more: Json = {}) {
  const main = { name: "main", dag: { tasks: [{ name: "work", template: "work" }] } };
  return { entrypoint: "main", templates: [main, { name: "work", ...template }], ...more };
}

export function submit({ api }: Side, name: string, spec: object, labels = {}) {
  return api.create({ kind: "Workflow", metadata: { name, labels }, spec });
}

/** The test cluster's containerd has no image volumes, so the init-less layout gets the same program from the host. */
export function submitToSecond(side: Side, name: string, spec: object) {
  const volumes = [{ name: "argoexec-bin", image: null, hostPath: { path: `${side.cluster.dir}/argo-bin` } }];
  const patch = hasInitlessLayout(side.release) && { podSpecPatch: JSON.stringify({ volumes }) };
  return submit(side, name, { ...spec, ...patch }, { [INSTANCE_LABEL]: SECOND_INSTANCE });
}

export const phaseOf = (workflow: Json): string => workflow.status?.phase ?? "unseen";
export const isFinished = (workflow: Json) => ["Succeeded", "Failed", "Error"].includes(phaseOf(workflow));

export function nodesOf(workflow: Json, ...types: string[]): Json[] {
  const nodes: Json[] = Object.values(workflow.status?.nodes ?? {});
  return nodes
    .filter(({ type }) => types.length === 0 || types.includes(type))
    .sort((a, b) => a.name.localeCompare(b.name));
}

export const unfinishedNodes = (workflow: Json) =>
  nodesOf(workflow).filter(({ phase }) => ["Pending", "Running"].includes(phase));

/** The namespace's workflows, once all have finished or else after `timeoutMs`. */
export async function settled({ api }: Side, timeoutMs = 300_000): Promise<Json[]> {
  for (const deadline = performance.now() + timeoutMs; ; await Bun.sleep(2000)) {
    const workflows = await api.list("Workflow");
    if (workflows.every(isFinished) || performance.now() > deadline) return workflows;
  }
}

/** A workflow's pod, once `container` runs in it. */
export function running({ pods }: Side, workflow: string, container = "main"): Promise<Json> {
  const runs = (pod: Json) => pod.status.containerStatuses?.some((c: Json) => c.name === container && c.state.running);
  return eventually(() => pods.live(workflow).find(runs), { timeoutMs: 240_000, what: `${workflow} to run` });
}

export function nodeReaches({ api }: Side, workflow: string, phase: string) {
  const check = (current: Json) => nodesOf(current, "Pod")[0]?.phase === phase;
  return api.waitFor(ref("Workflow", workflow), check, { timeoutMs: 240_000, what: `its step to be ${phase}` });
}

/** The agent's Events of one reason, on objects of one kind. */
export function eventsOf({ api }: Side, reason: string, kind = "Pod") {
  return api.list("Event", { fieldSelector: `reason=${reason},involvedObject.kind=${kind}` });
}
