import { systemClock } from "../../agent/base/clock.ts";
import { KernelLog } from "../../agent/node/sources/kernel/kernel-log.ts";
import { POD_REPORT_PREFIX } from "../../proto/names.ts";
import {
  container,
  eventually,
  exhaustMemory,
  forever,
  type Json,
  memoryLimit,
  type Scene,
  statusOf,
  untilReleased,
} from "../harness/index.ts";
import { percentile } from "./figures.ts";
import { NPD, startNpd } from "./npd.ts";
import { launch, PATIENCE, range, type Section, tap } from "./section.ts";

/** node-problem-detector's client drops Events after a burst of 25. */
const SAMPLES = 20;

/** The first moment at which each key was seen. */
class Sightings extends Map<string, number> {
  note(key: string, atMs: number) {
    if (!this.has(key)) this.set(key, atMs);
  }

  wait(key: string): Promise<number> {
    return eventually(() => this.get(key), { what: key });
  }
}

async function whenRunning(t: Scene, name: string, create: () => Promise<Json>): Promise<Json[]> {
  const pods = await Promise.all(range(SAMPLES).map(create));
  for (const pod of pods) await t.waitForContainer(pod, name, "running", PATIENCE);
  await Bun.sleep(3000);
  return pods;
}

/** The kill's counter usually tells first, so the clock stops only at the finding that the pod's status makes possible. */
export const initOom: Section = async (t, show) => {
  await launch(t, { config: { rules: { InitContainerOOMKilled: { action: "report" } } } });
  const seen = new Sightings();
  await tap(t, "Pod", (pod, atMs) => {
    if (statusOf(pod, "prepare")?.state.terminated) seen.note(`status ${pod.metadata.uid}`, atMs);
  });
  await tap(t, "WorkflowTaskResult", ({ metadata }, atMs) => {
    for (const [key, text] of Object.entries<string>(metadata.annotations)) {
      if (text.includes("and exited 0")) seen.note(key, atMs);
    }
  });
  const init = [container("prepare", `${untilReleased}; ${exhaustMemory}; sleep 1`, memoryLimit("32Mi"))];
  const lags: number[] = [];
  for (const pod of await whenRunning(t, "prepare", () => t.argoPod({ init }))) {
    await t.release(pod);
    const { uid } = pod.metadata;
    lags.push((await seen.wait(POD_REPORT_PREFIX + uid)) - (await seen.wait(`status ${uid}`)));
  }
  const measure = `Init OOM in the status to the finding, ${SAMPLES} kills`;
  show({ measure: `${measure}, median`, value: percentile(lags, 50), unit: "ms" });
  show({ measure: `${measure}, p99`, value: percentile(lags, 99), unit: "ms", target: 100 });
};

/** From the kernel's line, as the benchmark reads it, to the Event, as a watch delivers it. */
export const childOom: Section = async (t, show) => {
  const seen = new Sightings();
  const victims = new Map<string | undefined, string>();
  const pidIn = (text: string) => text.match(/Killed process (\d+)/)?.[1];
  let victim = "";
  const onLine = (line: string) => {
    victim = line.match(/task_memcg=\S*pod([0-9a-f-]{36})/)?.[1] ?? victim;
    const pid = pidIn(line);
    if (pid) victims.set(pid, victim);
    if (pid) seen.note(`kill ${victim}`, performance.now());
  };
  const log = new KernelLog({ file: "/dev/kmsg", clock: systemClock, onLine, onGap() {}, onProblem() {} });
  t.defer(() => log.stop());
  await tap(t, "Event", ({ reason, involvedObject, message }, atMs) => {
    if (message.includes('container "main"')) seen.note(`${reason} ${involvedObject.uid}`, atMs);
  });
  const onNodeEvent = ({ reason, message }: Json, atMs: number) =>
    seen.note(`${reason} ${victims.get(pidIn(message))}`, atMs);
  await tap(t, "Event", onNodeEvent, t.api.in("default"));

  for (const kernelLog of [true, false]) {
    const { agent } = await launch(t, { config: { kernelLog } });
    const npd = kernelLog && (await startNpd(t));
    const script = `${untilReleased}; ${exhaustMemory}; ${forever}`;
    const [ours, theirs]: [number[], number[]] = [[], []];
    for (const pod of await whenRunning(t, "main", () => t.argoPod({ script, main: memoryLimit("32Mi") }))) {
      await t.release(pod);
      const { uid } = pod.metadata;
      const killedAt = await seen.wait(`kill ${uid}`);
      ours.push((await seen.wait(`ProcessOOMKilled ${uid}`)) - killedAt);
      if (npd) theirs.push((await seen.wait(`OOMKilling ${uid}`)) - killedAt);
      await Bun.sleep(500);
    }
    for (const [name, rank] of Object.entries({ median: 50, slowest: 100 })) {
      show({
        measure: `Child OOM to Event, ${kernelLog ? "with" : "without"} the kernel log, ${name} of ${SAMPLES}`,
        value: percentile(ours, rank),
        unit: "ms",
        target: kernelLog ? 50 : 2000,
        peer: npd ? { name: NPD, value: percentile(theirs, rank) } : undefined,
      });
    }
    await agent.stop();
    await t.api.request("DELETE", t.api.path({ kind: "Pod" }), { gracePeriodSeconds: 0 });
  }
};
