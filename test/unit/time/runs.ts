import { explain } from "../../../agent/cluster/explain.ts";
import { parseTarget } from "../../../agent/runs/target.ts";
import { at, clusterOf, DEFAULTS, event, meta } from "../explain/objects.ts";

/** What `explain --time` rests on, as JSON would carry it. */
export async function timed(name, objects, timesEveryStep = true) {
  const cluster = Object.assign(clusterOf(objects), { timesEveryStep });
  return JSON.parse(JSON.stringify(await explain(cluster, parseTarget([name]), DEFAULTS)));
}

/** A step's spans, as in `pull 20, work 5`. */
export const spansOf = ({ steps, history }, name) =>
  [...history, ...steps]
    .flatMap((step) => (step.name === name ? step.spans : []))
    .map(({ phase, seconds }) => `${phase} ${seconds}`)
    .join(", ");

export const ran = (from, to?, exitCode = 0) =>
  to === undefined
    ? { running: { startedAt: at(from) } }
    : { terminated: { exitCode, startedAt: at(from), finishedAt: at(to) } };

/** It is created and scheduled at `created`, and its one container runs from `started`. */
export function podOf(name, owner, [created, started, ended, exitCode = 0], more = {}) {
  return {
    metadata: meta(name, owner, { creationTimestamp: at(created), ...more }),
    spec: { nodeName: "n1", restartPolicy: "Never", containers: [{ name: "main", image: "app:1" }] },
    status: {
      phase: ended === undefined ? "Running" : exitCode ? "Failed" : "Succeeded",
      conditions: [{ type: "PodScheduled", status: "True", lastTransitionTime: at(created) }],
      containerStatuses: [{ name: "main", restartCount: 0, state: ran(started, ended, exitCode) }],
    },
  };
}

export function kubeletSays(pod, reason, message, second) {
  const said = event(`Pod/${pod}`, reason, message, second, "Normal");
  return {
    ...said,
    firstTimestamp: at(second),
    involvedObject: { ...said.involvedObject, fieldPath: "spec.containers{main}" },
  };
}

export const pulled = (pod, second, took, image = "app:1") =>
  kubeletSays(
    pod,
    "Pulled",
    `Successfully pulled image "${image}" in 1s (${took} including waiting). Image size: 1 bytes.`,
    second,
  );

/**
 * The DAG `etl`. Each task has its `times`: when Argo came to it, when its pod was created, and when that ran and ended.
 * `after` names the tasks that it follows.
 */
export function dag(tasks, ended, { spec = {}, template = {}, metadata = {}, started = 0 } = {}) {
  const entries = Object.entries(tasks).map(([name, task], n) => ({ name, id: `etl-${n}`, ...task }));
  const followers = Map.groupBy(
    entries.flatMap(({ id, after = [""] }) => after.map((name) => ({ id, name }))),
    ({ name }) => name,
  );
  const childrenOf = (name) => followers.get(name)?.map(({ id }) => id);
  const phase = ended === undefined ? "Running" : "Succeeded";
  const span = { phase, startedAt: at(started), finishedAt: ended && at(ended) };
  const nodes = [
    { id: "etl", name: "etl", type: "DAG", templateName: "main", children: childrenOf(""), ...span },
    ...entries.map(({ name, id, times, node }) => ({
      ...{ id, name: `etl.${name}`, displayName: name, type: "Pod", templateName: "work", boundaryID: "etl" },
      ...{ phase: "Succeeded", startedAt: at(times[0]), finishedAt: at(times[3]), children: childrenOf(name), ...node },
    })),
  ];
  const workflow = {
    metadata: meta("etl", undefined, metadata),
    spec: {
      templates: [
        { name: "main", dag: {} },
        { name: "work", ...template },
      ],
      ...spec,
    },
    status: { ...span, nodes: Object.fromEntries(nodes.map((node) => [node.id, node])) },
  };
  const pods = entries.map(({ id, times }) =>
    podOf(id.replace("etl", "etl-work"), "Workflow/etl", times.slice(1), {
      annotations: { "workflows.argoproj.io/node-id": id },
    }),
  );
  return { workflows: [workflow], pods, nowMs: Date.parse(at((ended ?? 80) + 10)) };
}
