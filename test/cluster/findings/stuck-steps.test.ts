import { expect } from "bun:test";
import { PROGRESS_ANNOTATION, STALL_AFTER_ANNOTATION } from "../../../proto/names.ts";
import {
  clusterTest,
  container,
  faults,
  forever,
  images,
  ref,
  slowInit,
  statusOf,
  untilReleased,
} from "../../harness/index.ts";
import { cleared, ending, failedFor, refused, suspects, uidsOf, wasEnded } from "./pods.ts";

clusterTest("a withheld Secret is named, in a volume and in the environment, and cleared once it exists", async (t) => {
  const agent = await t.startAgent({ config: { rules: ending("3s", "VolumeStuck", "ContainerNotStarted") } });
  const secret = (name) => t.api.create({ ...ref("Secret", name), stringData: { token: "x" } });
  await secret("present");
  const env = [{ name: "TOKEN", valueFrom: { secretKeyRef: { name: "absent", key: "token" } } }];
  const [mounts, reads] = [await t.argoPod(faults.missingSecret()), await t.argoPod({ main: { env } })];
  const twin = await t.labelledPod(faults.missingSecret("present"));

  const volume = await t.waitForFinding(mounts, "VolumeStuck");
  expect(volume.message).toContain('volume "secret" cannot be mounted: Secret "absent" does not exist');
  const start = await t.waitForFinding(reads, "ContainerNotStarted");
  expect(start.message).toContain('(CreateContainerConfigError): Secret "absent" does not exist');
  for (const pod of [mounts, reads]) await refused(t, pod, "not-the-node");

  await secret("absent");
  for (const pod of [mounts, reads, twin]) {
    await t.waitForPhase(pod, "Running");
    await cleared(t, pod);
  }
  expect(suspects(agent)).toEqual(uidsOf(mounts, reads));
});

clusterTest("a missing image is reported, and cleared once the pod is given one that exists", async (t) => {
  const agent = await t.startAgent({ config: { rules: { ImagePullFailed: { after: "3s" } } } });
  const [pod, twin] = [await t.labelledPod(faults.missingImage()), await t.labelledPod(slowInit())];
  const { message } = await t.waitForFinding(pod, "ImagePullFailed");
  expect(message).toContain('the image "127.0.0.1:1/absent:1" of container "main" cannot be pulled');

  await t.api.patch(pod, { spec: { containers: [{ name: "main", image: images.busybox }] } }, { type: "strategic" });
  await t.waitForPhase(pod, "Running");
  await cleared(t, pod);
  await t.waitForContainer(twin, "prepare", "running");
  expect(suspects(agent)).toEqual(uidsOf(pod));
});

clusterTest(
  "with `end`, a pod whose pull goes on failing is moved; one with an invalid image name is not",
  async (t) => {
    await t.startAgent({ config: { rules: ending("3s", "ImagePullFailed") } });
    const [pod, twin] = [await t.argoPod(faults.missingImage()), await t.argoPod({ main: { image: "Not/Valid" } })];
    await t.api.waitGone(pod);
    expect(await t.reasons(pod)).toEqual(["ImagePullFailed"]);
    await refused(t, twin, "not-the-node");
  },
);

clusterTest("a command that is not in the image is named, in a pod that keeps restarting", async (t) => {
  const agent = await t.startAgent({ config: { rules: ending("5s", "ContainerNotStarted") } });
  const spec = { restartPolicy: "OnFailure" };
  const pod = await t.labelledPod({ spec, main: { command: ["no-such-program"] } });
  const twin = await t.labelledPod({ spec, script: "exit 1" });
  const { message } = await t.waitForFinding(pod, "ContainerNotStarted");
  expect(message).toContain("(StartError): its command is not in the image");
  await refused(t, pod, "not-the-node");
  await t.api.waitFor(twin, (current) => statusOf(current, "main").restartCount > 0);
  expect(suspects(agent)).toEqual(uidsOf(pod));
});

clusterTest("a finalizer that holds a pod is named; a pod in a long grace period is not late", async (t) => {
  const agent = await t.startAgent({ config: { rules: { StuckTerminating: { after: "5s" } } } });
  const held = await t.labelledPod();
  const twin = await t.labelledPod({ spec: { terminationGracePeriodSeconds: 600 } });
  await t.api.patch(held, { metadata: { finalizers: ["example.com/never"] } });
  for (const pod of [twin, held]) await t.waitForPhase(pod, "Running").then(() => t.api.delete(pod));

  const { message } = await t.waitForFinding(held, ({ cause }) => cause === "finalizer");
  expect(message).toMatch(/^StuckTerminating: .*finalizer "example.com\/never" holds it/);
  await t.api.patch(held, { metadata: { finalizers: null } });
  await t.api.waitGone(held);
  expect((await t.api.get(twin)).status.phase).toBe("Running");
  expect(suspects(agent)).toEqual(uidsOf(held));
});

