import { expect } from "bun:test";
import { type Json, ref } from "../../harness/api.ts";
import { eventually } from "../../harness/wait.ts";
import { type Case, type Side, tally, times } from "../case.ts";
import { taskRunWatch } from "./lagging-cache.ts";
import { finished, reasonOf, step, submit } from "./task-runs.ts";

const SAMPLE = 50;
/** The agent's periodic read of a TaskRun, its second read 30 s later, and time to spare. */
const ENDING_MS = 240_000;
const CACHE_LAG_MS = 500;
const WORK = { steps: [step("work", "true")] };

/** Returns the TaskRuns' names once the kubelet has taken on the first pod of each. */
async function submitSample(side: Side, prefix: string, taskSpec: object) {
  const names = times(SAMPLE, (index) => `${prefix}-${index}`);
  for (const name of names) await submit(side, name, taskSpec, 1);
  await eventually(() => names.every((name) => side.pods.all(name)[0]?.status.startTime), { timeoutMs: 240_000 });
  return names;
}

const replaced = ({ pods }: Side, names: string[]) =>
  eventually(() => names.every((name) => pods.all(name).length > 1), { timeoutMs: 420_000 });

/** The pods wait for a Secret, which comes only after the evictions. Returns the duplicates. */
async function evictPending(side: Side, secretName: string) {
  const steps = [{ ...step("work", "true"), volumeMounts: [{ name: "gate", mountPath: "/gate" }] }];
  const names = await submitSample(side, secretName, { steps, volumes: [{ name: "gate", secret: { secretName } }] });
  // A duplicate needs the controller to learn of the pod's deletion before it sees its own record of the failure.
  taskRunWatch.lagMs = CACHE_LAG_MS;
  await Promise.all(names.map((name) => side.api.evict(side.pods.all(name)[0])));
  await replaced(side, names).finally(() => Object.assign(taskRunWatch, { lagMs: 0 }));
  await Bun.sleep(10_000);
  const duplicates = await strays(side);
  await side.api.create(ref("Secret", secretName));
  return duplicates;
}

/** Pods that are alive although their TaskRun names another. */
async function strays({ api, pods }: Side) {
  const current = new Set((await api.list("TaskRun")).map(({ status }) => status.podName));
  return pods.live().filter(({ metadata }) => !current.has(metadata.name) && !metadata.deletionTimestamp);
}

async function expectFate(side: Side, found: Json[]) {
  if (side.withAgent) await eventually(() => side.pods.live().length === 0, { timeoutMs: ENDING_MS }).catch(() => {});
  else await Bun.sleep(60_000);
  const left = await strays(side);
  side.note(`${left.length} of ${found.length} left alive`);
  expect(left.map(({ metadata }) => metadata.name)).toHaveLength(side.withAgent ? 0 : found.length);
}

const evicted: Case = {
  name: "retry-evicted",
  wave: "alone",
  async run(side) {
    const duplicates: Json[] = [];
    let rounds = 0;
    // The duplicate comes of a race, which a round can miss.
    while (duplicates.length === 0 && rounds < 3) duplicates.push(...(await evictPending(side, `round${++rounds}`)));
    const kinds = duplicates.map(({ metadata }) => metadata.name.replace(/.*-pod/, "named -pod"));
    side.note(`${rounds * SAMPLE} evictions gave duplicates: ${tally(kinds)}`);
    const reasons = (await finished(side)).map(reasonOf);
    side.note(`TaskRuns: ${tally(reasons)}`);
    expect(duplicates).not.toBeEmpty();
    await expectFate(side, duplicates);
    expect(new Set(reasons)).toEqual(new Set(["Succeeded"]));
  },
};

const ownRemedy: Case = {
  name: "retry-ended-by-agent",
  wave: "alone",
  agentOnly: true,
  config: {
    rules: { SandboxFailed: { action: "end", after: "10s" } },
    limits: { endsPerMinute: 600, nodeWarmup: "0s" },
    breaker: { pods: 1000 },
  },
  async run(side) {
    const { network } = side.cluster;
    await network.break();
    const names = await submitSample(side, "ended", WORK)
      .then((all) => replaced(side, all).then(() => all))
      .finally(() => network.mend());
    const reasons = (await finished(side)).map(reasonOf);
    const histories = names.map((name) =>
      side.pods
        .all(name)
        .map(({ metadata }) => metadata.name.slice(name.length))
        .join(" then "),
    );
    side.note(`pods: ${tally(histories)}; TaskRuns: ${tally(reasons)}`);
    expect(histories).toEqual(times(SAMPLE, () => "-pod then -pod-retry1"));
    expect(reasons).toEqual(times(SAMPLE, () => "Succeeded"));
    expect(await strays(side)).toEqual([]);
  },
};

/** Tekton stops the sidecars of a TaskRun's last pod only, so this needs no race. */
const leftover: Case = {
  name: "retry-sidecar",
  wave: "faults",
  async run(side) {
    const sidecars = [step("proxy", "trap 'exit 0' TERM; sleep 9000 & wait")];
    await submit(
      side,
      "retried",
      { steps: [step("work", "echo evidence; [ $(context.task.retry-count) = 1 ]")], sidecars },
      1,
    );
    expect((await finished(side)).map(reasonOf)).toEqual(["Succeeded"]);
    const [first] = side.pods.all();
    await expectFate(side, [first]);
    expect(await side.api.logs(first, "step-work")).toContain("evidence");
  },
};

export const supersededAttempts = [leftover, evicted, ownRemedy];
