import { expect } from "bun:test";
import { type Json, ref } from "../../harness/api.ts";
import { cause, Explainer } from "../../harness/explainer.ts";
import { eventually } from "../../harness/wait.ts";
import type { Case, Side } from "../case.ts";
import { isAtLeast } from "../dist.ts";
import { agentEvents, expectOnlyWaiterIdle, IDLE_CONFIG, TRICKLES, WAITS } from "../steps.ts";
import { finished, reasonOf, step, submit } from "./task-runs.ts";

/** Runs a pipeline of one task, and gives its finished TaskRun. */
async function runPipeline(side: Side, task: object): Promise<Json> {
  const spec = { pipelineSpec: { tasks: [{ name: "build", ...task }] } };
  await side.api.create({ apiVersion: "tekton.dev/v1", ...ref("PipelineRun", "release"), spec });
  await side.api.waitFor(ref("TaskRun", "release-build"));
  return (await finished(side))[0];
}

function announcedOnBothRuns(side: Side, reason: string, words: string) {
  const check = async () => {
    await Bun.sleep(1000);
    const events = (await agentEvents(side)).filter(
      (event) => event.reason === reason && event.message.includes(words),
    );
    return ["TaskRun", "PipelineRun"].every((kind) =>
      events.some(({ involvedObject }) => involvedObject.kind === kind),
    );
  };
  return eventually(check, { what: `${reason} Events on the TaskRun and the PipelineRun` });
}

const timedOut: Case = {
  name: "cause-at-timeout",
  wave: "faults",
  agentOnly: true,
  async run(side) {
    const steps = [{ ...step("read", "true"), volumeMounts: [{ name: "settings", mountPath: "/settings" }] }];
    const volumes = [{ name: "settings", configMap: { name: "absent" } }];
    expect(reasonOf(await runPipeline(side, { timeout: "30s", taskSpec: { steps, volumes } }))).toBe("TaskRunTimeout");
    await announcedOnBothRuns(side, "VolumeStuck", "absent");
  },
};

const lastAttempt: Case = {
  name: "last-attempt",
  wave: "faults",
  async run(side) {
    // Files take the memory, so the kernel kills the largest process: the wrapper that would tell the next step to skip.
    const script = "sleep 2; dd if=/dev/zero of=/dev/shm/fill bs=64k";
    const killed = { ...step("grow", script), computeResources: { limits: { memory: "48Mi" } } };
    await submit(side, "killed", { steps: [killed, step("after", "true")] }, 1);
    const [taskRun] = await finished(side);
    if (side.withAgent) await eventually(() => side.pods.live().length === 0, { timeoutMs: 240_000 });
    else await Bun.sleep(60_000);
    side.note(`${reasonOf(taskRun)}; ${side.pods.live().length} of ${side.pods.all().length} pods left alive`);
    expect(side.pods.live()).toHaveLength(side.withAgent ? 0 : 2);
  },
};

const failedByAgent: Case = {
  name: "failed-by-agent",
  wave: "faults",
  agentOnly: true,
  config: { rules: { ProgressStalled: { action: "end" } }, limits: { nodeWarmup: "0s" } },
  async run(side) {
    const steps = [step("stall", "echo 1/3 >/tekton/results/progress; exec sleep 9000")];
    const metadata = { annotations: { "stepwarden/stall-after": "10s" } };
    const { status } = await runPipeline(side, { taskSpec: { metadata, results: [{ name: "out" }], steps } });
    side.note(`the TaskRun says: ${status.conditions[0].message.trim()}`);
    expect(status.conditions[0].status).toBe("False");
    await announcedOnBothRuns(side, "ProgressStalled", "1/3");
  },
};

const failFast: Case = {
  name: "fail-fast",
  wave: "faults",
  agentOnly: true,
  config: { rules: { VolumeStuck: { action: "fail", after: "20s" } }, limits: { nodeWarmup: "0s" } },
  async run(side) {
    const steps = [{ ...step("read", "true"), volumeMounts: [{ name: "token", mountPath: "/token" }] }];
    const mounting = (secretName: string) => ({ steps, volumes: [{ name: "token", secret: { secretName } }] });
    await submit(side, "with-late-secret", mounting("late"));
    await eventually(async () => (await side.api.list("Event", { fieldSelector: "reason=FailedMount" })).length > 0);
    await side.api.create(ref("Secret", "late"));
    const { status } = await runPipeline(side, { taskSpec: mounting("absent") });
    side.note(`the TaskRun says: ${status.conditions[0].message.trim()}`);
    const failed = isAtLeast(side.release, "1.12.0") ? "InitContainerFailed" : "Failed";
    expect((await finished(side)).map(reasonOf)).toEqual([failed, "Succeeded"]);
    await announcedOnBothRuns(side, "VolumeStuck", 'Secret "absent" does not exist');
    const explain = new Explainer(side.cluster.node, side.namespace);
    await explain.says("release", { verdict: "failed", cause: cause("VolumeStuck", 'Secret "absent"') });
  },
};

const idle: Case = {
  name: "idle",
  wave: "timed",
  agentOnly: true,
  config: IDLE_CONFIG,
  async run(side) {
    await submit(side, "waits", { steps: [step("wait", WAITS), step("next", "true")] });
    await submit(side, "works", { steps: [step("work", TRICKLES), step("next", "true")] });
    expect((await finished(side)).map(reasonOf)).toEqual(["Succeeded", "Succeeded"]);
    await expectOnlyWaiterIdle(side);
  },
};

export const findings = [timedOut, lastAttempt, failedByAgent, failFast, idle];
