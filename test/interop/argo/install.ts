import { cp } from "node:fs/promises";
import { join } from "node:path";
import { ignoring, ref } from "../../harness/api.ts";
import type { Cluster } from "../../harness/cluster.ts";
import type { Side } from "../case.ts";
import { isAtLeast, type Release } from "../dist.ts";
import { installCrds, loadProgram, readObjects, startController } from "../install.ts";

const HOME = "argo";

export const INSTANCE_LABEL = "workflows.argoproj.io/controller-instanceid";
export const SECOND_INSTANCE = "second";

export const executorImage = ({ version }: Release) => `test.invalid/argo/argoexec:${version}`;
export const hasInitlessLayout = (release: Release) => isAtLeast(release, "4.1.0");

export const loadExecutor = (cluster: Cluster, release: Release) =>
  loadProgram(cluster, executorImage(release), join(release.dir, "argoexec"), "/bin/argoexec");

/** Every setting that bears on timing, such as the 10 s requeue, keeps its default. */
export async function startArgo(cluster: Cluster, release: Release, settings: Record<string, unknown> = {}, env = {}) {
  const name = `argo-${release.version}-${settings.instanceID ?? "main"}`;
  const config = JSON.stringify({ metricsConfig: { enabled: false }, ...settings });
  await cluster.api.create({ ...ref("ConfigMap", name, HOME), data: { config } });
  const command = [
    join(release.dir, "workflow-controller"),
    ...[`--namespace=${HOME}`, `--configmap=${name}`],
    ...[`--executor-image=${executorImage(release)}`, "--executor-image-pull-policy=Never"],
  ];
  return startController(cluster, name, command, { LEADER_ELECTION_DISABLE: "true", ...env });
}

/** A plain controller, and one with an instance id, which uses the init-less layout where there is one. */
export async function installArgo(cluster: Cluster, release: Release) {
  await cluster.api.create(ref("Namespace", HOME)).catch(ignoring(409));
  await installCrds(cluster, await readObjects(release.dir, "crds/*.yaml", "CustomResourceDefinition"));
  await loadExecutor(cluster, release);
  await cp(join(release.dir, "argoexec"), join(cluster.dir, "argo-bin/bin/argoexec"));
  const layout = hasInitlessLayout(release) && { initlessPod: { enabled: true } };
  return Promise.all([
    startArgo(cluster, release),
    startArgo(cluster, release, { instanceID: SECOND_INSTANCE, ...layout }),
  ]);
}

/** What Argo's documentation tells users to grant their steps. */
export async function admitExecutor({ api, namespace }: Side) {
  const rules = [{ apiGroups: ["argoproj.io"], resources: ["workflowtaskresults"], verbs: ["create", "patch"] }];
  await api.create({ ...ref("Role", "executor"), rules });
  await api.create({
    ...ref("RoleBinding", "executor"),
    roleRef: { kind: "Role", name: "executor" },
    subjects: [{ kind: "ServiceAccount", name: "default", namespace }],
  });
}
