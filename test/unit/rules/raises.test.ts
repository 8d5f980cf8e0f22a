import { describe, expect, test } from "bun:test";
import { MINUTE, SECOND } from "../../../agent/base/clock.ts";
import { containerResize, declaredMemory, podResize } from "../../../agent/model/snapshot/resize.ts";
import { classifyRefusal } from "../../../agent/node/actions/memory-raiser.ts";
import { Climb, reachesLimitSoon } from "../../../agent/node/sources/headroom/climb.ts";
import { Gauge } from "../../../agent/node/sources/headroom/gauge.ts";
import { sizeMemory } from "../../../agent/sizing/formula.ts";
import { podUsage, totalsOfAll } from "../advice/runs.ts";
import { HOUR, Rig } from "./rig.ts";
import { exited, pod, running, working } from "./snapshots.ts";

const MiB = 2 ** 20;
const RAISE = { rules: { MemoryNearLimit: { action: "raise" } } };
const declared = { limitBytes: 256 * MiB, requestBytes: 128 * MiB };

const step = (limit = 256, more = {}, ofPod = {}) =>
  pod("a", working(running("main", "main", { memoryLimit: `${limit}Mi`, ...more })), ofPod);
const near = (held, limit = 256, rate = 0) => ({
  nearLimit: { main: { heldBytes: held * MiB, limitBytes: limit * MiB, bytesPerSecond: rate * MiB } },
});
const asked = (to, more = {}) => ({
  resizes: {
    main: {
      declared,
      fromBytes: 256 * MiB,
      toBytes: to * MiB,
      heldBytes: 220 * MiB,
      answer: "taken",
      askedBytes: [to * MiB],
      cuts: 0,
      failures: 0,
      ...more,
    },
  },
});

/** The limit that is decided on, in MiB, or else the verdict. */
function outcome(rig: Rig) {
  const { decision } = rig.evaluator.node.pods.get("a");
  return decision?.verdict === "resize" ? decision.toBytes / MiB : rig.verdict("a");
}

test("by default it is reported once it has lasted, and nothing is decided", () => {
  const rig = new Rig().see(step(), near(230)).wait(2 * MINUTE - 1);
  expect(rig.reasons("a")).toEqual([]);
  expect([rig.wait(HOUR).reasons("a"), outcome(rig)]).toEqual([["MemoryNearLimit"], "none"]);
});

test.each([
  ["a slow climb doubles the limit", step(), near(220), 512],
  ["a fast one gets enough for 2.5 s", step(), near(100, 256, 200), 600],
  ["a burst gets no more than 2.4 times its limit at first", step(), near(100, 256, 2000), 614],
  ["a second raise stops at four times the declared limit", step(640), { ...asked(640), ...near(600, 640) }, 1024],
  ["the ceiling is final", step(1024), { ...asked(1024), ...near(1000, 1024) }, "refuse:ceiling"],
  ["the annotation lowers the ceiling", step(256, {}, { memoryCeiling: 300 * MiB }), near(220), 300],
  [
    "and cannot lift it",
    step(1024, {}, { memoryCeiling: 2 ** 40 }),
    { ...asked(1024), ...near(999, 1024) },
    "refuse:ceiling",
  ],
  ["one that cannot be read allows no raise", step(256, {}, { memoryCeiling: "invalid" }), near(220), "refuse:ceiling"],
  ["a flat process gets no second raise", step(290), { ...asked(290), ...near(235, 290) }, "none"],
  ["a reading against the old limit counts for nothing", step(512), { ...asked(512), ...near(250) }, "none"],
  [
    "nor is one raise made while another is on its way",
    step(512, { grantedMemoryLimit: "256Mi" }),
    { ...asked(512), ...near(250) },
    "none",
  ],
  ["nor before the API server has answered", step(), { ...asked(512, { answer: undefined }), ...near(250) }, "none"],
  ["nor before the watch shows the last", step(), { ...asked(512), ...near(250) }, "wait:evidence"],
  ["a raise that would be a cut is not made", step(900), { ...asked(900), ...near(300, 900, 900) }, "none"],
  ["a container that a resize would restart", step(256, { restartsOnResize: true }), near(220), "refuse:would-restart"],
  [
    "somebody else's deferred resize is not cut",
    step(700, { grantedMemoryLimit: "512Mi" }, { resizePending: { reason: "deferred" } }),
    asked(700, { askedBytes: [512 * MiB] }),
    "none",
  ],
  ["a level", step(), { nearLimit: { main: { ...near(250).nearLimit.main, isFlat: true } } }, "none"],
  ["a pod under Kueue", step(256, {}, { raiseHazard: "kueue" }), near(220), "refuse:kueue"],
  ["a pod's own limit", step(256, {}, { memoryLimit: "1Gi" }), near(220), "refuse:cannot-resize"],
  ["a pod that someone else has resized", step(256, {}, { wasResized: true }), near(220), "refuse:already-resized"],
])("%s", (_, snapshot, { resizes, nearLimit }, expected) => {
  expect(outcome(new Rig(RAISE).see(snapshot, { resizes, nearLimit }))).toBe(expected);
});

