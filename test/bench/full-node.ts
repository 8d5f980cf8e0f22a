import { inLanes } from "../harness/suite.ts";
import { sampleAges, WRITES_THE_TIME } from "./ages.ts";
import { peakPerSecond } from "./figures.ts";
import { attend, launch, PATIENCE, range, type Section } from "./section.ts";
import { memoryMiB, millicores } from "./usage.ts";

const PODS = 110;
/** One round of turns, at the default budget of five writes a second. */
const TURN_S = PODS / 5;
const BUSY_S = 2 * TURN_S;

/** 110 real pods that arrive, each write once a second, and then fall quiet. */
export const fullNode: Section = async (t, show, peers) => {
  const { agent, pid } = await launch(t);
  const probes = attend(t);
  const pods: object[] = [];
  await inLanes(range(PODS), 6, async (index) => {
    const pod = await t.argoPod({ workflow: "full", step: `s${index}`, script: WRITES_THE_TIME });
    await t.executorResult(pod);
    pods.push(await t.waitForContainer(pod, "main", "running", PATIENCE));
  });
  const callsSince = (time: number) => agent.calls().filter((call) => Date.parse(call.time) >= time);
  // One whole round of turns, so that the last to arrive are no fresher than the rest.
  await Bun.sleep(TURN_S * 1000);

  let [startedAt, cpu] = [Date.now(), millicores(pid)];
  const { meanMs, oldestMs } = await sampleAges(t, PODS, BUSY_S * 1000);
  const busyCpu = cpu();
  const calls = callsSince(startedAt);
  const writes = calls.filter(({ verb }) => verb === "patch");
  const peer = peers.meanAgeMs && { ...peers.meanAgeMs, value: peers.meanAgeMs.value / 1000 };
  show({
    measure: "Age of the reported value, 110 busy pods, mean",
    value: meanMs / 1000,
    unit: "s",
    target: 15,
    peer,
  });
  show({ measure: "  the oldest of any pod at any time", value: oldestMs / 1000, unit: "s", target: TURN_S + 3 });
  show({ measure: "  writes, mean", value: writes.length / BUSY_S, unit: "a second", target: 5.1 });
  show({ measure: "  reads, mean", value: (calls.length - writes.length) / BUSY_S, unit: "a second" });
  show({
    measure: "  writes as they reach the server, peak",
    value: peakPerSecond(writes.map(({ time }) => Date.parse(time))),
    unit: "a second",
  });
  show({ measure: "CPU, 110 busy pods", value: busyCpu, unit: "millicores", target: 15 });
  show({ measure: "Peak memory, 110 busy pods", value: memoryMiB(pid, "VmHWM"), unit: "MiB", target: 60 });

  for (const pod of pods) await t.release(pod);
  // The last values take a round of turns, and each is read back 8 s later.
  await Bun.sleep((TURN_S + 13) * 1000);
  [startedAt, cpu] = [Date.now(), millicores(pid)];
  await Bun.sleep(60_000);
  show({ measure: "CPU, 110 quiet pods", value: cpu(), unit: "millicores", target: 4 });
  show({ measure: "Resident memory, 110 quiet pods", value: memoryMiB(pid), unit: "MiB" });
  show({
    measure: "API calls in a quiet minute, beside the watch",
    value: callsSince(startedAt).filter(({ verb }) => verb !== "watch").length,
    unit: "calls",
    target: 0,
  });
  show({
    measure: "Renewals of the watch in that minute",
    value: callsSince(startedAt).filter(({ verb }) => verb === "watch").length,
    unit: "calls",
    target: 1,
  });
  show(probes());

  const starts: number[] = [];
  const stops: number[] = [];
  for (const _ of range(5)) {
    const stoppedAt = performance.now();
    await agent.stop();
    stops.push(performance.now() - stoppedAt);
    starts.push((await launch(t, {}, agent)).readyMs);
  }
  show({ measure: "Start to ready, 110 pods, slowest of 5", value: Math.max(...starts), unit: "ms", target: 1000 });
  show({ measure: "SIGTERM to exit, slowest of 5", value: Math.max(...stops), unit: "ms", target: 5000 });
};
