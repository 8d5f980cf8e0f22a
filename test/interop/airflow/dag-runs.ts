import { cp, mkdir } from "node:fs/promises";
import { join } from "node:path";
import type { Json } from "../../harness/api.ts";
import type { Cluster } from "../../harness/cluster.ts";
import { images } from "../../harness/workloads/images.ts";
import { container, type PodOptions, podTemplate } from "../../harness/workloads/pod.ts";
import type { Side } from "../case.ts";
import type { Release } from "../dist.ts";

const LONGEST_RUN_MS = 4 * 60_000;

const homeOf = (cluster: Cluster, name: string) => join(cluster.dir, "airflow", name);

function settingsOf(home: string) {
  const connection = { conn_type: "kubernetes", extra: { xcom_sidecar_container_image: images.busybox } };
  return {
    AIRFLOW_HOME: home,
    AIRFLOW__CORE__LOAD_EXAMPLES: "False",
    AIRFLOW_CONN_KUBERNETES_DEFAULT: JSON.stringify(connection),
  };
}

/** Makes the SQLite database that each run copies. No scheduler or server is started. */
export async function installAirflow(cluster: Cluster, { dir }: Release) {
  const home = homeOf(cluster, "template");
  await mkdir(home, { recursive: true });
  const options = { env: settingsOf(home), cwd: home, timeoutMs: LONGEST_RUN_MS };
  await cluster.node.run([join(dir, "bin/airflow"), "db", "migrate"], options);
  return [];
}

/** The arguments of one operator. `more` is laid over them. */
export function task(task_id: string, options: PodOptions, more: object = {}) {
  const template = podTemplate({ containers: [container("base", options.script, options.main)] }, options);
  return { task_id, in_cluster: false, pod_template_dict: { apiVersion: "v1", kind: "Pod", ...template }, ...more };
}

/** Runs the DAG inside the node's namespaces, and gives its run id and Airflow's verdict on each task. */
export async function runDag({ cluster, namespace, release }: Side, tasks: object[]): Promise<Json> {
  const home = homeOf(cluster, namespace);
  const [dag, outcome] = [join(home, "dags/dag.py"), join(home, "outcome.json")];
  await cp(join(homeOf(cluster, "template"), "airflow.db"), join(home, "airflow.db"));
  await cp(join(import.meta.dir, "dag.py"), dag);
  const TASKS = JSON.stringify(tasks.map((each) => ({ namespace, ...each })));
  const options = { env: { ...settingsOf(home), TASKS, OUTCOME: outcome }, cwd: home, timeoutMs: LONGEST_RUN_MS };
  const { code, stdout, stderr } = await cluster.node.tryRun([join(release.dir, "bin/python"), dag], options);
  if (code !== 0) throw new Error(`Airflow exited ${code}:\n${stdout.slice(-1400)}\n${stderr.slice(-1400)}`);
  return Bun.file(outcome).json();
}