describe("a raise that the kubelet defers", () => {
  const deferred = (short) =>
    step(
      512,
      { grantedMemoryLimit: "256Mi" },
      { resizePending: { reason: "deferred", shortBytes: short && short * MiB } },
    );

  test.each([
    [100, 334],
    [250, 256],
    [900, 256],
    [undefined, 256],
  ])("with %p MiB too little is cut to %d, and never below what it has", (short, expected) => {
    expect(outcome(new Rig(RAISE).see(deferred(short), asked(512)))).toBe(expected);
  });

  test.each([
    ["1024Mi", 512],
    ["512Mi", "none"],
  ])("with %s in the spec is not cut below an earlier raise, though the status goes back", (memoryLimit, expected) => {
    const limit = Number.parseInt(memoryLimit, 10);
    const flapped = step(limit, { grantedMemoryLimit: "256Mi" }, { resizePending: { reason: "deferred" } });
    expect(outcome(new Rig(RAISE).see(flapped, asked(limit, { fromBytes: 512 * MiB })))).toBe(expected);
  });

  test.each([
    ["128Mi", 256],
    ["384Mi", "none"],
  ])("is another container's if the kubelet has allocated this one's request: at %s, %p", (memory, expected) => {
    const read = containerResize(
      { resources: { requests: { memory: "384Mi" }, limits: { memory: "512Mi" } } },
      { resources: { limits: { memory: "256Mi" } }, allocatedResources: { memory } },
    );
    const snapshot = step(512, read, { resizePending: { reason: "deferred" } });
    expect(outcome(new Rig(RAISE).see(snapshot, asked(512)))).toBe(expected);
  });

  test("is not cut twice before the kubelet can have answered", () => {
    const rig = new Rig(RAISE).see(deferred(50), asked(512, { cuts: 1 }));
    expect([outcome(rig), outcome(rig.wait(3 * SECOND))]).toEqual(["wait:evidence", 359]);
  });

  test("is not cut while another container's request has no answer", () => {
    const resizes = { ...asked(512).resizes, other: asked(512, { answer: undefined }).resizes.main };
    expect(outcome(new Rig(RAISE).see(deferred(50), { resizes }))).toBe("none");
  });

  test("is taken back after two cuts", () => {
    expect(outcome(new Rig(RAISE).see(deferred(50), asked(512, { cuts: 2 })).wait(3 * SECOND))).toBe(256);
  });

  test("is cut again if the first cut got no answer", () => {
    const lost = asked(412, { answer: "unsure", askedBytes: [512 * MiB, 412 * MiB], cuts: 1, failures: 1 });
    expect(outcome(new Rig(RAISE).see(deferred(100), lost).wait(3 * SECOND))).toBe(334);
  });

  test("is cut to fit after earlier raises were taken back", () => {
    expect(outcome(new Rig(RAISE).see(deferred(50), asked(512, { failures: 2 })))).toBe(359);
  });

  test("and that the API server will not cut is not asked for again", () => {
    const refused = asked(412, { answer: "refused", refusal: "cannot-resize", askedBytes: [512 * MiB], cuts: 1 });
    expect(outcome(new Rig(RAISE).see(deferred(100), refused).wait(HOUR))).toBe("refuse:cannot-resize");
  });

  test("and is taken back is tried again after a pause that grows", () => {
    const rig = new Rig(RAISE).see(step(), { ...asked(256, { refusal: "deferred", failures: 3 }), ...near(220) });
    expect(outcome(rig.wait(MINUTE - 1))).toBe("refuse:deferred");
    expect(outcome(rig.wait(1))).toBe(512);
  });
});

