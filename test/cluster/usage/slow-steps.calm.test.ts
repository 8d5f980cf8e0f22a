import { expect } from "bun:test";
import { clusterTest, exhaustMemory, memoryLimit } from "../../harness/index.ts";
import { suspects, uidsOf } from "../findings/pods.ts";

const after = (reason, wait) => ({ config: { rules: { [reason]: { after: wait } } } });
const inMemory = { volumes: [{ name: "hold", emptyDir: { medium: "Memory" } }] };
const mountsIt = { volumeMounts: [{ name: "hold", mountPath: "/hold" }] };

clusterTest("a step that its CPU limit holds back is reported, and one short burst is not", async (t) => {
  const agent = await t.startAgent(after("CpuThrottled", "25s"));
  const main = { resources: { limits: { cpu: "30m" } } };
  const twin = await t.labelledPod({ main, script: "timeout 4 sh -c 'while :; do :; done'; sleep 9000" });
  await t.waitForPhase(twin, "Running");
  const pod = await t.labelledPod({ main, script: "while [ ! -e /scratch/go ]; do :; done" });
  expect((await t.waitForFinding(pod, "CpuThrottled")).summary).toContain("its CPU limit of 30m");
  expect(suspects(agent)).toEqual(uidsOf(pod));
  await t.release(pod);
  expect((await t.usageOf(pod)).throttledShare).toBeGreaterThan(0.6);
});

clusterTest(
  "a step that thrashes at its memory limit is reported, and one that streams a large file is not",
  async (t) => {
    const agent = await t.startAgent(after("MemoryThrashing", "12s"));
    const main = { ...mountsIt, resources: { limits: { memory: "64Mi", cpu: "50m" } } };
    const rereading = (fileMiB, heldMiB) => ({
      ...{ main, spec: inMemory },
      script:
        `dd if=/dev/zero of=/scratch/lib bs=1M count=${fileMiB} conv=fsync; dd if=/dev/zero of=/hold/heap bs=1M count=${heldMiB}; ` +
        "while :; do cat /scratch/lib >/dev/null; done",
    });
    const [twin, pod] = [await t.labelledPod(rereading(90, 1)), await t.labelledPod(rereading(24, 52))];
    expect((await t.waitForFinding(pod, "MemoryThrashing")).message).toMatch(
      /holds 5\dMi of its 64Mi limit.*Try 128Mi/,
    );
    expect(
      agent.logs("found").filter(({ uid, reason }) => uid === twin.metadata.uid && reason === "MemoryThrashing"),
    ).toEqual([]);
  },
);

clusterTest("an idle step is reported, but not one that awaits its turn, a daemon, or one with progress", async (t) => {
  const agent = await t.startAgent(after("StepIdle", "20s"));
  const work =
    "while :; do timeout 0.1 sh -c 'while :; do :; done'; dd if=/dev/zero of=/dev/null bs=1M count=300; sleep 2; done";
  const twins = [
    await t.tektonPod({ steps: { build: work, push: "true" } }),
    await t.argoPod({ daemon: true }),
    await t.labelledPod({ script: "for i in $(seq 999); do echo $i/999 > $PROGRESS_FILE; sleep 3; done" }),
  ];
  for (const twin of twins) await t.waitForPhase(twin, "Running");
  const pod = await t.argoPod();
  expect((await t.waitForFinding(pod, "StepIdle")).summary).toContain("next to no CPU or disk");
  expect(suspects(agent)).toEqual(uidsOf(pod));
});

clusterTest("an OOM finding says what held the memory, how fast it grew, and a limit to try", async (t) => {
  await t.startAgent();
  const leak = await t.labelledPod({ script: `sleep 2; ${exhaustMemory}; sleep 9000`, main: memoryLimit("48Mi") });
  const filler = await t.labelledPod({
    ...{
      main: { ...mountsIt, ...memoryLimit("48Mi") },
      spec: { volumes: [{ name: "hold", emptyDir: { medium: "Memory" } }] },
    },
    script: "sleep 2; dd if=/dev/zero of=/hold/blob bs=1M count=36; exec tail /dev/zero",
  });
  const [event, finding] = [
    await t.waitForEvent(leak, "ProcessOOMKilled"),
    await t.waitForFinding(filler, "ContainerOOMKilled"),
  ];
  expect(event.message).toMatch(
    /hit its 48Mi limit.*Its processes held 4\dMi, and its memory grew by 4\dMi in the last \d+s.*Try 96Mi/,
  );
  expect(finding.message).toMatch(
    /hit its 48Mi limit.*Files in memory volume "hold" held 36Mi.*keep those files on disk/,
  );
  expect(await t.usageOf(filler)).toMatchObject({ oomKilled: true });
});
