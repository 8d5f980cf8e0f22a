import { writeFileSync } from "node:fs";
import { eventually, type Json, nodeIdOf, type Scene } from "../harness/index.ts";
import { percentile } from "./figures.ts";
import { launch, PATIENCE, range, type Section, tap } from "./section.ts";

/** Writes to each pod's file in turn, and times each value until a watch sees it on the task result. */
export async function timeChanges(t: Scene, pods: Json[], rounds: number, gapMs: number): Promise<number[]> {
  const writtenAt = new Map<string, number>();
  const lags: number[] = [];
  await tap(t, "WorkflowTaskResult", ({ metadata, progress }, atMs) => {
    const key = `${metadata.name} ${progress}`;
    if (writtenAt.has(key)) lags.push(atMs - (writtenAt.get(key) as number));
    writtenAt.delete(key);
  });
  for (const round of range(rounds)) {
    for (const pod of pods) {
      const file = await t.progressFile(pod);
      writtenAt.set(`${nodeIdOf(pod)} ${round + 1}/100`, performance.now());
      writeFileSync(file, `${round + 1}/100\n`);
      await Bun.sleep(gapMs);
    }
  }
  await eventually(() => writtenAt.size === 0, { timeoutMs: 120_000, what: "every value to arrive" });
  return lags;
}

export const firstChange: Section = async (t, show, peers) => {
  await launch(t);
  const pods = await Promise.all(range(20).map(() => t.argoPod()));
  for (const pod of pods) await t.waitForContainer(pod, "main", "running", PATIENCE).then(() => t.executorResult(pod));
  await Bun.sleep(5000);
  const lags = await timeChanges(t, pods, 10, 350);
  const measure = `Progress write to task result, ${lags.length} first changes`;
  show({ measure: `${measure}, median`, value: percentile(lags, 50), unit: "ms" });
  show({ measure: `${measure}, p99`, value: percentile(lags, 99), unit: "ms", target: 100, peer: peers.firstChangeMs });
};
