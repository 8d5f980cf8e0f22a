// `npm test [-- WORD...]`: the unit tests, then the cluster tests. Words pick the files whose path holds one.
import { statSync } from "node:fs";
import { availableParallelism } from "node:os";
import { resolve } from "node:path";
import { BINARY, build } from "../scripts/build.ts";
import { ARCHIVE, buildImage } from "../scripts/image.ts";
import { Cluster } from "./harness/cluster.ts";
import { whyNoCluster } from "./harness/node/layout.ts";
import { messageOf } from "./harness/process.ts";
import { inLanes, Suite } from "./harness/suite.ts";

process.chdir(resolve(import.meta.dir, ".."));
const words = process.argv.slice(2);
const isCi = process.env.CI === "true";
const suite = new Suite();
const cluster = new Cluster(`test-${process.pid}`);

/** A cluster test mostly waits, but starting its pods takes real CPU. */
const cores = Math.min(availableParallelism(), 6);
const lanes = { shared: cores + 1, solo: cores, testsInFile: 6 };

/** The slowest go first. These wait 90 s for a silent watch; for the rest, size is the guess. */
const weightOf = (file: string): number => statSync(file).size + (/(recovery|api-access)\.test/.test(file) ? 1e6 : 0);

function filesIn(folder: string): string[] {
  return [...new Bun.Glob(`test/${folder}/**/*.test.ts`).scanSync()]
    .filter((file) => words.length === 0 || words.some((word) => file.includes(word)))
    .sort((a, b) => weightOf(b) - weightOf(a))
    .map((file) => `./${file}`);
}

async function runOnClusters(files: string[]): Promise<void> {
  const solo = files.filter((file) => file.endsWith(".solo.test.ts"));
  const calm = files.filter((file) => file.endsWith(".calm.test.ts"));
  // These need the machine to themselves: to measure, or since the kernel logs only ten OOM kills in five seconds.
  const last = files.filter((file) => file.endsWith(".last.test.ts"));
  const shared = files.filter((file) => ![...solo, ...calm, ...last].includes(file));
  console.log(`\nBuilding the agent and starting Kubernetes for ${files.length} files of cluster tests.`);
  await build();
  await buildImage();
  const attached = process.env.STEPWARDEN_CLUSTER;
  if (!attached && solo.length < files.length) await cluster.up();
  const env = { STEPWARDEN_BIN: BINARY, STEPWARDEN_IMAGE: ARCHIVE, STEPWARDEN_CLUSTER: attached || cluster.name };
  const run = (file: string): Promise<void> => suite.run(file, [`--max-concurrency=${lanes.testsInFile}`, file], env);
  await Promise.all([
    inLanes(shared, lanes.shared, run),
    inLanes(solo, process.env.STEPWARDEN_SOLO_CLUSTER ? 1 : lanes.solo, run),
  ]);
  await inLanes(calm, calm.length, run);
  await inLanes(last, 1, run);
}

async function main(): Promise<void> {
  const [unit, onCluster] = [filesIn("unit"), filesIn("cluster")];
  if (unit.length + onCluster.length === 0) throw new Error(`no test file's path holds ${words.join(" or ")}`);
  if (unit.length > 0) await suite.run("unit tests", ["--timeout=60000", ...unit]);
  if (onCluster.length === 0) return;
  const reason = whyNoCluster();
  if (!reason) return runOnClusters(onCluster);
  const banner = "!".repeat(80);
  console.log(`\n${banner}\nSKIPPED all ${onCluster.length} files of cluster tests:\n${reason}.\n${banner}`);
  if (isCi) suite.add("the cluster tests, which CI may not skip", { failed: onCluster.length });
}

const interrupted = Promise.withResolvers<never>();
for (const signal of ["SIGINT", "SIGTERM", "SIGHUP"]) {
  process.on(signal, () => interrupted.reject(new Error(`stopped by ${signal}`)));
}
try {
  await Promise.race([main(), interrupted.promise]);
} catch (error) {
  console.log(`\n${messageOf(error)}`);
  suite.add("the run itself", { failed: 1 });
}
await suite.stop();
if (!whyNoCluster()) await cluster.down();

if (isCi && suite.total.skipped > 0)
  suite.add("skipped tests, which CI does not allow", { failed: suite.total.skipped });
const { passed, failed, skipped } = suite.total;
const summary = [
  // A CI log may keep only its end.
  ...suite.failureOutput,
  ...suite.failures.map((title) => `FAILED: ${title}`),
  ...(skipped > 0 ? [`SKIPPED: ${skipped} tests`] : []),
  `${passed} passed, ${failed} failed`,
];
process.stdout.write(`\n${summary.join("\n")}\n`, () => process.exit(failed > 0 ? 1 : 0));