async function kill(t, pod, name) {
  const { containerID } = statusOf(await t.waitForContainer(pod, name, "running"), name);
  await t.node.ctr("tasks", "kill", "--signal=KILL", containerID.split("://")[1]);
}

clusterTest(
  "a container killed before it wrote its exit file hangs its helper; one that wrote it does not",
  async (t) => {
    const agent = await t.startAgent({ config: { rules: ending("5s", "ExecutorHung") } });
    const argoTwin = await t.argoPod({ containerSet: { first: "exit 1", second: forever } });
    const tektonTwin = await t.tektonPod({ steps: { first: "true", second: forever } });
    const [argo, tekton] = [await t.argoPod(), await t.tektonPod({ steps: { first: forever, second: "true" } })];
    await t.waitForContainer(argoTwin, "first", "terminated");
    await t.waitForContainer(tektonTwin, "step-first", "terminated");
    await kill(t, argo, "main");
    await kill(t, tekton, "step-first");

    for (const pod of [argo, tekton]) await failedFor(t, pod, "ExecutorHung");
    expect((await t.waitForFinding(argo, "ExecutorHung")).message).toContain('container "main" ended without');
    expect(suspects(agent)).toEqual(uidsOf(argo, tekton));
  },
);

clusterTest("a sidecar that outlives the work is reported, and the pod is not ended", async (t) => {
  const agent = await t.startAgent({ config: { rules: { SidecarOutlivesStep: { after: "3s" } } } });
  const sidecars = [container("istio-proxy", untilReleased)];
  const working = await t.labelledPod({ sidecars });
  const native = await t.labelledPod({
    script: "true",
    init: [container("proxy", forever, { restartPolicy: "Always" })],
  });
  await t.waitForPhase(working, "Running");
  const pod = await t.podOf(await t.job({ script: "true", sidecars }));
  expect((await t.waitForFinding(pod, "SidecarOutlivesStep")).message).toContain('sidecar "istio-proxy" keeps');

  await t.release(pod);
  for (const each of [pod, native]) await t.waitForPhase(each, "Succeeded");
  await cleared(t, pod);
  expect(suspects(agent)).toEqual(uidsOf(pod));
});

clusterTest("stalled progress is reported and cleared; with `end` the pod is failed, and its twins live", async (t) => {
  const progress = { interval: "1s" };
  const agent = await t.startAgent({ config: { progress } });
  const stalls = (after) => ({ annotations: { [STALL_AFTER_ANNOTATION]: after } });
  const once = `trap 'exit 0' TERM; echo 3/10 >$PROGRESS_FILE; ${forever} & wait`;
  const counts = 'i=0; while :; do i=$((i+1)); echo "$i/9000" >$PROGRESS_FILE; sleep 1; done';
  const stalled = await t.labelledPod({ ...stalls("8s"), script: once });
  const moving = await t.podOf(await t.job({ ...stalls("15s"), script: counts }));
  const silent = await t.tektonPod({ script: once });
  for (const pod of [stalled, moving]) {
    await t.api.waitFor(pod, ({ metadata }) => /^\d+\/\d+$/.test(metadata.annotations[PROGRESS_ANNOTATION]));
  }
  await t.waitForFinding(stalled, ({ message }) =>
    /^ProgressStalled: .*stayed at 3\/10 for more than 8s/.test(message),
  );
  await t.writeProgress(stalled, "4/10");
  await agent.waitForLog(({ msg, reason }) => msg === "cleared" && reason === "ProgressStalled");

  await agent.restart({ config: { progress, rules: ending("0s", "ProgressStalled") } });
  expect((await failedFor(t, stalled, "ProgressStalled")).status.message).toContain("stayed at 4/10");
  const exitedWell = ({ status }) => status.containerStatuses.every(({ state }) => state.terminated?.exitCode === 0);
  expect((await t.api.waitFor(stalled, exitedWell)).status.phase).toBe("Failed");
  expect([await wasEnded(t, moving), await wasEnded(t, silent)]).toEqual([false, false]);
  expect(suspects(agent)).toEqual(uidsOf(stalled));
});
