import { expect } from "bun:test";
import { explainLines } from "../../../agent/cli/view/explain.ts";
import { Terminal } from "../../../agent/cli/view/terminal.ts";
import { ClusterReader } from "../../../agent/cluster/cluster-reader.ts";
import { explain } from "../../../agent/cluster/explain.ts";
import { survey } from "../../../agent/cluster/stuck.ts";
import { parseTarget } from "../../../agent/runs/target.ts";
import { parseConfig } from "../../harness/parse-config.ts";

export { cause } from "../../harness/explainer.ts";

const START_MS = Date.parse("2030-01-01T00:00:00Z");
/** Everything is asked 90 seconds after `at(0)`. */
export const NOW_MS = START_MS + 90_000;
export const at = (seconds) => new Date(START_MS + seconds * 1000).toISOString();

const GROUPS = { Workflow: "argoproj.io/v1alpha1", TaskRun: "tekton.dev/v1", Job: "batch/v1" };

const OWNER_LABELS = {
  Workflow: "workflows.argoproj.io/workflow",
  CronWorkflow: "workflows.argoproj.io/cron-workflow",
  PipelineRun: "tekton.dev/pipelineRun",
  TaskRun: "tekton.dev/taskRun",
  Job: "job-name",
};

export const DEFAULTS = await parseConfig({});

/** An object's UID is its name, and it has the label that its owner would give it, unless a test says otherwise. */
export function meta(name, owner?, more = {}) {
  const [kind, ownerName, uid = ownerName] = owner?.split("/") ?? [];
  const ownerReferences = owner && [{ apiVersion: GROUPS[kind] ?? "v1", kind, name: ownerName, uid, controller: true }];
  const labels = { ...(OWNER_LABELS[kind] && { [OWNER_LABELS[kind]]: ownerName }), ...more.labels };
  return { name, namespace: "ci", uid: name, creationTimestamp: at(0), ownerReferences, ...more, labels };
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

function hasField(item, term) {
  const [, path, not, value] = /^(.*?)(!?)=(.*)$/.exec(term.replace(/^source=/, "source.component="));
  return (path.split(".").reduce((part, key) => part?.[key], item) === value) !== !!not;
}

function hasLabel({ metadata: { labels = {} } }, term) {
  const [, absent, key, operator, values = ""] = /^(!?)([^!=<> ]+) ?(!=|=|<|>|in|notin)? ?\(?([^)]*)\)?$/.exec(term);
  if (!operator) return key in labels !== !!absent;
  if (operator === "<" || operator === ">") return Math.sign(labels[key] - values) === (operator === "<" ? -1 : 1);
  return values.split(",").includes(labels[key]) === ["=", "in"].includes(operator);
}

/** Serves these objects, by resource. A number in place of a list is the status that refuses it. */
export function clusterOf(objects, namespace: string | undefined = "ci") {
  const refusal = (status) => ({ ok: false, status, message: `${status} no`, causes: [] });
  const terms = (selector = "") => selector.match(/([^,(]|\(.*?\))+/g) ?? [];
  const send = async ({ verb, resource, namespace, name, query }, read) => {
    const log = objects.logs?.[`${name}/${query?.container}`] ?? objects.log ?? "";
    if (read) return { ok: true, status: 200, body: await read(new Response(log)) };
    if (!resource.plural)
      return objects.uninstalled?.includes(resource.apiVersion) ? refusal(404) : { ok: true, status: 200 };
    const given = objects[resource.plural] ?? (resource.plural === "namespaces" ? [{ metadata: { name: "ci" } }] : []);
    if (typeof given === "number") return refusal(given);
    const all = given
      .map((item, n) => ({ ...item, metadata: { namespace: "ci", uid: `${resource.plural}-${n}`, ...item.metadata } }))
      .filter(({ metadata }) => !namespace || metadata.namespace === namespace);
    const isSelected = (item) =>
      terms(query?.fieldSelector).every((term) => hasField(item, term)) &&
      terms(query?.labelSelector).every((term) => hasLabel(item, term));
    const body =
      verb === "list" ? { items: all.filter(isSelected) } : all.find(({ metadata }) => metadata.name === name);
    return body ? { ok: true, status: 200, body } : refusal(404);
  };
  return new ClusterReader({ send, access: { server: "the server" }, serverTime: objects.nowMs ?? NOW_MS }, namespace);
}

export const listStuck = (objects, config = DEFAULTS) => survey(clusterOf(objects), config);

/** What `explain` answers. Every case that asks also holds `stuck` to the same answer. */
export async function ask(target, objects, config = DEFAULTS) {
  const answer = await explain(clusterOf(objects), parseTarget([target]), config);
  const { verdict, since, cause, deleted, latestRun } = answer;
  const { kind, name } = latestRun ?? answer;
  // `stuck` lists a step's pod under its run, and no pod that is not a step.
  const { metadata } = (kind === "Pod" && objects.pods?.find((each) => each.metadata.name === name)) || {};
  if (deleted || (metadata && (metadata.ownerReferences || !metadata.labels["stepwarden/watch"]))) return answer;
  const { runs } = await listStuck(objects, config).catch((error) =>
    objects.pods === 403 ? { runs: [] } : Promise.reject(error),
  );
  const isListed = verdict === "stuck" || (verdict === "waiting" && !kind.startsWith("Cron"));
  // `stuck` reads no logs, so it cannot say why a container keeps crashing.
  const isFromLog = cause?.reason === "CrashLoop" && answer.steps.some(({ log }) => log?.length);
  expect(runs.filter((run) => [`${run.kind}/${run.name}`, run.partOf].includes(`${kind}/${name}`))).toMatchObject(
    isListed ? [{ verdict, since, cause: isFromLog ? { reason: cause.reason } : cause }] : [],
  );
  return answer;
}

export const show = async (target, objects) =>
  explainLines(await ask(target, objects), new Terminal(100, false), objects.nowMs ?? NOW_MS);
