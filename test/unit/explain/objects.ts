import { explainLines } from "../../../agent/cli/view/explain.ts";
import { Terminal } from "../../../agent/cli/view/terminal.ts";
import { ClusterReader } from "../../../agent/cluster/cluster-reader.ts";
import { explain } from "../../../agent/cluster/explain/answer.ts";
import { parseTarget } from "../../../agent/runs/target.ts";

export { cause } from "../../harness/explainer.ts";

const START_MS = Date.parse("2030-01-01T00:00:00Z");
/** Everything is asked 90 seconds after `at(0)`. */
export const NOW_MS = START_MS + 90_000;
export const at = (seconds) => new Date(START_MS + seconds * 1000).toISOString();

const GROUPS = { Workflow: "argoproj.io/v1alpha1", TaskRun: "tekton.dev/v1", Job: "batch/v1" };

/** An object's UID is its name, unless a test says otherwise. */
export function meta(name, owner?, more = {}) {
  const [kind, ownerName, uid = ownerName] = owner?.split("/") ?? [];
  const ownerReferences = owner && [{ apiVersion: GROUPS[kind] ?? "v1", kind, name: ownerName, uid, controller: true }];
  return { name, namespace: "ci", uid: name, creationTimestamp: at(0), ownerReferences, ...more };
}

export const running = { running: { startedAt: at(1) } };
export const exited = (exitCode, second = 10, reason = "Error") => ({
  terminated: { exitCode, reason, finishedAt: at(second) },
});
export const waiting = (reason, message?) => ({ waiting: { reason, message } });

/** `states` has each container's state by its name. */
export function pod(metadata, phase, states, { spec = {}, status = {} } = {}) {
  const containers = Object.keys(states).map((name) => ({ name, image: "app:1" }));
  const containerStatuses = Object.entries(states).map(([name, state]) => ({ name, state, restartCount: 0 }));
  return {
    metadata,
    spec: { nodeName: "n1", restartPolicy: "Never", containers, ...spec },
    status: { phase, containerStatuses, ...status },
  };
}

export function event(about, reason, message, second = 5, type = "Warning") {
  const [kind, name, uid = name] = about.split("/");
  return { metadata: {}, involvedObject: { kind, name, uid }, reason, message, type, lastTimestamp: at(second) };
}

/** Serves these objects, by resource. A number in place of a list is the status that refuses it. Labels select nothing. */
export function clusterOf(objects, namespace: string | undefined = "ci") {
  const refusal = (status) => ({ ok: false, status, message: `${status} no`, causes: [] });
  const has = (item, term) => {
    const [, path, not, value] = /^(.*?)(!?)=(.*)$/.exec(term.replace(/^source=/, "source.component="));
    return (path.split(".").reduce((part, key) => part?.[key], item) === value) !== !!not;
  };
  const send = async ({ verb, resource, name, query }, read) => {
    if (read) return { ok: true, status: 200, body: await read(new Response(objects.log ?? "")) };
    const all = objects[resource.plural] ?? [];
    if (typeof all === "number") return refusal(all);
    const terms = query?.fieldSelector.split(",").filter(Boolean);
    const body =
      verb === "list"
        ? { items: all.filter((item) => terms.every((term) => has(item, term))) }
        : all.find(({ metadata }) => metadata.name === name);
    return body ? { ok: true, status: 200, body } : refusal(404);
  };
  return new ClusterReader({ send, access: { server: "the server" }, serverTime: NOW_MS }, namespace);
}

export const ask = (target, objects) => explain(clusterOf(objects), parseTarget([target]));
export const show = async (target, objects) =>
  explainLines(await ask(target, objects), new Terminal(100, false), NOW_MS);
