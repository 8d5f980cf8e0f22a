import { expect } from "bun:test";
import { failedFor, refused } from "../cluster/findings/pods.ts";
import { container, forever, memoryLimit, runtimes, statusOf, untilReleased } from "../harness/index.ts";
import { exhaustMemoryAtOnce, nodeTest, onEmulatedNode, type TwoNodes } from "./node-test.ts";

const kubelet = { singleProcessOOMKill: true };

/** Covers the agent's /proc/vmstat with a copy, so that polling it shows no kill. Returns how to undo that. */
async function freezeNodeCounter({ vm }: TwoNodes) {
  const state = "/var/lib/stepwarden";
  const inAgent = `pid=$(busybox pidof stepwarden); inside="nsenter -m -t $pid ${state}/busybox"`;
  await vm.run(`${inAgent}
    cp /usr/bin/busybox /proc/vmstat /proc/$pid/root${state}
    $inside mount --bind ${state}/vmstat /proc/vmstat
    cmp /proc/$pid/root/proc/vmstat /proc/$pid/root${state}/vmstat`);
  return () => vm.run(`${inAgent}; $inside umount /proc/vmstat`);
}

nodeTest(
  "a kill that the status hides is found by memory.events alone, under each runtime",
  async (t, nodes) => {
    const options = {
      script: `${untilReleased}; ${exhaustMemoryAtOnce}; ${forever}`,
      main: memoryLimit("32Mi"),
      sidecars: [container("twin", forever, memoryLimit("32Mi"))],
    };
    const pods = await Promise.all(
      runtimes.map((runtime) => t.labelledPod({ ...options, ...onEmulatedNode(runtime) })),
    );
    for (const pod of pods) await t.waitForContainer(pod, "twin", "running");
    t.defer(await freezeNodeCounter(nodes));
    for (const pod of pods) {
      await nodes.vm.release(pod);
      const { message } = await t.waitForFinding(pod, "ProcessOOMKilled");
      expect(message).toContain('container "main" hit its 32Mi limit and lost 1 process while it ran');
      expect((await t.report(pod))?.findings).toHaveLength(1);
      expect(statusOf(await t.api.get(pod), "main")).toMatchObject({ ready: true, restartCount: 0 });
    }
  },
  kubelet,
);

nodeTest(
  "an init container that exits 0 after an OOM kill hangs its pod, until the agent may end it",
  async (t, { vm }) => {
    // The runtime must be watching before the kill, and must have learnt of it before the exit.
    const script = `${untilReleased}; rm /scratch/go; ${exhaustMemoryAtOnce}; ${untilReleased}; sleep 5`;
    const pod = await t.labelledPod({
      ...onEmulatedNode(),
      init: [container("prepare", script, memoryLimit("32Mi"))],
      annotations: { "stepwarden/keep": "true" },
    });
    await t.waitForContainer(pod, "prepare", "running");
    await vm.release(pod);
    await t.waitForFinding(pod, "InitContainerOOMKilled");
    await vm.release(pod);

    await refused(t, pod, "kept");
    const hung = await t.api.get(pod);
    expect(hung.status.phase).toBe("Pending");
    expect(statusOf(hung, "prepare").state.terminated).toMatchObject({ reason: "OOMKilled", exitCode: 0 });
    await t.api.patch(pod, { metadata: { annotations: { "stepwarden/keep": null } } });
    const { status } = await failedFor(t, pod, "InitContainerOOMKilled");
    expect(status.message).toContain("exited 0; the kubelet will never start this pod");
  },
  kubelet,
);
