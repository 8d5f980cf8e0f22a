import { cp, rm } from "node:fs/promises";
import { basename, join, resolve } from "node:path";
import { parseArgs } from "node:util";
import { UserError } from "../../agent/base/errors.ts";
import { Cluster, uniqueName } from "../harness/index.ts";
import { messageOf } from "../harness/process.ts";
import { inLanes } from "../harness/suite.ts";
import { airflow } from "./airflow/index.ts";
import { argo } from "./argo/index.ts";
import { type Case, WAVES } from "./case.ts";
import { findReleases, labelOf, type Release } from "./dist.ts";
import { type Half, runCase } from "./run-case.ts";
import { select } from "./select.ts";
import { tekton } from "./tekton/index.ts";

const SUITES = { argo, tekton, airflow };
/** More cases at once would make the API server of a small machine take seconds for each call. */
const AT_ONCE = { faults: 6, samples: 2, alone: 1 };
const HALVES: Half[] = ["without", "with"];

/** Each release gets a cluster of its own, since it brings its own CRDs. Returns the number of failures. */
async function runRelease(release: Release, others: Release[], cases: Case[], halves: Half[]) {
  const suite = SUITES[release.engine];
  const evidenceDir = resolve(import.meta.dir, "../../dist/interop", labelOf(release));
  await rm(evidenceDir, { recursive: true, force: true });
  const cluster = await new Cluster(uniqueName("interop")).up();
  try {
    console.log(`${labelOf(release)} on Kubernetes ${cluster.version}`);
    const controllers = await suite.install(cluster, release);
    const saveLogs = () => Promise.all(controllers.map(({ log }) => cp(log, join(evidenceDir, basename(log)))));
    for (const { name, child } of controllers) {
      void child.exited.then((code) => cluster.running && code !== 137 && console.log(`${name} exited ${code}`));
    }
    const stage = { cluster, suite, release, others, halves, evidenceDir };
    const passes: boolean[] = [];
    for (const wave of WAVES) {
      const members = cases.filter((each) => each.wave === wave);
      await inLanes(members, AT_ONCE[wave] ?? members.length, async (each) => {
        passes.push(await runCase(stage, each));
      });
    }
    const failures = passes.filter((passed) => !passed).length;
    if (failures > 0) await saveLogs().then(() => console.log(`The objects and logs are in ${evidenceDir}`));
    return failures;
  } finally {
    await cluster.down();
  }
}

async function main() {
  const many = { type: "string", multiple: true } as const;
  const { values } = parseArgs({ options: { engine: many, case: many, half: { type: "string" } } });
  const halves = HALVES.filter((half) => half === (values.half ?? half));
  if (halves.length === 0) throw new UserError(`--half is "with" or "without", not "${values.half}"`);
  const found = findReleases(process.env);
  const releases = select("engine", found, labelOf, values.engine);
  const wanted = select(
    "case",
    releases.flatMap(({ engine }) => SUITES[engine].cases),
    ({ name }) => name,
    values.case,
  );
  let failures = 0;
  for (const release of releases) {
    const cases = SUITES[release.engine].cases.filter((each) => wanted.includes(each));
    const others = found.filter((other) => other !== release && other.engine === release.engine);
    if (cases.length > 0) failures += await runRelease(release, others, cases, halves);
  }
  console.log(failures > 0 ? `${failures} failed` : "Nothing failed");
  return Number(failures > 0);
}

try {
  process.exit(await main());
} catch (error) {
  console.error(`interop: ${messageOf(error)}`);
  process.exit(error instanceof UserError ? 2 : 1);
}
