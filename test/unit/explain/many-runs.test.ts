import { expect, test } from "bun:test";
import { listRecentRuns, MOST_RUNS } from "../../../agent/cluster/recent-runs.ts";
import { at, clusterOf, DEFAULTS, meta, pod, running } from "./objects.ts";

test("of many unfinished runs, the list has those that started last, as if all had been judged", async () => {
  const numbers = Array.from({ length: 80 }, (_, n) => n);
  // They start in another order than they were created in, and some in the same second.
  const jobs = numbers.map((n) => ({
    metadata: meta(`job-${n}`, undefined, { creationTimestamp: at(n % 7) }),
    spec: {},
    status: { active: 1, startTime: at(10 + ((n * 17) % 50)) },
  }));
  const pods = numbers.map((n) => pod(meta(`job-${n}-x`, `Job/job-${n}`), "Running", { main: running }));
  const list = (query) => listRecentRuns(clusterOf({ jobs, pods }), DEFAULTS, { failedOnly: false, ...query });
  const [latest, all] = [await list({}), await list({ sinceMs: 0 })];
  expect(all.runs).toHaveLength(80);
  expect([latest.runs, latest.more]).toEqual([all.runs.slice(0, MOST_RUNS), true]);
});
