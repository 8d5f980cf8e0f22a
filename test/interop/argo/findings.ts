import { expect } from "bun:test";
import { Reports } from "../../harness/reports.ts";
import type { Case } from "../case.ts";
import { agentEvents, DIES_OF_OOM, expectOnlyWaiterIdle, IDLE_CONFIG, TRICKLES, WAITS } from "../steps.ts";
import { oneStep, phaseOf, settled, shell, submit } from "./workflows.ts";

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
    expect((await settled(side)).map(phaseOf)).toEqual(["Succeeded", "Succeeded"]);
    await expectOnlyWaiterIdle(side);
  },
};

export const findings = [mainKilled, idle];
