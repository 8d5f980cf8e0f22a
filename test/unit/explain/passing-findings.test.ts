import { expect, test } from "bun:test";
import { PodEvents } from "../../../agent/node/sinks/event/pod-events.ts";
import { fakeSinks, stateOf } from "../live/fake-sinks.ts";
import * as snapshots from "../rules/snapshots.ts";
import { ask, exited, meta, pod, running } from "./objects.ts";

const WARNINGS = ["StepIdle", "CpuStarved", "CpuThrottled", "MemoryThrashing", "DiskNearLimit"];
const owner = { apiVersion: "batch/v1", kind: "Job", name: "load", uid: "load" };
const AT_WORK = [snapshots.running("main", "main")];

/** A Job keeps no reports, so once the pod's annotation has gone, these are all that tell of the finding. */
async function announce(reason, { isCleared = false, containers = AT_WORK } = {}) {
  const finding = { reason, message: "", summary: "it is so.", container: "main", subject: "" };
  const { sinks, clock, calls } = fakeSinks();
  const state = stateOf("p", { uid: "p", owner, phase: "Running", containers });
  state.tracked.set(`${reason}/main`, { reason, finding });
  const podEvents = new PodEvents(sinks, state, []);
  podEvents.review();
  await clock.advanceAsync(5000);
  if (isCleared) podEvents.noteCleared(finding, true);
  await clock.advanceAsync(5000);
  return calls.map(({ body }) => body);
}

async function listFindings(events, phase, main, status = {}) {
  const step = pod(meta("p", "Job/load"), phase, { main });
  Object.assign(step.status, status);
  const jobs = [{ metadata: meta("load"), spec: {}, status: { active: 1 } }];
  const { steps, history } = await ask("pod/p", { jobs, pods: [step], events });
  return [...steps, ...history].flatMap(({ findings }) => findings.map(({ reason }) => reason));
}

test.each([...WARNINGS, "MemoryNearLimit"])("%s is shown for a running step until it has passed", async (reason) => {
  expect(await listFindings(await announce(reason), "Running", running)).toEqual([reason]);
  expect(await listFindings(await announce(reason, { isCleared: true }), "Running", running)).toEqual([]);
});

test.each(WARNINGS)("%s outlasts its step only as evidence for a failure with no other cause", async (reason) => {
  const events = await announce(reason);
  const evicted = {
    reason: "Evicted",
    message: "Pod ephemeral local storage usage exceeds the total limit of containers 300Mi. ",
  };
  expect(await listFindings(events, "Succeeded", exited(0))).toEqual([]);
  expect(await listFindings(events, "Failed", exited(137), evicted)).toEqual([]);
  expect(await listFindings(events, "Failed", exited(1))).toEqual([reason]);
});

test("a step that has ended is not said to have recovered while its engine's helper runs on", async () => {
  const containers = [snapshots.exited("main", "main"), snapshots.running("wait", "helper")];
  const events = await announce("CpuThrottled", { isCleared: true, containers });
  expect(new Set(events.map(({ type }) => type))).toEqual(new Set(["Warning"]));
});
