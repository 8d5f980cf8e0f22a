// `npm run bench [-- SECTION...]`. A missed target is printed as missed, and is no failure of the run.
import { cpus } from "node:os";
import { dirname, join } from "node:path";
import { UserError } from "../../agent/base/errors.ts";
import { BINARY, build } from "../../scripts/build.ts";
import { Cluster, eventually, Scene, uniqueName } from "../harness/index.ts";
import { messageOf } from "../harness/process.ts";
import { advice } from "./advice/index.ts";
import { argoPeer } from "./argo-peer.ts";
import { explain } from "./commands/explain.ts";
import { tenfold } from "./commands/tenfold.ts";
import { wholeCluster } from "./commands/whole-cluster.ts";
import { disk } from "./disk.ts";
import { describeFigure, type Figure } from "./figures.ts";
import { finishedPods } from "./finished-pods.ts";
import { firstChange } from "./first-change.ts";
import { fleet } from "./fleet.ts";
import { fullJournal } from "./full-journal.ts";
import { fullNode } from "./full-node.ts";
import { churn, scale } from "./growth.ts";
import { history } from "./history.ts";
import { idle } from "./idle.ts";
import { keptLogs } from "./kept-logs.ts";
import { logFlood, logProgress } from "./log-progress.ts";
import { mutexQueue } from "./mutex-queue.ts";
import { npdBinary } from "./npd.ts";
import { childOom, initOom } from "./oom.ts";
import { page } from "./page.ts";
import { quietNode } from "./quiet-node.ts";
import { crowded } from "./raise/crowded.ts";
import { RAISE_SECTIONS } from "./raise/index.ts";
import { recorderMemory, shortLived } from "./recorder.ts";
import { report } from "./report.ts";
import { PATIENCE, type PeerFigures, type Section, TUNING } from "./section.ts";
import { shortSteps } from "./short-steps.ts";

/** Each group gets a fresh cluster, so that clearing up after a large section does not disturb the next. */
const GROUPS: Record<string, Section>[] = [
  { argo: argoPeer },
  { idle, "first-change": firstChange, "init-oom": initOom, "child-oom": childOom, "full-node": fullNode },
  { "short-steps": shortSteps },
  { scale },
  { churn },
  { "finished-pods": finishedPods },
  { "full-journal": fullJournal },
  { fleet },
  { "mutex-queue": mutexQueue },
  { page },
  { explain },
  { tenfold },
  { "whole-cluster": wholeCluster },
  { history },
  { report },
  { advice },
  { "short-lived": shortLived },
  { "kept-logs": keptLogs },
  { disk },
  { "quiet-node": quietNode },
  { "log-flood": logFlood, "log-progress": logProgress },
  { "recorder-memory": recorderMemory },
  RAISE_SECTIONS,
  { "raise-crowded": crowded },
];

async function runGroup(sections: [string, Section][], show: (figure: Figure) => void, peers: PeerFigures) {
  const cluster = await new Cluster(uniqueName("bench")).up();
  try {
    for (const [name, section] of sections) {
      await eventually(async () => (await cluster.api.list("Pod")).length === 0, PATIENCE);
      console.log(`${name}, on Kubernetes ${cluster.version}`);
      const t = await new Scene(cluster, `bench-${name}`, true).open();
      await section(t, show, peers);
      // Taking the cluster down is quicker than deleting the last section's objects.
      if (name !== sections.at(-1)?.[0]) await t.close();
    }
  } finally {
    await cluster.down();
  }
}

async function main(wanted: string[]) {
  const known = GROUPS.flatMap(Object.keys);
  const stray = wanted.find((name) => !known.includes(name));
  if (stray) throw new UserError(`there is no section "${stray}"; the sections are ${known.join(", ")}`);
  npdBinary();
  await build();
  console.log(`${cpus().length} cores of ${cpus()[0]?.model}, Bun ${Bun.version}`);
  for (const [name, value] of Object.entries(TUNING)) console.log(`The agent runs with ${name}=${value}`);
  const figures: Figure[] = [];
  const peers: PeerFigures = {};
  const show = (figure: Figure) => {
    figures.push(figure);
    console.log(describeFigure(figure));
  };
  for (const group of GROUPS) {
    const sections = Object.entries(group).filter(([name]) => wanted.length === 0 || wanted.includes(name));
    if (sections.length > 0) await runGroup(sections, show, peers);
  }
  await Bun.write(join(dirname(BINARY), "bench.json"), JSON.stringify(figures, null, 2));
  const missed = figures.filter(({ value, target }) => target !== undefined && !(value <= target));
  console.log(`${missed.length} of ${figures.filter(({ target }) => target !== undefined).length} targets missed`);
}

try {
  await main(process.argv.slice(2));
  process.exit(0);
} catch (error) {
  console.error(`bench: ${messageOf(error)}`);
  process.exit(error instanceof UserError ? 2 : 1);
}
