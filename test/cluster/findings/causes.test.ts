import { expect } from "bun:test";
import { clusterTest, container, eventually, faults, ownerOf, ref } from "../../harness/index.ts";
import { failedFor, suspects, uidsOf } from "./pods.ts";

const fill = (path, onTerm) =>
  `trap "${onTerm}" TERM; dd if=/dev/zero of=${path}/blob bs=1M count=30; sleep 900 & wait`;
const diskLimit = { resources: { limits: { "ephemeral-storage": "10Mi" } } };

clusterTest("a pod that the kubelet evicts for its disk is told why, even if it exits 0", async (t) => {
  const agent = await t.startAgent();
  const sized = {
    main: { volumeMounts: [{ name: "small", mountPath: "/small" }] },
    spec: { volumes: [{ name: "small", emptyDir: { sizeLimit: "10Mi" } }] },
  };
  const quiet = await t.labelledPod({ script: fill("/scratch", "exit 0"), main: diskLimit });
  const loud = await t.labelledPod({ script: fill("/small", "exit 1"), ...sized });
  const twin = await t.labelledPod({ script: "sleep 5", main: diskLimit });
  const patience = { timeoutMs: 400_000 };
  expect((await t.waitForFinding(quiet, "PodEvicted", patience)).summary).toContain("ephemeral-storage limit of 10Mi");
  expect((await t.waitForFinding(loud, "PodEvicted", patience)).summary).toContain(
    '"small" grew past its sizeLimit of 10Mi',
  );
  for (const [pod, volume] of [
    [quiet, "scratch"],
    [loud, "small"],
  ]) {
    const found = agent.logs("found").filter(({ uid }) => uid === pod.metadata.uid);
    expect(found.map(({ reason }) => reason)).toEqual(["DiskNearLimit", "PodEvicted"]);
    expect((await t.report(pod)).message).toContain(
      `peaked at 30Mi (30Mi in volume "${volume}"; the writable layer is not counted)`,
    );
    expect((await t.podUsageOf(pod)).pod.diskEviction.limit).toBe("10Mi");
  }
  const { status } = await t.api.get(quiet);
  expect((await t.report(quiet)).message.includes("its work may be incomplete")).toBe(status.phase === "Succeeded");
  expect(await t.reasons(loud)).toEqual(["PodEvicted"]);
  await t.waitForPhase(twin, "Succeeded");
  expect(suspects(agent)).toEqual(uidsOf(quiet, loud));
});

clusterTest("a probe that never passes and a hook that hangs are named, and their quick twins are not", async (t) => {
  const agent = await t.startAgent({ config: { rules: { StartupBlocked: { after: "40s" } } } });
  const behindProbe = (command, failureThreshold) => ({
    init: [
      container("tunnel", undefined, {
        restartPolicy: "Always",
        startupProbe: { exec: { command: [command] }, periodSeconds: 3, timeoutSeconds: 20, failureThreshold },
      }),
    ],
  });
  const behindHook = (seconds) => ({
    sidecars: [container("other", undefined, { lifecycle: { postStart: { exec: { command: ["sleep", seconds] } } } })],
  });
  const [probed, hooked] = [await t.labelledPod(behindProbe("false", 2)), await t.labelledPod(behindHook("170"))];
  const twins = [await t.labelledPod(behindProbe("true", 100)), await t.labelledPod(behindHook("1"))];
  expect(await t.waitForFinding(probed, "StartupBlocked")).toMatchObject({
    cause: "startup-probe",
    container: "tunnel",
  });
  expect(await t.waitForFinding(hooked, "StartupBlocked")).toMatchObject({
    cause: "post-start-hook",
    container: "other",
  });
  for (const twin of twins) await t.waitForPhase(twin, "Running");
  expect(suspects(agent)).toEqual(uidsOf(probed, hooked));
});

clusterTest(
  "a known cause reaches the TaskRun and its PipelineRun when the pod is deleted before the wait is over",
  async (t) => {
    const agent = await t.startAgent({ config: { rules: { VolumeStuck: { after: "1h" } } } });
    const pod = await t.tektonPod({ ...faults.missingSecret(), labels: { "tekton.dev/pipelineRun": "release" } });
    await eventually(async () => (await agent.cli(["timeline"])).stdout.includes("a volume fails"));
    expect(await t.events(pod)).toEqual([]);
    await t.api.delete(pod);
    for (const run of [ownerOf(pod), ref("PipelineRun", "release")]) {
      expect((await t.waitForEvent(run, "VolumeStuck")).message).toContain('Secret "absent" does not exist');
    }
  },
);

clusterTest("the last attempt of a failed TaskRun is ended when a step still waits for a killed one", async (t) => {
  await t.startAgent({ config: { rules: { SupersededAttempt: { after: "2s" } } } });
  // The step's wrapper dies with it, and so leaves no file for the next step.
  const steps = { build: "sleep 9000", push: "true" };
  const [pod, twin] = [await t.tektonPod({ steps }), await t.tektonPod({ steps })];
  for (const one of [pod, twin]) {
    const { status } = await t.waitForContainer(one, "step-build", "running");
    await t.node.ctr("tasks", "kill", "--signal=KILL", status.containerStatuses[0].containerID.split("//")[1]);
  }
  await t.api.patch(
    ownerOf(pod),
    { status: { conditions: [{ type: "Succeeded", status: "False" }] } },
    { subresource: "status" },
  );
  expect((await failedFor(t, pod, "SupersededAttempt")).status.message).toContain("has failed");
  expect((await t.api.get(twin)).spec.activeDeadlineSeconds).toBeUndefined();
});
