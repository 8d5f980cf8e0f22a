import { expect } from "bun:test";
import { HOLD_FINALIZER, KEEP_ANNOTATION, PROGRESS_ANNOTATION, STALL_AFTER_ANNOTATION } from "../../proto/names.ts";
import { cleared, failedFor, refused, wasEnded } from "../cluster/findings/pods.ts";
import {
  eventually,
  executorResultOf,
  faults,
  isCgroupV2,
  type Json,
  ref,
  type Scene,
  untilReleased,
} from "../harness/index.ts";
import { recordOf } from "../harness/recorder.ts";

/** Work that spans an upgrade. The function itself runs under the released agent, and returns what follows. */
export type Story = (t: Scene) => Promise<{
  withNoAgent?(): Promise<unknown>;
  /** Under the new agent. */
  afterwards?(): Promise<unknown>;
  /** Checks that something has not changed, once the new agent has had time to change it. */
  atTheEnd?(): Promise<unknown>;
}>;

const argoProgress: Story = async (t) => {
  const pod = await t.argoPod({ workflow: "progress", script: untilReleased });
  await t.executorResult(pod);
  const shows = (value) => t.api.waitFor(executorResultOf(pod), ({ progress }) => progress === value);
  await t.writeProgress(pod, "1/3");
  await shows("1/3");
  return {
    withNoAgent: () => t.writeProgress(pod, "2/3"),
    async afterwards() {
      await shows("2/3");
      await t.writeProgress(pod, "3/3");
      await t.release(pod);
      await Promise.all([shows("3/3"), t.waitForPhase(pod, "Succeeded")]);
      expect((await t.usageOf(pod)).peakBytes).toBeGreaterThan(0);
      expect(await t.events(pod)).toEqual([]);
    },
  };
};

/** Also the healthy twin of every pod that is ended. */
const unchangedProgress: Story = async (t) => {
  const pod = await t.labelledPod({ name: "steady" });
  await t.writeProgress(pod, "5/10");
  await t.api.waitFor(pod, ({ metadata }) => metadata.annotations[PROGRESS_ANNOTATION] === "5/10");
  return {
    async atTheEnd() {
      expect((await t.api.get(pod)).metadata.annotations[PROGRESS_ANNOTATION]).toBe("5/10");
      expect([await wasEnded(t, pod), await t.events(pod)]).toEqual([false, []]);
    },
  };
};

const standing =
  (reason: string, create: (t: Scene) => Promise<Json>, check?): Story =>
  async (t) => {
    const pod = await create(t);
    await t.waitForFinding(pod, check ?? reason);
    await t.waitForEvent(pod, reason);
    return { atTheEnd: async () => expect(await t.reasons(pod)).toContain(reason) };
  };

const healsAfterwards: Story = async (t) => {
  const pod = await t.labelledPod({ name: "heals", ...faults.missingSecret("late") });
  await t.waitForEvent(pod, "VolumeStuck");
  return {
    async afterwards() {
      expect(await t.reasons(pod)).toEqual(["VolumeStuck"]);
      await t.api.create(ref("Secret", "late"));
      await cleared(t, pod);
      await eventually(async () => (await t.events(pod)).length === 2, { what: "an Event that says it has healed" });
    },
  };
};

const diesWithNoAgent: Story = async (t) => {
  const { script, main } = faults.mainOom();
  const pod = await t.labelledPod({ name: "unseen", script: `${untilReleased}; ${script}`, main });
  await t.waitForPhase(pod, "Running");
  return {
    withNoAgent: () => t.release(pod).then(() => t.waitForPhase(pod, "Failed")),
    afterwards: () => t.waitForEvent(pod, "ContainerOOMKilled"),
  };
};

const keptPod: Story = async (t) => {
  const pod = await t.labelledPod({
    name: "kept",
    ...faults.sandboxLost(),
    annotations: { [KEEP_ANNOTATION]: "true" },
  });
  await t.loseSandbox(pod);
  await refused(t, pod, "kept");
  return {
    async atTheEnd() {
      await refused(t, pod, "kept");
      expect(await wasEnded(t, pod)).toBe(false);
    },
  };
};

const heldPod: Story = async (t) => {
  const isHeld = ({ metadata }) => metadata.finalizers?.includes(HOLD_FINALIZER);
  const options = { workflow: "held", containerSet: { a: untilReleased }, executor: "v3.5.0" };
  const pod = await t.api.waitFor(await t.argoPod(options), (pod) => isHeld(pod) && pod.status.phase === "Running");
  return {
    async afterwards() {
      expect(isHeld(await t.api.get(pod))).toBe(true);
      await t.api.delete(pod);
      await t.waitForFinding(pod, "PodDeletedWhileRunning");
      await t.api.waitGone(pod);
    },
  };
};

