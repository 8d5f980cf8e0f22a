import { describe, expect, test } from "bun:test";
import { MINUTE, SECOND } from "../../../agent/base/clock.ts";
import { snapshotOf } from "../../../agent/engines/catalog.ts";
import { attemptOf } from "../../../agent/engines/tekton/attempt.ts";
import { SANDBOX, VOLUME } from "./error-texts.ts";
import { created, ended, event, eventSource, idOf, OWNERS, podObject, runs, waits } from "./objects.ts";
import { ENDS_ALL, HOUR, Rig } from "./rig.ts";

/** Findings that name the cause of a failed or stuck step, each beside its healthy twin. */

const NO_SANDBOX = { sandbox: false, containers: [waits("main", "ContainerCreating")] };
const DELETING = { metadata: { deletionTimestamp: "2031-01-01T00:00:30Z", deletionGracePeriodSeconds: 30 } };
const plain = (shape) => podObject(shape, OWNERS.labelled());
const always = (reason, message) => event(reason, message, 0, Infinity);

function watch(shape, { events = [], config, ...facts } = {}) {
  const rig = new Rig(config);
  return rig.show(plain(shape), { events: eventSource(rig.clock, events), ...facts });
}

describe.each([
  ["Pod ephemeral local storage usage exceeds the total limit of containers 10Mi. ", "pod-disk-limit", "limit of 10Mi"],
  [
    'Container main exceeded its local ephemeral storage limit "1Gi". ',
    "container-disk-limit",
    '"main" used more than its ephemeral-storage limit of 1Gi',
  ],
  [
    'Usage of EmptyDir volume "scratch" exceeds the limit "10Mi". ',
    "volume-size-limit",
    '"scratch" grew past its sizeLimit of 10Mi',
  ],
  [
    "The node was low on resource: memory. Threshold quantity: 100Mi, available: 9Mi. ",
    "node-pressure",
    "low on memory",
  ],
  ["Pod was rejected: The node had condition: [DiskPressure]. ", "rejected", "had DiskPressure"],
  ["something new", "unknown", "did not name"],
])("PodEvicted, for %j", (message, cause, words) => {
  const after = (shape, facts) =>
    watch({ phase: "Running", containers: [runs("main")] }, facts)
      .show(plain(shape))
      .wait(HOUR)
      .findings("a");

  test("is the only finding of a failed pod", () => {
    const findings = after({
      phase: "Failed",
      containers: [ended("main", 137)],
      status: { reason: "Evicted", message },
    });
    expect(findings).toMatchObject([{ reason: "PodEvicted", cause, summary: expect.stringContaining(words) }]);
    expect(findings[0].summary).not.toContain("incomplete");
  });

  test("is found in the Events of a pod that exited 0, and its twin has none", () => {
    const shape = { phase: "Succeeded", containers: [ended("main")] };
    expect(after(shape, { events: [event("Evicted", message)] })).toMatchObject([
      { cause, summary: expect.stringContaining("its work may be incomplete") },
    ]);
    expect(after(shape, { events: [event("Killing", "")] })).toEqual([]);
  });
});

describe("a cause that is known before its wait is over", () => {
  const pull = { containers: [waits("main", "ErrImagePull", "app:1: not found")] };
  const events = [always("FailedMount", VOLUME.missingSecret)];

  describe.each([
    ["VolumeStuck", NO_SANDBOX, events],
    ["ImagePullFailed", pull, []],
    ["ContainerNotStarted", { containers: [waits("main", "CreateContainerConfigError", 'secret "a" not found')] }, []],
  ])("%s", (reason, shape, events) => {
    const stuck = () => watch(shape, { events }).wait(30 * SECOND);
    const failed = { phase: "Failed", containers: [ended("main", 137, "ContainerStatusUnknown")] };

    test.each([
      ["fails", (rig) => rig.show(plain({ ...shape, ...failed }))],
      ["is being deleted", (rig) => rig.show(plain({ ...shape, ...DELETING }))],
      ["vanishes", (rig) => rig.remove("a")],
    ])("is reported when the pod %s", (_, end) => {
      const rig = stuck();
      expect(rig.history("a")).toEqual([]);
      expect(end(rig).wait(MINUTE).history("a")).toEqual([`found ${reason}`]);
    });

    test("is not reported if the pod then ran and failed by itself", () => {
      expect(
        stuck()
          .show(plain({ phase: "Failed", containers: [ended("main", 1)] }))
          .wait(HOUR)
          .history("a"),
      ).toEqual([]);
    });
  });

  test("a container that was created just before its pod was deleted is no cause", () => {
    expect(
      watch({ containers: [created("main")] })
        .remove("a")
        .history("a"),
    ).toEqual([]);
  });
});

