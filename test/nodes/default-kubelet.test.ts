import { expect } from "bun:test";
import { failedFor, wasEnded } from "../cluster/findings/pods.ts";
import {
  container,
  eventually,
  faults,
  forever,
  memoryLimit,
  runtimes,
  slowInit,
  statusOf,
  untilReleased,
} from "../harness/index.ts";
import { recordOf } from "../harness/recorder.ts";
import { stepLogsOf } from "../harness/step-logs.ts";
import { exhaustMemoryAtOnce, nodeTest, onEmulatedNode } from "./node-test.ts";

/** The agent may or may not see a container come near its limit before the kill. */
const reasonsOf = (events) =>
  [...new Set(events.map(({ reason }) => reason))].filter((reason) => reason !== "MemoryNearLimit");

for (const runtime of runtimes) {
  nodeTest(`${runtime}: a child's OOM kill takes its whole container, and no other is blamed`, async (t, { vm }) => {
    const pod = await t.labelledPod({
      ...onEmulatedNode(runtime),
      script: `${untilReleased}; ${exhaustMemoryAtOnce}; ${forever}`,
      main: memoryLimit("32Mi"),
      sidecars: [container("twin", "exit 137", memoryLimit("32Mi"))],
    });
    await t.waitForContainer(pod, "twin", "terminated");
    await vm.release(pod);
    expect(statusOf(await t.waitForPhase(pod, "Failed"), "main").state.terminated.exitCode).toBe(137);
    const { message } = await t.waitForFinding(pod, "ContainerOOMKilled");
    expect(message).toContain('container "main" hit its 32Mi limit and exited 137');
    await t.waitForEvent(pod, "ContainerOOMKilled");
    expect((await t.report(pod))?.findings).toHaveLength(1);
    // The kernel counts the kill before the status shows the container's end. That is no hidden kill.
    expect(reasonsOf(await t.events(pod))).toEqual(["ContainerOOMKilled"]);
  });
}

nodeTest("an init container cannot survive an OOM kill, so the kubelet itself fails the pod", async (t) => {
  const init = [container("prepare", `${exhaustMemoryAtOnce}; sleep 2; exit 0`, memoryLimit("32Mi"))];
  const pod = await t.labelledPod({ ...onEmulatedNode(), init });
  await t.waitForPhase(pod, "Failed");
  await t.waitForFinding(pod, ({ message }) => message.includes('"prepare" hit its 32Mi limit and exited 137'));
  expect(await t.reasons(pod)).toEqual(["InitContainerOOMKilled"]);
  expect(await wasEnded(t, pod)).toBe(false);
});

nodeTest("a pod that loses its sandbox is failed, and one that initialises slowly is not", async (t, { vm }) => {
  const pod = await t.labelledPod({ ...faults.sandboxLost(), ...onEmulatedNode("crun") });
  const twin = await t.labelledPod({ ...slowInit(), ...onEmulatedNode("crun"), script: "true" });
  for (const each of [pod, twin]) await t.waitForContainer(each, "prepare", "running");
  await vm.killSandbox(pod);
  await failedFor(t, pod, "SandboxLost");
  await vm.release(twin);
  await t.waitForPhase(twin, "Succeeded");
  expect(await t.events(twin)).toEqual([]);
});

nodeTest(
  "progress is reported, doctor finds nothing amiss, and the run and its log outlast the pod",
  async (t, nodes) => {
    const where = onEmulatedNode();
    const pause = `${untilReleased}; rm /scratch/go`;
    const pod = await t.labelledPod({
      ...where,
      annotations: { ...where.annotations, "stepwarden/progress-from": "log", "stepwarden/keep-logs": "true" },
      script: [
        `echo step 1/10; echo step 2/10; ${pause}`,
        `umask 077; echo 3/10 >$PROGRESS_FILE; ${pause}`,
        `echo 7/10 >$PROGRESS_FILE; ${pause}`,
        "echo KeyError: password=hunter2; exit 3",
      ].join("; "),
      main: { securityContext: { runAsUser: 1000 } },
    });
    const shows = (progress) =>
      t.api.waitFor(pod, ({ metadata }) => metadata.annotations["stepwarden/progress"] === progress);
    await shows("2/10");
    for (const progress of ["3/10", "7/10"]) {
      await nodes.vm.release(pod);
      await shows(progress);
    }

    // The recorder can be late with its Lease while the emulated node takes both cores.
    const checks = await eventually(async () => {
      const { checks } = JSON.parse(await nodes.exec("doctor", "--json"));
      expect(checks.filter(({ status }) => status !== "ok")).toEqual([]);
      return checks;
    });
    expect(checks.find(({ name }) => name === "cgroups").detail).toMatch(/\(cgroup v2\) shows [1-9]/);

    await nodes.vm.release(pod);
    const { name } = pod.metadata;
    const [, [kept]] = await Promise.all([recordOf(t.api, name), stepLogsOf(t.api, name)]);
    expect(kept.spec).toMatchObject({ node: nodes.vm.name, ending: "failed", exitCode: 3 });
    await t.api.delete(pod);
    await t.api.waitGone(pod);
    expect(JSON.parse((await t.cli(["explain", name, "-n", t.namespace, "--json"])).stdout)).toMatchObject({
      recorded: expect.any(String),
      cause: { reason: "ContainerFailed" },
      steps: [{ exitCode: 3, log: ["step 1/10", "step 2/10", "KeyError: password=[redacted]"] }],
    });
  },
);

nodeTest("crun's errors are understood when a container cannot start", async (t) => {
  const broken = {
    command: [{ command: ["absent"] }, "its command is not in the image"],
    mode: [{ command: ["/etc/hosts"] }, "permission is denied"],
    folder: [{ workingDir: "/bin/busybox/work" }, "its command or working folder does not exist"],
    mount: [{ volumeMounts: [{ name: "scratch", mountPath: "/bin/busybox" }] }, "a mount fails"],
  };
  const sidecars = Object.entries(broken).map(([name, [layer]]) => container(name, forever, layer));
  const pod = await t.labelledPod({ ...onEmulatedNode("crun"), sidecars });
  for (const [name, [, obstacle]] of Object.entries(broken)) {
    const { message } = await t.waitForFinding(pod, ({ container }) => container === name);
    expect(message).toContain(`cannot start (StartError): ${obstacle}.`);
  }
  expect((await t.report(pod))?.findings.map(({ container }) => container)).not.toContain("main");
});

nodeTest("crun's error is understood when it refuses a sandbox", async (t) => {
  const pod = await t.labelledPod({ spec: { ...faults.badSysctl().spec, ...onEmulatedNode("crun").spec } });
  const { cause, message } = await t.waitForFinding(pod, "SandboxFailed");
  expect([cause, message]).toEqual(["invalid-spec", expect.stringContaining("`: Invalid argument")]);
});
