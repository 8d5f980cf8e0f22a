import { join } from "node:path";
import { type Cluster, Scene } from "../harness/index.ts";
import { messageOf } from "../harness/process.ts";
import { startRecorder } from "../harness/recorder.ts";
import { listStepLogs } from "../harness/step-logs.ts";
import type { Case, Side, Suite } from "./case.ts";
import { labelOf, type Release } from "./dist.ts";
import { PodHistory } from "./pod-history.ts";

export type Half = "without" | "with";

export interface Stage {
  cluster: Cluster;
  suite: Suite;
  release: Release;
  others: Release[];
  halves: Half[];
  /** Where a failed half leaves its objects and the agent's log. */
  evidenceDir: string;
}

async function saveEvidence({ evidenceDir }: Stage, scene: Scene, pods: PodHistory) {
  const kinds = ["Workflow", "WorkflowTaskResult", "TaskRun", "Event"];
  const lists = await Promise.all(kinds.map(async (kind) => [kind, await scene.api.list(kind)]));
  const evidence = { ...Object.fromEntries(lists), Pod: pods.all(), agent: scene.agents[0]?.lines };
  await Bun.write(join(evidenceDir, `${scene.namespace}.json`), JSON.stringify(evidence, null, 1));
}

/** Starts an agent that keeps logs. Returns the recorder, unless the case starts its own. */
async function startOurs({ cluster, scene, namespace }: Side, { config = {}, deny, startsRecorder }: Case) {
  const env = { STEPWARDEN_RECORDER_LEASE: `${namespace}/recorder` };
  const agent = scene.startAgent({ config: { history: { logs: true }, ...config }, deny, env });
  const [recorder] = await Promise.all([startsRecorder ? undefined : startRecorder(cluster, namespace, config), agent]);
  scene.defer(() => recorder?.kill("SIGKILL"));
  return recorder;
}

async function runHalf(stage: Stage, each: Case, half: Half, notes: string[]) {
  const { cluster, release, others } = stage;
  const scene = await new Scene(cluster, `${each.name}-${half}`.toLowerCase(), false).open();
  const { api, namespace } = scene;
  const pods = new PodHistory(api);
  const note = (text: string) => void notes.push(`${half.padEnd(7)}  ${text}`);
  const side: Side = { scene, cluster, api, namespace, release, others, withAgent: half === "with", pods, note };
  try {
    await stage.suite.prepare?.(side);
    const recorder = side.withAgent ? await startOurs(side, each) : undefined;
    const seen = await each.run(side);
    if (recorder) {
      if (!recorder.pid()) throw new Error(`the recorder has exited:\n${recorder.lines.slice(-10).join("\n")}`);
      note(`${recorder.logs("run").length} runs recorded so far, ${(await listStepLogs(api)).length} logs kept`);
    }
    return seen;
  } catch (error) {
    await saveEvidence(stage, scene, pods);
    throw new Error(`${half} the agent: ${messageOf(error)}`);
  } finally {
    pods.stop();
    await scene.close().catch((error) => note(`its namespace was not removed: ${messageOf(error)}`));
  }
}

/** Prints what the case measured, and returns whether it passed. Each half has a namespace, so both can run at once. */
export async function runCase(stage: Stage, each: Case): Promise<boolean> {
  const title = `${labelOf(stage.release)} ${each.name}`;
  const halves = stage.halves.filter((half) => half === "with" || !each.agentOnly);
  const excuse = halves.length === 0 ? "it needs the agent" : each.skip?.(stage.release, stage.others);
  if (excuse) {
    console.log(`skip ${title}: ${excuse}`);
    return true;
  }
  const start = performance.now();
  const notes: string[] = [];
  const errors: string[] = [];
  const fail = (error: unknown) => void errors.push(messageOf(error).slice(0, 3000));
  const runs: Promise<unknown>[] = [];
  for (const half of halves) {
    runs.push(runHalf(stage, each, half, notes).catch(fail));
    if (each.wave === "alone") await runs.at(-1);
  }
  const [first, second] = await Promise.all(runs);
  if (errors.length === 0 && halves.length === 2) await Promise.try(() => each.compare?.(first, second)).catch(fail);
  const heading = `${errors.length > 0 ? "FAIL" : "pass"} ${title} (${Math.round((performance.now() - start) / 1000)} s)`;
  const ordered = [
    ...notes.filter((note) => note.startsWith("without")),
    ...notes.filter((note) => !note.startsWith("without")),
  ];
  console.log([heading, ...ordered, ...errors].join("\n       "));
  return errors.length === 0;
}