describe("StartupBlocked", () => {
  const probed = { restartPolicy: "Always", startupProbe: { exec: {} } };
  const killed = { lastState: { terminated: { exitCode: 137, reason: "Error" } } };
  const behind = (sidecar) => ({ init: [sidecar], containers: [waits("main")] });

  test("names the sidecar whose probe never passes, through all its restarts", () => {
    const rig = watch(behind({ ...runs("tunnel", probed), ...killed })).wait(MINUTE);
    rig.show(plain(behind(ended("tunnel", 137, "Error", probed)))).wait(30 * SECOND);
    rig.show(plain(behind({ ...waits("tunnel", "CrashLoopBackOff", "", probed), ...killed }))).wait(30 * SECOND);
    expect(rig.findings("a")).toMatchObject([
      { reason: "StartupBlocked", cause: "startup-probe", container: "tunnel" },
    ]);
  });

  test("a sidecar within its probe's threshold is only slow", () => {
    expect(watch(behind(runs("tunnel", probed))).wait(HOUR).conclusions).toEqual([]);
  });

  const hook = { lifecycle: { postStart: { exec: {} } } };
  const frozen = {
    sandbox: false,
    containers: [waits("first", "ContainerCreating", "", hook), waits("second", "ContainerCreating")],
  };
  const of = (reason, container, atMs) => ({ ...event(reason, "", atMs), container });

  test("names the container whose hook has not returned, and clears when it has", () => {
    const rig = watch(frozen, { events: [of("Pulled", "first", 0), of("Started", "first", 1000)] }).wait(
      2 * MINUTE + 2 * SECOND,
    );
    expect(rig.findings("a")).toMatchObject([
      { reason: "StartupBlocked", cause: "post-start-hook", container: "first" },
    ]);
    expect(
      rig.show(plain({ phase: "Running", containers: [runs("first", hook), runs("second")] })).reasons("a"),
    ).toEqual([]);
  });

  test.each([
    ["its own image is still being pulled", [of("Pulling", "first", 0)]],
    ["it has returned, and the next image is being pulled", [of("Started", "first", 0), of("Pulling", "second", 1000)]],
  ])("a hook is not blamed if %s", (_, events) => {
    expect(watch(frozen, { events }).wait(HOUR).conclusions).toEqual([]);
  });
});

test("a sidecar that reports progress is left in silence, and is reported two minutes after its last", () => {
  const rig = watch({ phase: "Running", containers: [ended("test"), runs("sidecar")] }, { config: ENDS_ALL });
  for (let n = 1; n <= 200; n++) rig.tell("a", { progress: `${n}/300` }).wait(5 * SECOND);
  expect(rig.conclusions).toEqual([]);
  expect(rig.wait(2 * MINUTE).reasons("a")).toEqual(["SidecarOutlivesStep"]);
  expect(rig.tell("a", { progress: "201/300" }).reasons("a")).toEqual([]);
  expect(rig.wait(10 * MINUTE - 1).acts).toEqual([]);
});

