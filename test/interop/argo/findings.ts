import { expect } from "bun:test";
import { Explainer } from "../../harness/explainer.ts";
import { eventually } from "../../harness/index.ts";
import { Reports } from "../../harness/reports.ts";
import type { Case } from "../case.ts";
import { agentEvents, DIES_OF_OOM, expectOnlyWaiterIdle, IDLE_CONFIG, TRICKLES, WAITS, warningsOf } from "../steps.ts";
import { isFinished, oneStep, phaseOf, settled, shell, submit } from "./workflows.ts";

const mainKilled: Case = {
  name: "main-oom",
  wave: "races",
  agentOnly: true,
  async run(side) {
    const container = shell(DIES_OF_OOM, { resources: { limits: { memory: "192Mi" } } });
    await submit(side, "killed", oneStep({ container }));
    expect((await settled(side)).map(phaseOf)).toEqual(["Failed"]);
    const reasons = new Set((await agentEvents(side)).map(({ reason }) => reason));
    side.note(`Events: ${[...reasons].join(", ")}`);
    const report = await new Reports(side.api).report(side.pods.all()[0]);
    expect([report?.findings.map(({ reason }) => reason), report?.cleared ?? []]).toEqual([["ContainerOOMKilled"], []]);
    expect(reasons).toEqual(new Set(["ProcessOOMKilled", "ContainerOOMKilled"]));
  },
};

const idle: Case = {
  name: "idle",
  wave: "timed",
  agentOnly: true,
  config: IDLE_CONFIG,
  async run(side) {
    await submit(side, "waits", oneStep({ container: shell(WAITS) }));
    await submit(side, "works", oneStep({ container: shell(TRICKLES) }));
    await submit(side, "polls", oneStep({ container: shell("for i in $(seq 26); do echo $i rows; sleep 5; done") }));
    expect((await settled(side)).map(phaseOf)).toEqual(["Succeeded", "Succeeded", "Succeeded"]);
    await expectOnlyWaiterIdle(side);
    const warnings = (await agentEvents(side)).filter(
      ({ reason, type }) => reason === "StepIdle" && type === "Warning",
    );
    for (const { message } of warnings) expect(message).toMatch(/^StepIdle: container "main" .* logged nothing new/);
  },
};

const disk: Case = {
  name: "disk",
  wave: "timed",
  agentOnly: true,
  async run(side) {
    const script = "dd if=/dev/zero of=/scratch/data bs=1M count=200; for i in $(seq 100); do echo $i; sleep 2; done";
    const container = shell(script, {
      resources: { limits: { "ephemeral-storage": "200Mi" } },
      volumeMounts: [{ name: "scratch", mountPath: "/scratch" }],
    });
    const volumes = [{ name: "scratch", emptyDir: {} }];
    const workflow = await submit(side, "evicted", oneStep({ container }, { volumes }));
    await side.api.waitFor(workflow, isFinished, { timeoutMs: 240_000 });
    await eventually(() => side.pods.all("evicted")[0].metadata.annotations["stepwarden/usage"]);
    const { stdout } = await new Explainer(side.cluster.node, side.namespace).run("explain", "workflow/evicted");
    side.note(stdout);
    expect(await warningsOf(side)).toContain("DiskNearLimit");
    expect(stdout.replace(/\s+/g, " ")).toMatch(
      /PodEvicted.*200Mi in volume "scratch", \d+Mi of the engine's own files/,
    );
    expect(stdout).not.toContain("DiskNearLimit");
  },
};

export const findings = [mainKilled, idle, disk];
