import { describe, expect, test } from "bun:test";
import { MINUTE, SECOND } from "../../../agent/base/clock.ts";
import { ending, HOUR, Rig } from "./rig.ts";
import {
  argo,
  DEAD,
  DEAD_BY_OOM,
  deleting,
  exited,
  FAILED,
  INITIALISING,
  MAIN_WAITS,
  OOM_INIT,
  pod,
  running,
  SUCCEEDED,
  starting,
  waiting,
  working,
} from "./snapshots.ts";

describe("InitContainerOOMKilled", () => {
  test("is reported at once, and the dead pod is ended after 5 s", () => {
    const rig = new Rig().see(pod("a", argo(), DEAD_BY_OOM));
    expect(rig.findings("a").map((finding) => finding.message)).toEqual([
      'InitContainerOOMKilled: init container "prepare" hit its 32Mi limit and exited 0; ' +
        "the kubelet will never start this pod. Raise its memory limit. Try 64Mi.",
    ]);
    expect(rig.wait(5 * SECOND - 1).verdict("a")).toBe("wait:grace");
    expect(rig.wait(HOUR).acts).toEqual([{ uid: "a", reason: "InitContainerOOMKilled", remedy: "evict", at: 5000 }]);
  });

  test("with no limit, says that the node or the pod ran short and advises a request", () => {
    const containers = [{ ...OOM_INIT, memoryLimit: undefined }, MAIN_WAITS];
    const [{ message }] = new Rig().see(pod("a", DEAD_BY_OOM, { containers })).findings("a");
    expect(message).toMatch(/the node or the pod ran short of memory.*memory request/);
  });

  test("does not blame the limit when the kernel log blames the node", () => {
    const oomKills = { "id-prepare": { count: 1, scope: "node", victim: "tar", rssBytes: 20 * 2 ** 20 } };
    const [{ message }] = new Rig().see(pod("a", DEAD_BY_OOM), { oomKills }).findings("a");
    expect(message).toContain(
      'below its 32Mi limit when the node ran short of memory (the kernel killed "tar" at 20Mi)',
    );
  });

  test("takes no size from what is held after a kill that nobody measured", () => {
    const containers = [{ ...OOM_INIT, memoryLimit: undefined }, MAIN_WAITS];
    const usageSoFar = { "id-prepare": { name: "prepare", samples: 1, peakBytes: 300_000 } };
    const fixFor = (kill) =>
      new Rig()
        .see(pod("a", DEAD_BY_OOM, { containers }), { usageSoFar, oomKills: { "id-prepare": { count: 1, ...kill } } })
        .findings("a")[0]
        .message.match(/Give it.*/)[0];
    expect([fixFor({}), fixFor({ rssBytes: 48 * 2 ** 20 })]).toEqual([
      "Give it a memory request that covers what it uses.",
      "Give it a memory request that covers what it uses. Try 96Mi.",
    ]);
  });

  test("counts the 5 s from the loss of the sandbox", () => {
    const rig = new Rig().see(pod("a", DEAD_BY_OOM, { sandboxReady: true })).wait(MINUTE);
    expect([rig.reasons("a"), rig.acts]).toEqual([["InitContainerOOMKilled"], []]);
    expect(rig.see(pod("a", DEAD_BY_OOM)).wait(MINUTE).acts).toMatchObject([{ at: MINUTE + 5000 }]);
  });

  test("a pod that starts in spite of a kill is only reported", () => {
    const rig = new Rig().see(pod("a", INITIALISING), { oomKills: { "id-prepare": { count: 1 } } }).wait(HOUR);
    expect(rig.findings("a")[0].message).toContain("lost a process");
    rig.see(pod("a", working(exited("prepare", "init"), running("main", "main")))).wait(HOUR);
    expect(rig.findings("a")[0].message).toContain("may be incomplete");
    expect(rig.acts).toEqual([]);
  });

  test("does not say that the pod will never start once the next init container has", () => {
    const containers = [OOM_INIT, running("fetch", "init"), MAIN_WAITS];
    const [{ message }] = new Rig().see(pod("a", INITIALISING, { containers })).findings("a");
    expect(message).toContain("exited 0, so its work may be incomplete");
  });

  test("a non-zero exit is left to the kubelet", () => {
    const rig = new Rig().see(pod("a", DEAD_BY_OOM, { containers: [{ ...OOM_INIT, exitCode: 137 }, MAIN_WAITS] }));
    expect([rig.wait(HOUR).reasons("a"), rig.acts]).toEqual([["InitContainerOOMKilled"], []]);
  });

  test("a pod that restarts is left alone, and cleared once the container ends well", () => {
    const policy = { restartPolicy: "OnFailure" };
    const rig = new Rig().see(pod("a", DEAD_BY_OOM, policy)).wait(HOUR);
    expect(rig.findings("a")[0].message).toContain("the kubelet runs it again");
    const previous = { id: "id-prepare", reason: "OOMKilled", exitCode: 0 };
    rig.see(
      pod("a", policy, working(exited("prepare", "init", 0, { id: "second", previous }), running("main", "main"))),
    );
    expect([rig.reasons("a"), rig.acts]).toEqual([[], []]);
  });

  test("the words stay after the kubelet has rewritten the failed pod's status", () => {
    const rig = new Rig().see(pod("a", DEAD_BY_OOM)).wait(MINUTE);
    const before = rig.findings("a");
    const lost = exited("prepare", "init", 137, { reason: "ContainerStatusUnknown", id: undefined });
    expect(rig.see(pod("a", FAILED, { containers: [lost, MAIN_WAITS] })).findings("a")).toEqual(before);
  });
});

