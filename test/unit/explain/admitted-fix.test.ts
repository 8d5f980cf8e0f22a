import { expect, test } from "bun:test";
import { explain } from "../../../agent/cluster/explain.ts";
import { toRunRecord } from "../../../agent/runs/run-record.ts";
import { parseTarget } from "../../../agent/runs/target.ts";
import { noBounds } from "../../../agent/sizing/admission.ts";
import { fitFix } from "../../../agent/sizing/fit-fix.ts";
import { ask, at, clusterOf, DEFAULTS, exited, meta, pod } from "./objects.ts";

const GI = 2 ** 30;
const sized = (name, request, limit) => ({
  name,
  resources: { requests: { memory: request }, limits: { memory: limit } },
});
const step = (state, request = "512Mi") =>
  pod(
    meta("load"),
    state.terminated.exitCode ? "Failed" : "Succeeded",
    { main: state, helper: exited(0) },
    {
      spec: { containers: [sized("main", request, "1Gi"), sized("helper", "128Mi", "256Mi")] },
    },
  );
const killed = exited(137, 10, "OOMKilled");
const range = (limit) => ({ limitranges: [{ metadata: {}, spec: { limits: [{ type: "Container", ...limit }] } }] });
const quota = (hard, more = {}) => ({ resourcequotas: [{ metadata: {}, spec: { hard, ...more } }] });
const UNCHANGED = "Raise its memory limit. Try 2Gi.";

test.each([
  ["no bounds", {}, UNCHANGED],
  ["a maximum that admits it", range({ max: { memory: "2Gi" } }), UNCHANGED],
  ["bounds that may not be read", { limitranges: 403, resourcequotas: 403 }, UNCHANGED],
  ["a quota that may not count it", quota({ "limits.memory": "1Gi" }, { scopes: ["Terminating"] }), UNCHANGED],
  ["a lower maximum", range({ max: { memory: "1536Mi" } }), "Raise its memory limit to 1.5Gi. The namespace's"],
  ["the present limit as maximum", range({ max: { memory: "1Gi" } }), "leaves no room to raise its memory limit"],
  ["a ratio", range({ maxLimitRequestRatio: { memory: "2" } }), "to 2Gi, with a request of at least 1Gi."],
  ["a quota that its helper shares", quota({ "limits.memory": "2Gi" }), "Raise its memory limit to 1.75Gi."],
])("the fix for an OOM kill under %s", async (_name, bounds, words) => {
  const { cause, steps } = await ask("load", { pods: [step(killed)], ...bounds });
  expect(cause.fix).toContain(words);
  expect(steps[0].cause.fix).toBe(cause.fix);
});

test("a request that equals its limit rises with it, so a quota on requests caps the limit", async () => {
  const bounds = quota({ "requests.memory": "1664Mi" });
  expect((await ask("load", { pods: [step(killed, "1Gi")], ...bounds })).cause.fix).toContain("limit to 1.5Gi.");
  expect((await ask("load", { pods: [step(killed)], ...bounds })).cause.fix).toBe(UNCHANGED);
});

test("a record's fix is kept within the bounds of the day on which it is read", async () => {
  const identity = { uid: "load", template: "load", startedAt: at(0) };
  const runrecords = [toRunRecord(await ask("load", { pods: [step(killed)] }), identity)];
  const { recorded, cause } = await ask("load", { runrecords, ...range({ max: { memory: "1536Mi" } }) });
  expect([!!recorded, cause.fix]).toEqual([true, expect.stringContaining("limit to 1.5Gi.")]);
  expect((await ask("load", { runrecords })).cause.fix).toBe(UNCHANGED);
});

test("an agent's size is read from its report, and a malformed one is ignored", async () => {
  const fixFor = async (size) => {
    const finding = { reason: "PodEvicted", message: "", summary: "it was evicted.", fix: "Raise it to 2Gi.", size };
    const report = { version: 1, node: "n1", pod: "load", uid: "load", time: at(11), findings: [finding] };
    const metadata = meta("load", undefined, { annotations: { "stepwarden/finding": JSON.stringify(report) } });
    const bounds = range({ max: { "ephemeral-storage": "1536Mi" } });
    const { cause, pods } = await ask("load", { pods: [pod(metadata, "Failed", { main: exited(137) })], ...bounds });
    expect(pods[0].findings[0].fix).toBe(cause.fix);
    return cause.fix;
  };
  const size = { resource: "disk", field: "limit", bytes: 2 * GI, limitBytes: GI };
  expect(await fixFor(size)).toContain("its ephemeral-storage limit to 1.5Gi.");
  expect(await fixFor({ ...size, resource: "gpu" })).toBe("Raise it to 2Gi.");
});

test("the bounds are read once, in the round trip of the log, and never for a healthy run", async () => {
  const trips = async (state) => {
    const cluster = clusterOf({ pods: [step(state)] });
    const { send } = cluster.api;
    const all = [];
    let trip: { asked: string[]; done: Promise<unknown> } | undefined;
    cluster.api.send = async (call, read) => {
      if (!trip) {
        trip = { asked: [], done: new Promise(setImmediate).then(() => (trip = undefined)) };
        all.push(trip.asked);
      }
      trip.asked.push(call.resource.plural);
      await trip.done;
      return send(call, read);
    };
    await explain(cluster, parseTarget(["load"]), DEFAULTS);
    return all.filter((asked) => asked.includes("limitranges"));
  };
  expect(await trips(killed)).toEqual([expect.arrayContaining(["resourcequotas", "pods", "events"])]);
  expect(await trips(exited(0))).toEqual([]);
});

test("a request, a pod's own limit and a disk limit are kept within the bounds too", () => {
  const bounds = noBounds();
  bounds.memory.container.max = bounds.disk.container.max = GI;
  bounds.memory.podRequest = GI;
  const podLimit = { field: "pod-limit", bytes: 4 * GI, limitBytes: GI };
  expect(fitFix({ resource: "memory", field: "request", bytes: 2 * GI }, bounds)).toContain("memory request to 1Gi.");
  expect(fitFix({ resource: "memory", ...podLimit }, bounds)).toBeUndefined();
  expect(fitFix({ resource: "disk", ...podLimit, containers: 2 }, bounds)).toContain(
    "pod's ephemeral-storage limit to 2Gi.",
  );
});
