import { join } from "node:path";
import { specWriters } from "../../agent/model/spec-writers.ts";
import type { Api, Json } from "./api.ts";
import { Cluster } from "./cluster.ts";

/** Saves what the API server holds of a real run, as a fixture that `captured` loads for the unit tests. */

export const CAPTURED_RUNS = join(import.meta.dir, "../fixtures/runs");

const KINDS = {
  v1: ["Pod", "PersistentVolumeClaim"],
  "batch/v1": ["Job", "CronJob"],
  "argoproj.io/v1alpha1": ["Workflow", "CronWorkflow", "WorkflowTaskResult"],
  "tekton.dev/v1": ["PipelineRun", "TaskRun"],
  "tekton.dev/v1beta1": ["CustomRun"],
};
const UNREAD = new Set(["resourceVersion", "kubectl.kubernetes.io/last-applied-configuration"]);

async function listAll(api: Api): Promise<Json[]> {
  const kinds = Object.entries(KINDS).flatMap(([apiVersion, names]) => names.map((kind) => ({ apiVersion, kind })));
  // An engine that is not installed has no kinds.
  return (await Promise.all(kinds.map((kind) => api.list(kind).catch(() => [])))).flat();
}

/** The objects that `roots` names as `Kind/name`, all that they own, and the claims that their pods mount. */
function related(all: Json[], roots: string[]): Json[] {
  const kept = new Set(all.filter(({ kind, metadata }) => roots.includes(`${kind}/${metadata.name}`)));
  for (const { metadata, spec } of kept) {
    const claims = spec?.volumes?.map((volume: Json) => volume.persistentVolumeClaim?.claimName) ?? [];
    const belongs = (other: Json): boolean =>
      other.metadata.ownerReferences?.some(({ uid }: Json) => uid === metadata.uid) ||
      (other.kind === "PersistentVolumeClaim" && claims.includes(other.metadata.name));
    for (const other of all.filter(belongs)) kept.add(other);
  }
  return [...kept];
}

async function logsOf(api: Api, pods: Json[]): Promise<Record<string, string>> {
  const logs = pods.flatMap((pod) =>
    [...(pod.status.initContainerStatuses ?? []), ...(pod.status.containerStatuses ?? [])]
      .filter(({ state, lastState }) => (state.terminated ?? lastState?.terminated)?.exitCode)
      .map(async ({ name }) => [`${pod.metadata.name}/${name}`, await api.logs(pod, name).catch(() => "")]),
  );
  return Object.fromEntries(await Promise.all(logs));
}

/** Writes `test/fixtures/runs/FIXTURE.json`, with one object on each line and `ci` as the namespace. */
export async function capture(cluster: Cluster, namespace: string, fixture: string, roots: string[]): Promise<void> {
  const api = cluster.api.in(namespace);
  const objects = related(await listAll(api), roots);
  if (objects.length === 0) throw new Error(`namespace ${namespace} has no ${roots.join(" or ")}`);
  const isAboutThem = ({ involvedObject, reason }: Json): boolean =>
    !["Scheduled", "Created"].includes(reason) &&
    objects.some(
      // A deleted pod is known only by its name.
      ({ metadata }) =>
        metadata.uid === involvedObject.uid ||
        (involvedObject.kind === "Pod" && involvedObject.name.startsWith(`${metadata.name}-`)),
    );
  const events = (await api.list("Event")).filter(isAboutThem);
  const pods = objects.filter(({ kind }) => kind === "Pod");
  const head = { kind: "Capture", nowMs: Date.now(), logs: await logsOf(api, pods) };
  const lines = [head, ...objects, ...events].map((each) =>
    JSON.stringify(each, (key, value) =>
      key === "managedFields" ? specWriters(value) : UNREAD.has(key) ? undefined : value,
    ),
  );
  const text = `[\n${lines.join(",\n")}\n]\n`
    .replaceAll(cluster.dir, "/cluster")
    .replace(new RegExp(`(?<![a-z0-9-])${namespace}(?![a-z0-9-])`, "g"), "ci");
  await Bun.write(join(CAPTURED_RUNS, `${fixture}.json`), text);
}

if (import.meta.main) {
  const [cluster, namespace, fixture, ...roots] = process.argv.slice(2);
  if (!cluster || !namespace || !fixture || roots.length === 0)
    throw new Error("usage: bun test/harness/capture.ts CLUSTER NAMESPACE ENGINE/FIXTURE Kind/NAME...");
  await capture(new Cluster(cluster), namespace, fixture, roots);
}