describe("SandboxLost", () => {
  test("is reported after 3 s and ended after 60 s", () => {
    const rig = new Rig().see(pod("a", DEAD));
    expect(rig.wait(2999).reasons("a")).toEqual([]);
    expect(rig.wait(1).findings("a")[0].message).toMatch(/^SandboxLost: .*"prepare".*Run the step again/);
    expect(rig.wait(HOUR).acts).toEqual([{ uid: "a", reason: "SandboxLost", remedy: "fail", at: MINUTE }]);
  });

  const init = exited("prepare", "init");
  test.each([
    ["it is between two containers", { sandboxReady: true }],
    ["it restarts", { restartPolicy: "OnFailure" }],
    ["a rule restarts all its containers", { restartsAll: true }],
    ["no container has been created", { containers: [waiting("prepare", "init"), MAIN_WAITS] }],
    ["a container runs", { containers: [init, running("fetch", "init"), MAIN_WAITS] }],
    ["the kubelet is about to fail it", { containers: [exited("prepare", "init", 1), MAIN_WAITS] }],
    ["one container has failed and another is being pulled", starting(exited("first", "main", 1), MAIN_WAITS)],
    ["it is Running", { phase: "Running" }],
    ["its phase is unknown", { phase: "Unknown" }],
    ["it is being deleted", deleting(Number.MAX_SAFE_INTEGER)],
  ])("a pod is not dead if %s", (_, twist) => {
    const rig = new Rig().see(pod("a", DEAD, twist), { processes: "none" }).wait(HOUR);
    expect(rig.conclusions).toEqual([]);
  });

  test("a native sidecar that was stopped with the sandbox does not hide the death", () => {
    const containers = [exited("proxy", "native-sidecar", 143), init, MAIN_WAITS];
    expect(new Rig().see(pod("a", DEAD, { containers })).wait(HOUR).remedies).toEqual(["fail"]);
  });

  test("is cleared, and its wait starts over, when the sandbox shows again", () => {
    const rig = new Rig().see(pod("a", DEAD)).wait(59 * SECOND);
    rig.see(pod("a", INITIALISING)).see(pod("a", DEAD)).wait(HOUR);
    expect(rig.history("a")).toEqual(["found SandboxLost", "cleared SandboxLost", "found SandboxLost"]);
    expect(rig.acts).toMatchObject([{ at: 119 * SECOND }]);
  });

  describe("on a kubelet with no sandbox condition", () => {
    const old = { ...DEAD, sandboxReady: undefined };

    test("an empty cgroup stands in", () => {
      expect(new Rig().see(pod("a", old), { processes: "none" }).wait(HOUR).acts).toMatchObject([{ at: MINUTE }]);
    });

    test.each([
      ["the pause process lives", {}, "some"],
      ["the cgroup cannot be read", {}, "unknown"],
      ["the cgroup was never read", {}, undefined],
      ["CRI-O runs no pause process", { runtime: "cri-o" }, "none"],
      ["a runtime class keeps its processes elsewhere", { hasRuntimeClass: true }, "none"],
    ])("but not when %s", (_, twist, processes) => {
      expect(new Rig().see(pod("a", old, twist), { processes }).wait(HOUR).conclusions).toEqual([]);
    });

    test.each(["some", "unknown", undefined])("the cgroup is read again first, and %p spares the pod", (later) => {
      let processes = "none";
      const rig = new Rig().see(pod("a", old), { processes: () => processes }).wait(59 * SECOND);
      expect(rig.verdict("a")).toBe("wait:grace");
      processes = later;
      expect(rig.wait(HOUR).acts).toEqual([]);
    });
  });
});