test.each([
  ["quota", 0, 384],
  ["limit-range", 1, 384],
  ["infeasible", 0, 384],
  ["quota", 2, "refuse:quota"],
  ["forbidden", 0, "refuse:forbidden"],
])("after the API server's refusal for %s and %d smaller tries: %p", (refusal, cuts, expected) => {
  const refused = asked(512, { answer: "refused", refusal, cuts, askedBytes: [], failures: 1 });
  expect(outcome(new Rig(RAISE).see(step(), { ...refused, ...near(220) }))).toBe(expected);
});

test("nothing is raised on a view that may be out of date", () => {
  expect(outcome(new Rig(RAISE).view(false).see(step(), near(220)))).toBe("wait:stale-view");
});

test("a raise is made as soon as the watch is back", () => {
  expect(outcome(new Rig(RAISE).view(false).see(step(), near(220)).view(true))).toBe(512);
});

describe("the finding of an OOM kill", () => {
  const killed = pod("a", working(exited("main", "main", 137, { reason: "OOMKilled", memoryLimit: "256Mi" })));
  const withheld = () =>
    new Rig(RAISE)
      .view(false)
      .see(step(), near(220))
      .wait(2 * MINUTE);
  const said = "A raise was withheld: the agent's watch on the API server was down.";

  test("says that a raise was withheld, as did the finding before it, also after a restart of the agent", () => {
    const rig = withheld();
    expect(rig.findings("a")[0].summary).toEndWith(said);
    rig.see(killed, { nearLimit: {} }).view(true);
    expect([rig.reasons("a"), rig.findings("a")[0].summary]).toEqual([
      ["ContainerOOMKilled"],
      expect.stringContaining(said),
    ]);
    expect(rig.restart().findings("a")[0].summary).toEndWith(said);
  });

  test("does not if the raise was made after all", () => {
    const rig = withheld().view(true).tell("a", asked(512)).see(killed, { nearLimit: {} });
    expect(rig.findings("a")[0].summary).not.toContain("withheld");
  });
});

describe("an unused raise", () => {
  const loans = { main: { state: "unused", peakBytes: 220 * MiB } };
  const raised = (more = {}) => step(512, { memoryRequest: "384Mi", ...more });
  const returned = { count: 1, limitBytes: 512 * MiB, peakBytes: 0, keepsLimit: true };
  const decided = (rig: Rig) => {
    const { decision } = rig.evaluator.node.pods.get("a");
    return decision && [decision.requestBytes / MiB, decision.toBytes / MiB];
  };

  test.each([
    ["goes back", raised(), asked(512), [128, 256]],
    ["goes back without the journal", raised({ declaredMemory: declared }), {}, [128, 256]],
    ["goes back in part where no limit can be lowered", raised(), asked(512, { returned }), [128, 512]],
    ["stays after an OOM kill", raised({ previous: { reason: "OOMKilled", exitCode: 137 } }), asked(512), undefined],
    ["stays after a restart under it", raised({ previous: { id: "x", exitCode: 1 } }), asked(512), undefined],
    [
      "goes back after a restart before it",
      raised({ previous: { id: "x", exitCode: 1 } }),
      asked(512, { previousId: "x" }),
      [128, 256],
    ],
    ["stays once somebody else has changed it", raised({ memoryLimit: "600Mi" }), asked(512), undefined],
  ])("%s", (_, snapshot, facts, expected) => {
    expect(decided(new Rig(RAISE).see(snapshot, { ...facts, loans }))).toEqual(expected);
  });
});

test("a resize that the node does not support is taken back, and never asked for again", () => {
  const pending = step(512, { grantedMemoryLimit: "256Mi" }, { resizePending: { reason: "unsupported" } });
  expect(outcome(new Rig(RAISE).see(pending, asked(512)))).toBe(256);
  const back = { ...asked(256, { refusal: "unsupported", failures: 1 }), ...near(220) };
  expect(outcome(new Rig(RAISE).see(step(), back).wait(HOUR))).toBe("refuse:unsupported");
});

