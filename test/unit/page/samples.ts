import { readReport } from "../../../agent/cluster/history/read-report.ts";
import { PaperHistory } from "../../harness/paper-history.ts";
import { at, clusterOf } from "../explain/objects.ts";
import { dag, pulled, timed } from "../time/runs.ts";

export const HOSTILE = `"><img src=x onerror=alert(1)></title></script><a href=//evil.test>${"x".repeat(80)}`;

/** Each letter is a run, and each word a day: `.` succeeded, `x` failed, and `d` had a bad image. */
const WEEK = {
  nightly: { seconds: 4200, days: ". . x . . xx ." },
  ingest: { seconds: 540, days: "...... ..x... ...... .dddd. ...... ...x.. ..." },
  broken: { seconds: 20, days: "    x xx xxx" },
  [HOSTILE]: { seconds: 45, days: ". . . . . . ." },
};
const ENDINGS = { x: ["ContainerFailed", "step"], d: ["ImagePullFailed", "definition"] };

export async function weeklyReport() {
  const paper = await new PaperHistory().start();
  const sinceMs = paper.serverTime;
  for (let day = 0; day < 7; day++) {
    if (day > 0) await paper.pass(86_400, 3600);
    for (const [template, { seconds, days }] of Object.entries(WEEK))
      for (const letter of days.split(" ")[day]) {
        const [reason, causeClass] = ENDINGS[letter] ?? [];
        const run = paper.run(template, { reason });
        Object.assign(run.record.spec, { class: causeClass, seconds });
        await paper.store.add(run);
      }
    await paper.pass(30);
  }
  const cluster = clusterOf({ templaterecords: paper.all("templaterecords"), nowMs: paper.serverTime });
  return readReport(cluster, "template", sinceMs);
}

const MI = 2 ** 20;

function used(peak, more = {}) {
  const sizes = { requests: { memoryBytes: 128 * MI }, limits: { memoryBytes: 256 * MI } };
  const main = { name: "main", role: "main", samples: 9, peakBytes: peak * MI, ...sizes, ...more };
  return { version: 1, containers: [main], pod: {}, succeeded: true };
}

/** A slow pull, a fan-out with a straggler that needed a raise, and a last step that is OOM-killed. */
export async function nightlyRun() {
  const shards = Array.from({ length: 8 }, (_, n) => `shard(${n}:eu)`);
  const objects = dag(
    {
      extract: { times: [0, 0, 42, 80] },
      ...Object.fromEntries(
        shards.map((name, n) => [name, { times: [90, 90, 92, n === 5 ? 220 : 130 + n], after: ["extract"] }]),
      ),
      load: { times: [230, 230, 232, 290, 137], after: shards, node: { phase: "Failed" } },
    },
    300,
  );
  objects.workflows[0].status.phase = objects.workflows[0].status.nodes.etl.phase = "Failed";
  const { spec, status } = objects.pods.at(-1);
  spec.containers[0].resources = { limits: { memory: "256Mi" } };
  status.containerStatuses[0].state.terminated.reason = "OOMKilled";
  const log = Array.from({ length: 12 }, (_, n) => `loaded batch ${n} of orders`).join("\n");
  const answer = await timed("etl", { ...objects, log, events: [pulled("etl-work-0", 41, "40s")] });
  const usages = {
    "shard(5:eu)": used(340, { raisedToBytes: 512 * MI }),
    load: used(256, { oomKilled: true, hitLimitBytes: 256 * MI, lowerBounds: ["peakBytes"] }),
  };
  for (const step of answer.steps) step.usage = usages[step.name] ?? used(90);
  const recentRuns = [190, 205, 198, 120, 201, 195, 300].map((seconds, day) => ({
    ...{ name: day === 6 ? "nightly" : `nightly-${day}`, seconds, finishedAt: at(300 - (6 - day) * 86_400) },
    verdict: day % 3 === 0 && day > 0 ? "failed" : "succeeded",
  }));
  const compared = {
    timing: { ...answer.timing, usualSeconds: 198 },
    comparison: { usual: { runs: 5, fastest: 190, slowest: 205 }, lastGood: recentRuns[5] },
    changes: [{ kind: "digest", name: "app:1", steps: ["load"], change: "changed" }],
  };
  return { answer: { ...answer, name: "nightly", recentRuns, ...compared }, nowMs: objects.nowMs };
}

export async function wideRun(steps) {
  const task = (n) => [`load(${n}:eu)`, { times: [0, 0, 1, n === 321 ? 200 : 10 + (n % 20)] }];
  const answer = await timed("etl", dag(Object.fromEntries(Array.from({ length: steps }, (_, n) => task(n))), 205));
  for (const step of answer.steps) step.usage = used(90);
  return answer;
}