/** A step may be evicted twice. Each version spends one of those, so the third pod must be failed. */
const evictionBudget =
  (nextPod: (t: Scene, earlier: Json[]) => Promise<Json>): Story =>
  async (t) => {
    const pods = [];
    const killNext = async () => {
      pods.push(await nextPod(t, pods));
      await t.loseSandbox(pods.at(-1));
      return pods.at(-1);
    };
    await t.api.waitGone(await killNext());
    return {
      async afterwards() {
        await t.api.waitGone(await killNext());
        await failedFor(t, await killNext(), "SandboxLost");
      },
    };
  };

/** The released agent kept a Job's count only in its journal. */
const jobBudget = evictionBudget(async (t, earlier) => {
  if (earlier.length === 0) await t.job({ name: "budget", ...faults.sandboxLost(), ignoresDisruption: true });
  return t.podOf(ref("Job", "budget", t.namespace), earlier);
});

/** The new recorder has only the released agent's annotations to go by. */
const endedBefore: Story = async (t) => {
  const jobs = [
    await t.job({ name: "measured", script: "sleep 5" }),
    await t.job({ name: "killed", ...faults.mainOom() }),
  ];
  const [measured, killed] = await Promise.all(jobs.map((job) => t.podOf(job)));
  const [{ peakBytes }] = await Promise.all([t.usageOf(measured), t.waitForFinding(killed, "ContainerOOMKilled")]);
  expect(peakBytes).toBeGreaterThan(0);
  return {
    async afterwards() {
      const [good, bad] = await Promise.all([recordOf(t.api, "measured"), recordOf(t.api, "killed")]);
      expect(good.answer).toMatchObject({ verdict: "succeeded", steps: [{ usage: { containers: [{ peakBytes }] } }] });
      expect(bad.spec).toMatchObject({ verdict: "failed", reason: "ContainerOOMKilled" });
      expect((await t.cli(["usage", "measured", "-n", t.namespace])).stdout).toMatch(/^measured +1 +memory +≥?\d/m);
    },
  };
};

const endsAfterwards: Story = async (t) => {
  const job = await t.job({ name: "spans", script: `${untilReleased}; exit 3` });
  const pod = await t.waitForPhase(await t.podOf(job), "Running");
  return {
    async afterwards() {
      await t.release(pod);
      await recordOf(t.api, "spans");
      await t.api.delete(job);
      await t.api.waitGone(job);
      const { stdout } = await t.cli(["explain", "job/spans", "-n", t.namespace, "--json"]);
      expect(JSON.parse(stdout)).toMatchObject({ recorded: expect.any(String), steps: [{ exitCode: 3 }] });
    },
  };
};

async function invalidProgress(t: Scene): Promise<Json> {
  const pod = await t.tektonPod({ taskRun: "invalid" });
  await t.writeProgress(pod, "done");
  return pod;
}

async function stalled(t: Scene): Promise<Json> {
  const pod = await t.labelledPod({ name: "stalled", annotations: { [STALL_AFTER_ANNOTATION]: "10s" } });
  await t.writeProgress(pod, "1/10");
  return pod;
}

async function neverDeleted(t: Scene): Promise<Json> {
  const pod = await t.waitForPhase(await t.labelledPod({ name: "terminating" }), "Running");
  await t.api.patch(pod, { metadata: { finalizers: ["example.com/never"] } });
  await t.api.delete(pod);
  return pod;
}

const unsetVariable = { env: [{ name: "A", valueFrom: { secretKeyRef: { name: "absent", key: "a" } } }] };

/** These kills leave the container running, or the pod Pending, only on cgroup v1. */
const onCgroupV1 = [
  standing("ProcessOOMKilled", (t) => t.labelledPod({ name: "hidden", ...faults.childOom() })),
  standing(
    "InitContainerOOMKilled",
    (t) => t.labelledPod({ name: "init", ...faults.initOom() }),
    ({ cause }) => cause === "exited",
  ),
];

export const STORIES: Story[] = [
  argoProgress,
  unchangedProgress,
  standing("ContainerOOMKilled", (t) => t.argoPod({ workflow: "oom", ...faults.mainOom() })),
  standing(
    "SandboxFailed",
    (t) => t.argoPod({ workflow: "sysctl", ...faults.badSysctl() }),
    ({ cause }) => cause === "invalid-spec",
  ),
  standing("ProgressInvalid", invalidProgress),
  standing("ProgressStalled", stalled),
  standing("StuckTerminating", neverDeleted),
  standing("ContainerNotStarted", (t) => t.labelledPod({ name: "config", main: unsetVariable })),
  ...(isCgroupV2() ? [] : onCgroupV1),
  healsAfterwards,
  diesWithNoAgent,
  keptPod,
  heldPod,
  endedBefore,
  endsAfterwards,
  jobBudget,
  evictionBudget((t) => t.argoPod({ workflow: "budget-flow", ...faults.sandboxLost() })),
];
