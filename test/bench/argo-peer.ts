import { eventually, ref, type Scene } from "../harness/index.ts";
import { admitExecutor, loadExecutor, startArgo } from "../interop/argo/install.ts";
import { shell } from "../interop/argo/workflows.ts";
import type { Side } from "../interop/case.ts";
import { findReleases, type Release } from "../interop/dist.ts";
import { installCrds, readObjects } from "../interop/install.ts";
import { sampleAges, WRITES_THE_TIME } from "./ages.ts";
import { percentile } from "./figures.ts";
import { timeChanges } from "./first-change.ts";
import { PATIENCE, range, type Section } from "./section.ts";

const STEPS = 8;

/** The newest Argo in ARGO_DIST that fits, on its defaults. */
export async function startArgoPeer(t: Scene, fits: (release: Release) => boolean = () => true) {
  const { ARGO_DIST } = process.env;
  const release = ARGO_DIST && findReleases({ ARGO_DIST }).findLast(fits);
  if (!release) return undefined;
  const { cluster } = t;
  await cluster.api.create(ref("Namespace", "argo"));
  await installCrds(cluster, await readObjects(release.dir, "crds/*.yaml", "CustomResourceDefinition"));
  await loadExecutor(cluster, release);
  await admitExecutor(t as unknown as Side);
  const controller = await startArgo(cluster, release);
  t.defer(() => controller.child.kill("SIGKILL"));
  return { release, controller };
}

/** Argo's own progress, with no agent. */
export const argoPeer: Section = async (t, show, peers) => {
  const { release } = (await startArgoPeer(t)) ?? {};
  if (!release) return console.log("  ARGO_DIST is not set, so Argo's executor is not measured");

  for (const [kind, script] of Object.entries({ busy: WRITES_THE_TIME, quiet: "sleep 9000" })) {
    const spec = { entrypoint: "main", templates: [{ name: "main", container: shell(script) }] };
    for (const index of range(STEPS)) await t.api.create({ ...ref("Workflow", `${kind}-${index}`), spec });
  }
  const running = async () => {
    const pods = await t.api.list("Pod", { fieldSelector: "status.phase=Running" });
    return pods.length === 2 * STEPS && pods.filter(({ metadata }) => metadata.name.startsWith("quiet"));
  };
  const quiet = await eventually(running, PATIENCE);
  // The writes are spread over the executor's period, and the samples cover two whole ones.
  const [lags, ages] = await Promise.all([timeChanges(t, quiet, 1, 60_000 / STEPS), sampleAges(t, STEPS, 120_000)]);
  const name = `Argo ${release.version}`;
  peers.firstChangeMs = { name, value: percentile(lags, 99) };
  peers.meanAgeMs = { name, value: ages.meanMs };
  show({ measure: `${name}: first change, slowest of ${STEPS}`, value: percentile(lags, 99), unit: "ms" });
  show({ measure: `${name}: mean age of the reported value`, value: ages.meanMs / 1000, unit: "s" });
};
