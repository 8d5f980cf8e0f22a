import { join } from "node:path";
import { ref } from "../../harness/api.ts";
import type { Cluster } from "../../harness/cluster.ts";
import { images } from "../../harness/workloads/images.ts";
import type { Release } from "../dist.ts";
import { installCrds, loadProgram, readObjects, startController } from "../install.ts";
import { throughLaggingProxy } from "./lagging-cache.ts";

const HOME = "tekton-pipelines";

/** The controller with its shipped settings, and no webhook: it applies the defaults itself. */
export async function installTekton(cluster: Cluster, { dir, version }: Release) {
  const imageOf = (program: string) => `test.invalid/tekton/${program}:${version}`;
  await cluster.api.create(ref("Namespace", HOME));
  await installCrds(cluster, await readObjects(dir, "config/300-crds/*.yaml", "CustomResourceDefinition"));
  for (const map of await readObjects(dir, "config/config-*.yaml", "ConfigMap")) await cluster.api.create(map);
  for (const program of ["entrypoint", "nop"]) {
    await loadProgram(cluster, imageOf(program), join(dir, program), `/ko-app/${program}`);
  }
  const command = [
    ...[join(dir, "controller"), "-disable-ha"],
    ...["entrypoint", "nop", "sidecarlogresults", "workingdirinit"].map((name) => `-${name}-image=${imageOf(name)}`),
    ...[`-shell-image=${images.busybox}`, `-shell-image-win=${images.busybox}`],
  ];
  const env = { SYSTEM_NAMESPACE: HOME, METRICS_DOMAIN: "tekton.dev/pipeline", KUBERNETES_MIN_VERSION: "v1.28.0" };
  return [startController(cluster, "tekton", command, { ...env, KUBECONFIG: await throughLaggingProxy(cluster) })];
}