test("the finding says that a memory volume keeps its size", () => {
  const rig = new Rig(RAISE).see(step(512, { memoryVolumes: ["shm"] }), asked(512)).wait(MINUTE);
  expect(rig.findings("a")[0].summary).toEndWith('A raise does not enlarge memory volume "shm".');
});

test.each([
  [{ metadata: { labels: { "kueue.x-k8s.io/podset": "main" } } }, "kueue"],
  [{ metadata: { annotations: { "kueue.x-k8s.io/workload": "job-a" } } }, "kueue"],
  [{ metadata: { annotations: { vpaObservedContainers: "main" } } }, "autoscaled"],
  [{ spec: { priority: 2_000_000_000 } }, "critical"],
  [{ metadata: { labels: { kueue: "no" } }, spec: { priority: 1_000_000_000 } }, undefined],
])("the hazard of raising %j is %p", (object, hazard) => {
  expect(podResize(object).raiseHazard).toBe(hazard);
});

test.each([
  [["stepwarden/other/1/2", "stepwarden/main/3/4"], { requestBytes: 3, limitBytes: 4 }],
  [["stepwarden/main/3/4", "kubectl-patch"], undefined],
])("a pod that %j have resized declared %j", (managers, expected) => {
  const managedFields = managers.map((manager) => ({ manager, subresource: "resize" }));
  expect(declaredMemory({ metadata: { managedFields } }, "main")).toEqual(expected);
});

test.each([
  [undefined, 1, 433],
  [true, 0, 0],
])("a run with filledRaise %p counts as %d saved, and as needing %d MiB", (filledRaise, savedRuns, peak) => {
  const figures = { peakBytes: 433 * MiB, raisedToBytes: 512 * MiB, limits: { memoryBytes: 128 * MiB }, filledRaise };
  expect(totalsOfAll(podUsage(figures))).toMatchObject({ savedRuns, peakBytes: peak * MiB });
});

test("a dry run decides on no resize", () => {
  expect(outcome(new Rig(RAISE, { dryRun: true }).see(step(), near(220)))).toBe("refuse:dry-run");
});

test("the declared limit outlives a restart of the agent", () => {
  const rig = new Rig(RAISE).see(step(1024), asked(1024)).restart();
  expect(outcome(rig.tell("a", near(1000, 1024)))).toBe("refuse:ceiling");
});

test("a resizePolicy and an earlier resize are read from the pod", () => {
  const restarts = (resourceName) =>
    containerResize({ resizePolicy: [{ resourceName, restartPolicy: "RestartContainer" }] }).restartsOnResize;
  const wasResized = (subresource) => podResize({ metadata: { managedFields: [{ subresource }] } }).wasResized;
  expect([restarts("memory"), restarts("cpu")]).toEqual([true, undefined]);
  expect([wasResized("resize"), wasResized("status")]).toEqual([true, undefined]);
});

test("an older cluster is asked once", () => {
  const refused = asked(512, { answer: "refused", refusal: "cannot-resize", failures: 1 });
  expect(outcome(new Rig(RAISE).see(step(), { ...refused, ...near(220) }).wait(HOUR))).toBe("refuse:cannot-resize");
});

test.each([
  [500, "was raised from 256Mi to 512Mi, still grew to that limit"],
  [255, "hit its 256Mi limit before a raise could take effect"],
])("a raised container that is killed with %d MiB %s", (held, words) => {
  const killed = exited("main", "main", 137, { reason: "OOMKilled", memoryLimit: "512Mi" });
  const memory = { heldBytes: held * MiB, volumeBytes: 0, grownBytes: 0, grownInMs: SECOND };
  const rig = new Rig(RAISE).see(pod("a", working(killed)), { usageSoFar: { "id-main": { memory } }, ...asked(512) });
  expect(rig.findings("a")[0].summary).toContain(words);
});

