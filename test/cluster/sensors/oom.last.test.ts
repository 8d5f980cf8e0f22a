import { expect } from "bun:test";
import {
  clusterTest,
  consistently,
  container,
  eventually,
  forever,
  memoryLimit,
  statusOf,
  untilReleased,
} from "../../harness/index.ts";

/** It fills its one buffer in a single read, so the kill comes soon even on a busy machine. */
const exhaustMemory = "dd if=/dev/zero of=/dev/null bs=200M count=1";

for (const kernelLog of [false, true]) {
  const source = kernelLog ? "with the kernel log" : "from the counters alone";
  const victim = kernelLog ? String.raw` \(the kernel killed "dd" at \d+Mi\)` : "";

  clusterTest(`${source}, a child's OOM kill is counted once, for its own container and pod`, async (t) => {
    const agent = await t.startAgent({ config: { kernelLog } });
    const [pod, twin] = await Promise.all([
      t.labelledPod({
        script: `${untilReleased}; ${exhaustMemory}; ${forever}`,
        main: memoryLimit("32Mi"),
        sidecars: [container("bystander", forever, memoryLimit("32Mi"))],
      }),
      // Exit 137, of a child and then of the container, with no OOM.
      t.labelledPod({ script: "sleep 9 & kill -9 $!; wait; exit 137", main: memoryLimit("32Mi") }),
    ]);
    await t.waitForPhase(twin, "Failed");
    await t.waitForContainer(pod, "bystander", "running");
    await t.release(pod);

    const message = new RegExp(`container "main" hit its 32Mi limit${victim} and lost 1 process while it ran`);
    await t.waitForFinding(pod, (finding) => message.test(finding.message));
    await t.waitForEvent(pod, "ProcessOOMKilled");
    const standsAlone = async () => {
      const only = { reason: "ProcessOOMKilled", container: "main", message: expect.stringMatching(message) };
      expect((await t.report(pod))?.findings).toMatchObject([only]);
    };
    await consistently(standsAlone, 2000);
    await agent.restart();
    await consistently(standsAlone, 2000);
    expect(statusOf(await t.api.get(pod), "main").state.running).toBeDefined();
    expect(await t.events(twin)).toEqual([]);
    expect(await agent.metric("degraded", { part: "oom" })).toBe(0);
  });

  clusterTest(`${source}, a container that exits 0 after an OOM kill is reported`, async (t) => {
    await t.startAgent({ config: { kernelLog } });
    const pod = await t.labelledPod({ script: `sleep 1; ${exhaustMemory}; sleep 2`, main: memoryLimit("32Mi") });
    await t.waitForPhase(pod, "Succeeded");
    const message = new RegExp(`"main" hit its 32Mi limit${victim} and exited 0, so its output may be incomplete`);
    await t.waitForFinding(pod, (finding) => message.test(finding.message));
    expect(await t.reasons(pod)).toEqual(["ContainerOOMKilled"]);
  });

  clusterTest(`${source}, a kill from before the agent started is found, with whose memory ran out`, async (t) => {
    const script = `${untilReleased}; ${exhaustMemory}; echo survived; ${forever}`;
    const pod = await t.labelledPod({ script });
    await t.starve(pod, "main");
    await eventually(async () => (await t.api.logs(pod, "main")).includes("survived"));
    await t.startAgent({ config: { kernelLog } });
    // Only the kernel's log says what it held.
    const size = kernelLog ? String.raw` Try \d{2,3}Mi\.` : "";
    const message = new RegExp(
      `with no limit of its own when the pod ran short of memory${victim}[^.]*\\. Give it[^.]*\\.${size}$`,
    );
    expect((await t.waitForFinding(pod, (finding) => message.test(finding.message))).reason).toBe("ProcessOOMKilled");
  });
}