describe("a finding that clears", () => {
  const replaced = (rig) => rig.conclusions.filter(({ kind }) => kind === "cleared").map(({ replaced }) => !!replaced);
  const pullFails = () => watch({ containers: [waits("main", "ImagePullBackOff")] }).wait(HOUR);

  test("has healed if the pod runs", () => {
    expect(replaced(pullFails().show(plain({ phase: "Running", containers: [runs("main")] })))).toEqual([false]);
  });

  test("has not healed if the pod is stuck on something else", () => {
    expect(replaced(pullFails().show(plain({ containers: [waits("main", "CreateContainerConfigError")] })))).toEqual([
      true,
    ]);
  });

  test("has not healed if its container dies of the OOM", () => {
    const rig = watch({ phase: "Running", containers: [runs("main")] }, { oomKills: { [idOf("main")]: { count: 1 } } });
    expect(replaced(rig.show(plain({ phase: "Failed", containers: [ended("main", 137, "OOMKilled")] })))).toEqual([
      true,
    ]);
  });
});

describe("a known cause", () => {
  test("of a sandbox is not revised to unknown", () => {
    const events = [
      event("FailedCreatePodSandBox", SANDBOX.newRuncOom),
      event("FailedCreatePodSandBox", SANDBOX.novel, 20 * SECOND, Infinity),
    ];
    const rig = watch(NO_SANDBOX, { events }).wait(HOUR);
    expect([rig.history("a"), rig.findings("a")[0].cause]).toEqual([["found SandboxFailed"], "memory-limit-too-low"]);
  });

  test.each([
    [true, "memory-limit-too-low"],
    [false, "unknown"],
  ])("comes from the cgroup where the Events have none: limit hit %p", (hitMemoryLimit, cause) => {
    const rig = watch(NO_SANDBOX, { events: [always("FailedCreatePodSandBox", SANDBOX.novel)], hitMemoryLimit });
    expect(rig.wait(MINUTE).findings("a")).toMatchObject([{ cause }]);
  });

  test.each([
    [
      'rpc error: code = NotFound desc = failed to resolve reference "r.example/app:1": r.example/app:1: not found',
      "not found",
      false,
    ],
    ["reading manifest 1 in r.example/app: manifest unknown", "not found", false],
    ["pull access denied, repository does not exist or may require authorization", "denies access", true],
    ["unexpected status code https://r.example/v2/app/manifests/1: 429 Too Many Requests", "limits the rate", true],
    ["rpc error: code = NotFound desc = no match for platform in manifest: not found", "no build for this node", true],
    ["tls: failed to verify certificate: x509: certificate signed by unknown authority", "not trusted", true],
    ["dial tcp: lookup r.example: no such host", "does not resolve", true],
    ["dial tcp 10.0.0.1:443: connect: connection refused", "does not answer", true],
  ])("of a pull, %j, outlasts a back-off that gives none", (message, words, mayBeTheNodes) => {
    const rig = watch(
      { containers: [waits("main", "ErrImagePull", message)] },
      { config: { rules: { ImagePullFailed: { action: "end", after: "1s" } } } },
    );
    expect(rig.wait(2 * SECOND).verdict("a") !== "refuse:not-the-node").toBe(mayBeTheNodes);
    rig.show(plain({ containers: [waits("main", "ImagePullBackOff", 'Back-off pulling image "app:1"')] })).wait(HOUR);
    expect(rig.findings("a")[0].summary).toContain(words);
  });
});

test.each([
  [
    "a killed step with one after it, under a failed TaskRun",
    [ended("step-a", 137, "OOMKilled"), runs("step-b")],
    "False",
    ["fail"],
  ],
  ["the same under a TaskRun that still runs", [ended("step-a", 137, "OOMKilled"), runs("step-b")], "Unknown", []],
  ["steps at work under a TaskRun that says it has failed", [ended("step-a"), runs("step-b")], "False", []],
  ["a sidecar alone under a failed TaskRun", [ended("step-a", 1), runs("sidecar-db")], "False", []],
])("Tekton's last attempt: %s", (_, containers, status, remedies) => {
  const object = podObject({ phase: "Running", containers }, OWNERS.tekton("run"));
  const source = {
    metadata: { uid: "run" },
    status: { podName: object.metadata.name, conditions: [{ type: "Succeeded", status }] },
  };
  expect(new Rig().show(object, { taskRun: attemptOf(snapshotOf(object), source) }).wait(HOUR).remedies).toEqual(
    remedies,
  );
});
