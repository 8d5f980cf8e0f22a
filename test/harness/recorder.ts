import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { readRecordedAnswer } from "../../agent/runs/run-record.ts";
import { HISTORY_API_VERSION } from "../../proto/history.ts";
import { stepwarden } from "./agent/agent.ts";
import { type Api, type Json, ref } from "./api.ts";
import type { Cluster } from "./cluster.ts";
import { linesOf } from "./process.ts";
import { eventually, type WaitOptions } from "./wait.ts";

const CHART = join(import.meta.dir, "../../deploy/chart");

/** Releases that are installed at the same moment would each try to create them. */
export async function installHistoryCrds({ node }: Cluster): Promise<void> {
  const objects = (await node.run(["helm", "template", "crds", CHART])).split(/^---$/m);
  const input = objects.filter((object) => object.includes("kind: CustomResourceDefinition")).join("---");
  await node.run(["kubectl", "apply", "--server-side", "--force-conflicts", "-f", "-"], { input });
  await eventually(() => node.run(["kubectl", "wait", "--for=condition=Established", "-f", "-"], { input }));
}

/** Gives a user `view` in the namespace, with what the chart adds to that role, and an engine's manifests. */
export async function grantView({ node }: Cluster, api: Api, user: string, ofEngine: object): Promise<void> {
  const objects = (await node.run(["helm", "template", "crds", CHART])).split(/^---$/m);
  const input = objects.filter((object) => object.includes("aggregate-to-view")).join("---");
  await node.run(["kubectl", "apply", "-f", "-"], { input });
  const subjects = [{ kind: "User", name: user }];
  await api.create({ ...ref("Role", "view-runs"), rules: [{ ...ofEngine, verbs: ["get", "list", "watch"] }] });
  for (const [kind, name] of [
    ["ClusterRole", "view"],
    ["Role", "view-runs"],
  ])
    await api.create({ ...ref("RoleBinding", name), roleRef: { kind, name }, subjects });
}

/** `stepwarden recorder` as a process on the node, for one namespace and with the admin's rights. */
export async function startRecorder(
  cluster: Cluster,
  namespace: string,
  config: object = {},
  { program = stepwarden, env = {} } = {},
) {
  await installHistoryCrds(cluster);
  const file = join(cluster.dir, `recorder-${namespace}.json`);
  await writeFile(file, JSON.stringify({ namespaces: [namespace], ...config }));
  const flags = [`--config=${file}`, `--lease=${namespace}/recorder`, "--listen=127.0.0.1:0"];
  const child = cluster.node.spawn([...program, "recorder", ...flags], { env: { POD_NAME: "recorder", ...env } });
  const lines: string[] = [];
  for (const stream of [child.stdout, child.stderr]) void Array.fromAsync(linesOf(stream), (line) => lines.push(line));
  const logs = (message: string): Json[] => parseLog(lines.join("\n"), message);
  await eventually(() => logs("recording")[0] ?? Promise.reject(lines.join("\n")), { what: "the recorder to start" });
  return { ...child, lines, logs };
}

export function parseLog(text: string, message: string): Json[] {
  const records = text.split("\n").flatMap((line) => (line.startsWith("{") ? JSON.parse(line) : []));
  return records.filter(({ msg }) => msg === message);
}

/** The namespace's RunRecords, oldest first, each with its unpacked `answer`. */
export async function listRecords(api: Api): Promise<Json[]> {
  const records = await api.list({ apiVersion: HISTORY_API_VERSION, kind: "RunRecord" });
  return records
    .map((record) => ({ ...record, answer: readRecordedAnswer(record) }))
    .sort((a, b) => a.spec.startedAt.localeCompare(b.spec.startedAt));
}

/** Waits for the record of this attempt at the run. */
export function recordOf(api: Api, name: string, attempt = 1, options?: WaitOptions): Promise<Json> {
  const find = async () => (await listRecords(api)).filter(({ spec }) => spec.name === name)[attempt - 1];
  return eventually(find, { what: `record ${attempt} of ${name}`, ...options });
}
