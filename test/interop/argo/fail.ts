import { expect } from "bun:test";
import { resolve } from "node:path";
import { type Json, ref } from "../../harness/api.ts";
import { type Case, type Side, tally, times } from "../case.ts";
import { isAtLeast } from "../dist.ts";
import { failedBy } from "./dead-pods.ts";
import { isUnread, keepBusy, submitSample } from "./init-oom.ts";
import { eventsOf, nodesOf, oneStep, phaseOf, settled, shell, submit } from "./workflows.ts";

const CHART = resolve(import.meta.dir, "../../../deploy/chart");
const BAD_IMAGE = { container: shell("true", { image: "Invalid Name" }) };
const CAUSE = /^ImagePullFailed: the image "Invalid Name" of container "main" cannot be pulled/;
const reading = (name: string) => ({ container: shell("true", { envFrom: [{ secretRef: { name } }] }) });

const failing = (after: string) => ({
  rules: { ImagePullFailed: { action: "fail", after }, ContainerNotStarted: { action: "fail", after } },
  limits: { nodeWarmup: "0s", endsPerMinute: 600 },
});

/** The chart's mutating policy, for this namespace alone. */
async function installPolicy({ cluster, namespace }: Side) {
  const input = await cluster.node.run([
    ...["helm", "template", namespace, CHART, "--show-only=templates/policy-cause.yaml"],
    ...[`--set=config.namespaces={${namespace}}`, `--kube-version=${cluster.version}`],
    "--api-versions=admissionregistration.k8s.io/v1beta1/MutatingAdmissionPolicy",
  ]);
  await cluster.node.run(["kubectl", "create", "--filename=-"], { input });
}

const failFast: Case = {
  name: "fail-fast",
  wave: "faults",
  agentOnly: true,
  config: failing("20s"),
  async run(side) {
    await installPolicy(side);
    await submit(side, "bad-image", oneStep(BAD_IMAGE));
    await submit(side, "late-secret", oneStep(reading("late")));
    await submit(side, "no-secret", oneStep(reading("absent")));
    await side.api.waitFor(ref("Workflow", "late-secret"), (workflow) =>
      nodesOf(workflow, "Pod")[0]?.message?.includes("CreateContainerConfigError"),
    );
    await side.api.create(ref("Secret", "late"));
    const workflows = await settled(side);
    const steps = workflows.flatMap((workflow) => nodesOf(workflow, "Pod"));
    for (const { phase, message = "" } of steps) side.note(`${phase} ${message}`);
    expect(steps).toMatchObject([
      { phase: "Failed", message: expect.stringMatching(CAUSE) },
      { phase: "Succeeded" },
      { phase: "Failed", message: expect.stringMatching(/^ContainerNotStarted: .*Secret "absent" does not exist/) },
    ]);
    expect([workflows.map(phaseOf), side.pods.all().length]).toEqual([["Failed", "Succeeded", "Failed"], 3]);
  },
};

/** The two run side by side, under the same load. */
function messages(name: string, count: number, withPolicy: boolean): Case {
  return {
    name,
    wave: "bulk",
    agentOnly: true,
    config: failing("5s"),
    skip: (release) => (isAtLeast(release, "3.5.6") ? undefined : "the agent does not use the policy on it"),
    async run(side) {
      if (withPolicy) await installPolicy(side);
      using _ = keepBusy(side, count);
      await submitSample(side, count, BAD_IMAGE);
      const steps = (await settled(side, 540_000)).flatMap((workflow) => nodesOf(workflow, "Pod"));
      side.note(
        `steps: ${tally(steps.map(({ phase, message }) => `${phase} with ${CAUSE.test(message) ? "the cause" : `"${message}"`}`))}`,
      );
      const isBare = (pod: Json) => isUnread(pod) && !CAUSE.test(pod.status.message);
      const bareMs = side.pods.all().reduce((sum, pod) => sum + side.pods.spentMs(pod, isBare), 0);
      side.note(
        `a failed pod lacked the cause for ${Math.round(bareMs / count)} ms on average before Argo had read it`,
      );
      const exact = { phase: "Failed", message: expect.stringMatching(CAUSE) };
      expect(steps).toMatchObject(times(count, () => (withPolicy ? exact : failedBy(CAUSE))));
      if (withPolicy) expect(bareMs).toBe(0);
      const told = await eventsOf(side, "ImagePullFailed", "Workflow");
      expect(new Set(told.map(({ involvedObject }) => involvedObject.name)).size).toBe(count);
    },
  };
}

export const failCases = [
  failFast,
  messages("fail-message-policy", 100, true),
  messages("fail-message-race", 30, false),
];
