import { RAISE } from "../cluster/raise/steps.ts";
import { inLanes } from "../harness/suite.ts";
import { sampleAges, WRITES_THE_TIME } from "./ages.ts";
import { grows, hostProgram } from "./raise/programs.ts";
import { lost, runSteps } from "./raise/trial.ts";
import { attend, launch, PATIENCE, PORT, range, type Section } from "./section.ts";
import { memoryMiB, millicores } from "./usage.ts";

const PODS = 110;
const FROM_LOG = { "stepwarden/progress-from": "log" };
const LOGS_THE_TIME = WRITES_THE_TIME.replace(/echo (\S+) \S+/, 'echo "INFO step $1 loss=0.25 lr=0.001"');

/** 110 real pods that each log a progress line a second, and then fall quiet. */
export const logProgress: Section = async (t, show) => {
  const { pid } = await launch(t);
  const probes = attend(t);
  const pods: object[] = [];
  await inLanes(range(PODS), 10, async (index) => {
    const pod = await t.argoPod({ workflow: "full", step: `s${index}`, script: LOGS_THE_TIME, annotations: FROM_LOG });
    await t.executorResult(pod);
    pods.push(await t.waitForContainer(pod, "main", "running", PATIENCE));
  });
  await sampleAges(t, PODS, 1000);

  let cpu = millicores(pid);
  const { meanMs } = await sampleAges(t, PODS, 25_000);
  show({ measure: "CPU, 110 pods that log progress", value: cpu(), unit: "millicores", target: 15 });
  show({ measure: "  peak memory", value: memoryMiB(pid, "VmHWM"), unit: "MiB", target: 65 });
  show({ measure: "  age of the reported value, mean", value: meanMs / 1000, unit: "s", target: 15 });

  await Promise.all(pods.map((pod) => t.release(pod)));
  // The last values are sent within one round of turns.
  await Bun.sleep(27_000);
  cpu = millicores(pid);
  await Bun.sleep(25_000);
  show({ measure: "CPU, the same pods once quiet", value: cpu(), unit: "millicores", target: 4 });
  show(probes());
};

/** Tenths of a second's output, in lines of 200 bytes that all hold progress. */
const FLOOD = `exec /usr/bin/python3 -c 'import sys, time
start = time.monotonic()
for n in range(9000):
  sys.stdout.write((f"step {n}/9000 ".ljust(199, "x") + "\\n") * 25000)
  time.sleep(max(0, start + (n + 1) / 10 - time.monotonic()))'`;

/** One step logs 50 MB a second, and then others need a raise beside it. */
export const logFlood: Section = async (t, show) => {
  const { pid } = await launch(t, RAISE);
  // Watching any step for a raise has a cost of its own.
  const quiet = await t.labelledPod(hostProgram(256, "sleep 9000"));
  await t.waitForContainer(quiet, "main", "running", PATIENCE);
  await Bun.sleep(5000);
  const quietCpu = millicores(pid);
  await Bun.sleep(15_000);
  const peer = { name: "a quiet step", value: quietCpu() };
  await t.api.delete(quiet);

  const flood = await t.labelledPod({ ...hostProgram(256, FLOOD), annotations: FROM_LOG });
  const tenthsDone = async () => {
    const before = (await t.api.get(flood)).metadata.annotations["stepwarden/progress"];
    const { metadata } = await t.api.waitFor(
      flood,
      (pod) => pod.metadata.annotations["stepwarden/progress"] !== before,
      PATIENCE,
    );
    return { tenths: Number.parseInt(metadata.annotations["stepwarden/progress"], 10), at: performance.now() };
  };
  const [first, cpu] = [await tenthsDone(), millicores(pid)];
  await Bun.sleep(12_000);
  const last = await tenthsDone();
  const measure = "CPU with raises on, beside a step that floods its log";
  show({ measure, value: cpu(), unit: "millicores", target: 10, peer });
  const rate = (5000 * (last.tenths - first.tenths)) / (last.at - first.at);
  show({ measure: "  it logged", value: rate, unit: "MB a second" });

  let slowestMs = 0;
  const timer = setInterval(async () => {
    const askedAt = performance.now();
    await t.node.fetch(PORT, "/healthz");
    slowestMs = Math.max(slowestMs, performance.now() - askedAt);
  }, 50);
  const steps = range(4).map(() => hostProgram(256, grows(460, 100, 3)));
  const results = await runSteps(t, steps, 4).finally(() => clearInterval(timer));
  show({ measure: "  steps that need a raise: lost", value: lost(results), unit: `of ${steps.length}`, target: 0 });
  show({ measure: "  the agent's slowest answer meanwhile", value: slowestMs, unit: "ms" });
  await t.api.delete(flood);
};
