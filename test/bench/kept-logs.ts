import { BINARY } from "../../scripts/build.ts";
import { IMAGE_ENV } from "../../scripts/image.ts";
import { eventually } from "../harness/index.ts";
import { startRecorder } from "../harness/recorder.ts";
import { listStepLogs } from "../harness/step-logs.ts";
import { inLanes } from "../harness/suite.ts";
import { mean } from "./figures.ts";
import { PATIENCE, range, type Section, TUNING } from "./section.ts";
import { memoryMiB, millicores } from "./usage.ts";

const PODS = 110;
const PAIRS = 2;
const PRINTS = "while :; do echo at work; sleep 2; done";

/** Agents with logs off and on watch the same pods side by side, so that the node's load is the same for both. */
export const keptLogs: Section = async (t, show) => {
  await startRecorder(t.cluster, t.namespace, {}, { program: [BINARY], env: IMAGE_ENV });
  const env = { ...IMAGE_ENV, ...TUNING, STEPWARDEN_RECORDER_LEASE: `${t.namespace}/recorder` };
  const start = async (logs: boolean) =>
    (await t.startAgent({ program: [BINARY], env, config: { history: { logs } } })).pid as number;
  const [off, on] = await Promise.all([false, true].map((logs) => Promise.all(range(PAIRS).map(() => start(logs)))));
  await inLanes(range(PODS - 1), 8, async () => {
    await t.waitForContainer(await t.labelledPod({ script: PRINTS }), "main", "running", PATIENCE);
  });
  const compare = async (what: string, seconds: number) => {
    const cpu = [off, on].map((pids) => millicores(...pids));
    const samples = [];
    for (const _ of range(seconds)) {
      await Bun.sleep(1000);
      samples.push([off, on].map((pids) => mean(pids.map((pid) => memoryMiB(pid)))));
    }
    const [memoryOff, memoryOn] = [0, 1].map((side) => mean(samples.map((sample) => sample[side])));
    const [cpuOff, cpuOn] = cpu.map((read) => read() / PAIRS);
    show({
      measure: `${what}: more memory`,
      value: memoryOn - memoryOff,
      unit: "MiB",
      target: 2,
      peer: { name: "logs off, in all", value: memoryOff },
    });
    show({
      measure: "  more CPU",
      value: cpuOn - cpuOff,
      unit: "millicores",
      target: 1,
      peer: { name: "logs off, in all", value: cpuOff },
    });
  };
  await Bun.sleep(8000);
  await compare(`Logs on, ${PODS - 1} pods that print`, 30);
  const failed = await t.labelledPod({ script: "seq 50000; echo 'KeyError: id'; exit 3" });
  await eventually(async () => (await listStepLogs(t.api)).length > 0, PATIENCE);
  await t.api.delete(failed);
  await t.labelledPod({ script: PRINTS });
  await Bun.sleep(32_000);
  await compare(`The same with ${PODS}, after a long log was kept`, 20);
};
