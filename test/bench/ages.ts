import { eventually, type Scene } from "../harness/index.ts";
import { mean } from "./figures.ts";
import { PATIENCE, tap } from "./section.ts";
import { uptimeMs } from "./usage.ts";

/** Once a second it writes the machine's uptime, in hundredths, so that a reported value shows its own age. */
export const WRITES_THE_TIME = `until [ -e /scratch/go ]; do
  IFS=". " read seconds hundredths _ </proc/uptime
  echo $seconds$hundredths/999999999999 >$ARGO_PROGRESS_FILE
  sleep 1
done; exec sleep 9000`;

/** Samples how old the task results' values are, from when `count` of them have one. */
export async function sampleAges(t: Scene, count: number, forMs: number) {
  const writtenAt = new Map<string, number>();
  await tap(t, "WorkflowTaskResult", ({ metadata, progress }) => {
    if (progress?.endsWith("/999999999999")) writtenAt.set(metadata.name, Number.parseInt(progress, 10) * 10);
  });
  await eventually(() => writtenAt.size >= count, PATIENCE);
  const ages: number[] = [];
  for (const until = performance.now() + forMs; performance.now() < until; await Bun.sleep(330)) {
    const now = uptimeMs();
    for (const at of writtenAt.values()) ages.push(now - at);
  }
  return { meanMs: mean(ages), oldestMs: ages.reduce((a, b) => Math.max(a, b)) };
}
