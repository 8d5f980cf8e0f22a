import { meta, pod, running } from "../explain/objects.ts";

/** Each is as at the cluster's present time, or `ago` seconds before. */

export function job(c, name, outcome?, ago = 0, more = {}) {
  const condition = { type: outcome, status: "True", reason: "BackoffLimitExceeded", lastTransitionTime: c.time(-ago) };
  const startTime = c.all("jobs").find(({ metadata }) => metadata.name === name)?.status.startTime ?? c.time(-ago - 5);
  const metadata = meta(name, undefined, { creationTimestamp: startTime, ...more });
  return c.put("jobs", {
    metadata,
    spec: { template: {} },
    status: { startTime, conditions: outcome ? [condition] : [] },
  });
}

/** Without an exit code it runs. */
export function step(c, name, owner, exitCode?, more = {}) {
  const state = exitCode === undefined ? running : { terminated: { exitCode, reason: "Error", finishedAt: c.time() } };
  const phase = exitCode === undefined ? "Running" : exitCode ? "Failed" : "Succeeded";
  const creationTimestamp =
    c.all("pods").find(({ metadata }) => metadata.name === name)?.metadata.creationTimestamp ?? c.time();
  return c.put("pods", pod(meta(name, owner, { creationTimestamp, ...more }), phase, { main: state }));
}

export const task = (c, name, exitCode?, more = {}) =>
  step(c, name, undefined, exitCode, {
    labels: { kubernetes_pod_operator: "True", dag_id: "etl", run_id: "r1", task_id: name.split("-")[0] },
    ...more,
  });

export function usageEvent(c, podName, owner, cpuSeconds) {
  const [kind, name] = owner.split("/");
  const usage = {
    version: 1,
    containers: [],
    pod: { cpuSeconds },
    template: name,
    step: name,
    owner: { kind, name, uid: name },
    succeeded: false,
  };
  return c.put("events", {
    metadata: { annotations: { "stepwarden/usage": JSON.stringify(usage), "stepwarden/kind": "usage" } },
    ...{ involvedObject: { kind: "Pod", name: podName, uid: podName }, source: { component: "stepwarden" } },
    ...{ reason: "StepUsage", type: "Normal", lastTimestamp: c.time() },
  });
}

/** `nodes` has each step's phase by its name. */
export function workflow(c, name, phase, startedAt, nodes = {}, { spec = {}, message = "" } = {}) {
  const finishedAt = phase === "Running" ? undefined : c.time();
  const entries = Object.entries(nodes).map(([step, node], n) => [
    `${name}-${n}`,
    { id: `${name}-${n}`, name: `${name}.${step}`, displayName: step, type: "Pod", startedAt, finishedAt, ...node },
  ]);
  const status = {
    phase,
    startedAt,
    finishedAt,
    message,
    nodes: entries.length > 0 ? Object.fromEntries(entries) : undefined,
  };
  return c.put("workflows", { metadata: meta(name), spec, status });
}