describe("OOM kills in other containers", () => {
  const limit = { memoryLimit: "64Mi" };
  const oomKills = { "id-main": { count: 2 } };

  test.each([
    ["the runtime says so", exited("main", "main", 137, { ...limit, reason: "OOMKilled" }), {}, "exited 137."],
    ["it exited 0", exited("main", "main", 0, { ...limit, reason: "OOMKilled" }), {}, "may be incomplete"],
    ["only the kernel's counter says so", exited("main", "main", 137, limit), oomKills, "hit its 64Mi limit"],
  ])("ContainerOOMKilled is found when %s", (_, main, kills, words) => {
    const rig = new Rig().see(pod("a", working(main)), { oomKills: kills }).wait(HOUR);
    expect(rig.findings("a")).toEqual([
      {
        reason: "ContainerOOMKilled",
        class: "resources",
        subject: `64Mi ${main.exitCode}`,
        container: "main",
        message: expect.stringContaining(words),
        summary: expect.stringContaining(words),
        fix: "Raise its memory limit. Try 128Mi.",
        limitBytes: 128 * 2 ** 20,
        size: expect.objectContaining({ resource: "memory", field: "limit", bytes: 128 * 2 ** 20 }),
      },
    ]);
    expect(rig.acts).toEqual([]);
  });

  test.each(["Error", "ContainerStatusUnknown"])("exit 137 with reason %s is no OOM", (reason) => {
    const state = working(exited("main", "main", 137, { reason }));
    expect(new Rig().see(pod("a", state, FAILED), { oomKills: { other: { count: 1 } } }).conclusions).toEqual([]);
  });

  test("ContainerOOMKilled stands through a restart of the container, and is cleared by a good run", () => {
    const again = { id: "second", previous: { id: "id-main", reason: "OOMKilled", exitCode: 137 } };
    const rig = new Rig().see(pod("a", working(running("main", "main", again))));
    rig.see(pod("a", SUCCEEDED, { containers: [exited("main", "main", 0, again)] }));
    expect(rig.history("a")).toEqual(["found ContainerOOMKilled", "cleared ContainerOOMKilled"]);
  });

  test("ProcessOOMKilled is only reported, and gives way to ContainerOOMKilled", () => {
    const rig = new Rig().see(pod("a", working(running("main", "main", limit))), { oomKills }).wait(HOUR);
    expect(rig.findings("a")[0].message).toMatch(/^ProcessOOMKilled: .*64Mi limit and lost 2 processes/);
    expect(rig.verdict("a")).toBe("refuse:report-only");
    expect(rig.see(pod("a", working(exited("main", "main", 1)), FAILED)).reasons("a")).toEqual(["ContainerOOMKilled"]);
  });

  test("with `end`, a pod that lost a process lives for as long as it makes progress", () => {
    const rig = new Rig(ending("ProcessOOMKilled")).see(pod("a"), { oomKills });
    for (let done = 1; done <= 5; done++) rig.wait(4 * MINUTE).tell("a", { progress: `${done}/10` });
    expect(rig.wait(HOUR).acts).toMatchObject([{ remedy: "fail", at: 25 * MINUTE }]);
  });

  test("with `end`, a sidecar's lost process does not end the step", () => {
    const state = working(running("main", "main"), running("proxy", "sidecar"));
    const rig = new Rig(ending("ProcessOOMKilled")).see(pod("a", state), { oomKills: { "id-proxy": { count: 1 } } });
    expect([rig.wait(HOUR).reasons("a"), rig.acts]).toEqual([["ProcessOOMKilled"], []]);
  });

  test("findings on one pod stand side by side, most severe first", () => {
    const state = working(
      running("b", "main"),
      running("c", "main"),
      exited("d", "main", 137, { reason: "OOMKilled" }),
    );
    const rig = new Rig().see(pod("a", state), { oomKills: { "id-b": { count: 1 }, "id-c": { count: 1 } } });
    expect(rig.findings("a").map(({ reason, container }) => `${reason} ${container}`)).toEqual([
      "ContainerOOMKilled d",
      "ProcessOOMKilled b",
      "ProcessOOMKilled c",
    ]);
  });
});
