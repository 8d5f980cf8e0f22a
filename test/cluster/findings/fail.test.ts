import { expect } from "bun:test";
import {
  clusterTest,
  container,
  faults,
  type Json,
  ref,
  type Scene,
  startRegistry,
  statusOf,
  untilReleased,
} from "../../harness/index.ts";

const failing = (reason: string, after: string) => ({
  config: { rules: { [reason]: { action: "fail", after } }, limits: { nodeWarmup: "0s" } },
});

/** The kubelet's back-off puts minutes between attempts, and the agent waits for one. */
const PATIENT = { timeoutMs: 420_000 };

function failedWith(t: Scene, pod: Json, words: string) {
  const check = ({ status }: Json) => status.phase === "Failed" && status.message?.includes(words);
  return t.api.waitFor(pod, check, { what: `Failed, with "${words}"`, ...PATIENT });
}

const waitsWith = (t: Scene, pod: Json, reason: RegExp) =>
  t.api.waitFor(pod, (current) => reason.test(statusOf(current, "main")?.state.waiting?.reason));

async function expectUntouched(t: Scene, pod: Json, phase: string) {
  const { spec, status } = await t.waitForPhase(pod, phase, PATIENT);
  expect([status.phase, spec.activeDeadlineSeconds]).toEqual([phase, undefined]);
}

clusterTest(
  "a tag that does not exist fails its step; one that arrives, or a registry that is down, does not",
  async (t) => {
    const { host, push } = await startRegistry(t);
    const down = await t.labelledPod(faults.missingImage());
    await waitsWith(t, down, /ImagePull/);
    const late = await t.labelledPod(faults.missingImage(`${host}/app:late`));
    const absent = await t.argoPod(faults.missingImage(`${host}/app:absent`));
    await waitsWith(t, late, /ImagePull/);
    await push(`${host}/app:late`);
    // Until the back-off is over, the status still says that the image is not found.
    await t.startAgent(failing("ImagePullFailed", "10s"));

    await failedWith(
      t,
      absent,
      `ImagePullFailed: the image "${host}/app:absent" of container "main" cannot be pulled: not found.`,
    );
    expect((await t.waitForEnding(absent)).ended).toBe("fail");
    await expectUntouched(t, late, "Running");
    await t.waitForFinding(down, ({ cause }) => cause === "registry-unreachable");
    await expectUntouched(t, down, "Pending");
  },
);

clusterTest("a missing Secret fails its Job; one that arrives does not", async (t) => {
  const reading = (name: string) => ({ main: { envFrom: [{ secretRef: { name } }] } });
  const [job, late] = [await t.job(reading("absent")), await t.labelledPod(reading("late"))];
  const pod = await t.podOf(job);
  await Promise.all([pod, late].map((each) => waitsWith(t, each, /CreateContainerConfigError/)));
  await t.startAgent(failing("ContainerNotStarted", "15s"));
  await t.api.create(ref("Secret", "late"));

  await failedWith(t, pod, 'Secret "absent" does not exist');
  await t.api.waitFor(job, ({ status }) => status.conditions?.some(({ type }: Json) => type === "Failed"));
  await expectUntouched(t, late, "Running");
});

clusterTest("a sidecar that keeps failing its probe fails its step; one that is only slow does not", async (t) => {
  await t.startAgent(failing("StartupBlocked", "1s"));
  const behind = (script: string, failureThreshold: number) => {
    const startupProbe = {
      exec: { command: ["test", "-e", "/scratch/up"] },
      periodSeconds: 3,
      timeoutSeconds: 60,
      failureThreshold,
    };
    return { init: [container("proxy", script, { restartPolicy: "Always", startupProbe })] };
  };
  const slow = await t.labelledPod(behind(`${untilReleased}; touch /scratch/up; sleep 9000`, 1000));
  const blocked = await t.labelledPod(behind("sleep 9000", 1));

  await failedWith(t, blocked, 'StartupBlocked: sidecar "proxy"');
  await t.release(slow);
  await expectUntouched(t, slow, "Running");
});