test.each([
  [128, 330, "limit to 704Mi", 704],
  [128, 600, "limit to 1.25Gi", 1280],
  [256, 330, "request and limit to 512Mi", 512],
])("with a request of %dMi and a peak of %dMi, the finding and `usage` both say %s", (request, peak, words, limit) => {
  const [requestBytes, peakBytes] = [request * MiB, peak * MiB];
  const rig = new Rig(RAISE).see(pod("a", working(exited("main", "main", 0, { memoryLimit: "1Gi" }))), {
    usageSoFar: { "id-main": { peakBytes, ended: true } },
    ...asked(1024, { declared: { ...declared, requestBytes } }),
  });
  expect(rig.findings("a")[0].fix).toBe(`Set its memory ${words}, if the namespace allows it.`);
  const sizes = { requests: { memoryBytes: requestBytes }, limits: { memoryBytes: declared.limitBytes } };
  expect(sizeMemory(totalsOfAll(podUsage({ peakBytes, ...sizes }))).limit).toBe(limit * MiB);
});

test.each([
  [404, "the server could not find the requested resource", "cannot-resize"],
  [403, 'cannot patch resource "pods/resize"', "forbidden"],
  [429, "too many requests", undefined],
  [409, "the object has been modified", undefined],
])("the API server's %d %j is %p", (status, message, refusal) => {
  expect(classifyRefusal({ ok: false, status, message, causes: [] })).toBe(refusal);
});

test.each([
  [
    "Infeasible",
    "Node didn't have enough capacity: memory, requested: 900, capacity: 800",
    2,
    { reason: "infeasible", shortBytes: 100 },
  ],
  ["Deferred", "Node didn't have enough resource: cpu, requested: 9, used: 1, capacity: 8", 2, { reason: "deferred" }],
  ["Infeasible", "In-place resize of containers with swap is not supported.", 2, { reason: "unsupported" }],
  ["Deferred", "of an earlier request", 1, undefined],
])("the kubelet's %s %j", (reason, message, observedGeneration, expected) => {
  const conditions = [{ type: "PodResizePending", status: "True", reason, message, observedGeneration }];
  expect(podResize({ metadata: { generation: 2 }, status: { conditions } }).resizePending).toEqual(expected);
});

test.each([
  ["one allocation of 45%", (ms) => (ms < 50 ? 0 : 115), undefined],
  ["a fast start that stops at 20%", (ms) => Math.min(50, ms), undefined],
  ["a slow climb", (ms) => ms / 110, undefined],
  ["200 MiB a second", (ms) => ms / 5, 100],
])("under a limit of 256Mi, %s is first near at the right time", (_, heldAt, expected) => {
  const climb = new Climb();
  const times = Array.from({ length: 1000 }, (_, tick) => tick * 25);
  const first = times.find((ms) => reachesLimitSoon(heldAt(ms) * MiB, 256 * MiB, climb.add(heldAt(ms) * MiB, ms)));
  expect(first && Math.round(heldAt(first))).toBe(expected);
});

test("a container that climbs from its first instant is seen in time, though its limit is set late", () => {
  let ms = 0;
  const heldBytes = () => (ms / 5) * MiB;
  const limitBytes = () => (ms < 25 ? undefined : 256 * MiB);
  const gauge = new Gauge("", { chargedBytes: heldBytes, heldBytes, limitBytes, cpuMs: () => ms }, 0, true);
  for (; !gauge.near && ms < 5000; ms += 25) if (gauge.isDue(ms, heldBytes())) gauge.update(ms, heldBytes());
  expect(gauge.near.heldBytes).toBe(100 * MiB);
});

test("somebody else's resize is neither claimed nor built on", () => {
  const refused = asked(512, { answer: "refused", refusal: "quota", askedBytes: [], cuts: 2, failures: 1 });
  const rig = new Rig(RAISE).see(step(300), { ...refused, ...near(290, 300) }).wait(HOUR);
  expect([outcome(rig), rig.findings("a")[0].cause]).toEqual(["refuse:already-resized", undefined]);
});

test("the finding stands through a restart of the agent", () => {
  const rig = new Rig().see(step(), near(230)).wait(HOUR).restart().see(step(), { nearLimit: undefined });
  expect(rig.history("a")).toEqual(["found MemoryNearLimit"]);
});
