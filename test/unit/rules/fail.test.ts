import { describe, expect, test } from "bun:test";
import { MINUTE, SECOND } from "../../../agent/base/clock.ts";
import { snapshotOf } from "../../../agent/engines/catalog.ts";
import { PULL, SANDBOX, VOLUME } from "./error-texts.ts";
import { created, ended, event, eventSource, limited, OWNERS, podObject, runs, waits } from "./objects.ts";
import { HOUR, Rig } from "./rig.ts";
import { argo, CURRENT, executor, job, QUIET, tekton } from "./snapshots.ts";

const REASONS = ["ImagePullFailed", "VolumeStuck", "ContainerNotStarted", "SandboxFailed", "StartupBlocked"];
const SHORT_MS = 2 * MINUTE;
const LONG_MS = SHORT_MS + 15 * MINUTE;

const rigWith = (action = "fail", more = {}, options = {}) => {
  const reasons = action === "fail" ? REASONS : REASONS.slice(0, -1);
  return new Rig(
    { rules: Object.fromEntries(reasons.map((name) => [name, { action, after: "2m" }])), ...more },
    options,
  );
};
const snapshot = (shape, traits = {}, uid = "a") => ({
  ...snapshotOf(podObject(shape, traits.argo ? OWNERS.argo("wf") : OWNERS.labelled(), uid)),
  ...traits,
});
const acts = (rig) =>
  rig.acts.map(({ remedy, at }) => `${remedy} on the ${at < SHORT_MS ? "no" : at < LONG_MS ? "short" : "long"} wait`);

const NOT_FOUND = 'rpc error: code = NotFound desc = failed to resolve reference "app:1": app:1: not found';
const UNREACHABLE = "failed to do request: dial tcp 10.0.0.1:443: i/o timeout";

/** The status as the kubelet shows it: each failed pull for one sync, then a back-off that doubles up to 5 min. */
function pulls(rig, errorAt, { traits = {}, facts = {}, others = [], isOld = false, untilMs = HOUR } = {}) {
  const show = (main) => rig.see(snapshot({ containers: [...others, main] }, traits), { events: QUIET, ...facts });
  for (let backOffMs = 20 * SECOND; rig.clock.now() < untilMs; backOffMs = Math.min(2 * backOffMs, 5 * MINUTE)) {
    const error = typeof errorAt === "string" ? errorAt : errorAt(rig.clock.now());
    if (!error) return show(runs("main")).wait(HOUR);
    rig.wait(12 * SECOND);
    show(waits("main", "ErrImagePull", error)).wait(12 * SECOND);
    show(waits("main", "ImagePullBackOff", `Back-off pulling image "app:1"${isOld ? "" : `: ${error}`}`));
    rig.wait(backOffMs - 12 * SECOND);
  }
  return rig;
}
const KEEPS_FAILING = { events: { ...QUIET, failureAgeMs: 0 } };

/** A pod whose kubelet tries again every few seconds, and sends an Event each time. */
function fails(rig, shape, reason, message, { traits = {}, facts = {}, uid = "a", untilMs = 2 * HOUR } = {}) {
  const events = eventSource(rig.clock, [event(reason, message, 0, untilMs)]);
  return rig.see(snapshot(shape, traits, uid), { events, ...facts });
}
const NO_SANDBOX = { sandbox: false, containers: [waits("main", "ContainerCreating")] };
const volume = (rig, message, more) => fails(rig, NO_SANDBOX, "FailedMount", message, more);
const sandbox = (rig, message, more) => fails(rig, NO_SANDBOX, "FailedCreatePodSandBox", message, more);
const waiting = (reason) => (rig, message, more) =>
  fails(rig, { containers: [waits("main", reason, message)] }, "Failed", message, more);
const config = waiting("CreateContainerConfigError");
const sandboxWith =
  (...limits) =>
  (rig, message) => {
    const containers = limits.map((limit, n) => waits(`c${n}`, "ContainerCreating", undefined, limited(limit)));
    return fails(rig, { sandbox: false, containers }, "FailedCreatePodSandBox", message);
  };
const startError = (rig, message) => {
  const lastState = { terminated: { reason: "StartError", exitCode: 128, message } };
  const shape = { init: [{ ...waits("prepare", "CrashLoopBackOff"), lastState }], containers: [waits("main")] };
  return fails(rig, { ...shape, spec: { restartPolicy: "OnFailure" } }, "Failed", message);
};
const NO_SECRET = 'secret "token" not found';
const UNSYNCED = "failed to sync secret cache: timed out waiting for the condition";

describe("a certain cause is failed on the short wait, and a doubtful one on the long", () => {
  test.each([
    ["short", "not found", pulls, NOT_FOUND],
    ["short", "no image for the platform", pulls, "no match for platform in manifest: not found"],
    ["short", "an invalid name", waiting("InvalidImageName"), "invalid reference format"],
    ["short", "a tag that looks like another cause", pulls, NOT_FOUND.replaceAll("app:1", "lease:snapshot")],
    ...Object.entries(PULL).map(([name, message]) => ["long", name, pulls, message]),
    ["long", "a timeout", pulls, UNREACHABLE],
    ["long", "a rate limit", pulls, "429 Too Many Requests"],
    ["long", "denied access", pulls, "pull access denied"],
    ["long", "an error that is new to us", pulls, "unexpected EOF"],
    ["long", "an image that this node lacks", waiting("ErrImageNeverPull"), "is not present"],
    ["short", "a volume's missing Secret", volume, VOLUME.missingSecret],
    ["short", "a volume's missing key", volume, "references non-existent secret key: token"],
    ["long", "a volume's unsynced cache", volume, UNSYNCED],
    ["long", "a volume on another node", volume, VOLUME.multiAttach],
    ["long", "a missing driver", volume, VOLUME.missingDriver],
    ["short", "a variable's missing Secret", config, NO_SECRET],
    ["short", "a variable's missing key", config, "couldn't find key token in Secret ci/creds"],
    ["long", "a variable's unsynced cache", config, UNSYNCED],
    ["long", "a runtime that misses a file", waiting("CreateContainerError"), "no such file or directory"],
    ["short", "a bad sysctl", sandbox, SANDBOX.sysctl],
    ["short", "a host name that is too long", sandbox, SANDBOX.longName],
    ["short", "a tiny memory limit", sandboxWith("100k"), SANDBOX.newRuncOom],
    ["long", "an OOM kill under an ample limit", sandboxWith("1Gi"), SANDBOX.newRuncOom],
    ["long", "an OOM kill where the pod has no limit", sandboxWith("100k", undefined), SANDBOX.oldRuncOom],
    ...["runtimeClass", "noProfile", "leakedCgroups", "fullJit", "fullDisk", "podsOwnName"].map((name) => [
      "long",
      name,
      sandbox,
      SANDBOX[name],
    ]),
    ["short", "a missing command", startError, 'exec: "/app": stat /app: no such file or directory'],
    ["short", "a missing working folder", startError, 'chdir to cwd ("/w") failed: no such file or directory'],
    ["long", "a node's missing hook", startError, "error running hook #0: fork/exec /bin/h: no such file or directory"],
    ["long", "a lost namespace", startError, "namespace path: lstat /proc/7/ns/ipc: no such file or directory"],
    ["long", "exhausted addresses", sandbox, SANDBOX.awsAddresses],
    ["long", "a sandbox error that is new to us", sandbox, SANDBOX.novel],
  ])("%s: %s", (wait, _, cause, message) => {
    expect(acts(cause(rigWith(), message).wait(HOUR))).toEqual([`fail on the ${wait} wait`]);
    for (const other of [new Rig(), rigWith("end")]) expect(cause(other, message).wait(HOUR).acts).toEqual([]);
  });

  test.each(["leakedCgroups", "fullJit", "fullDisk", "podsOwnName"])("the pod is not blamed for %s", (name) => {
    expect(sandbox(new Rig(), SANDBOX[name]).wait(MINUTE).findings("a")).toMatchObject([{ cause: "unknown" }]);
  });

  test("long: a container that the runtime never starts", () => {
    expect(
      acts(
        rigWith()
          .see(snapshot({ containers: [created("main")] }))
          .wait(HOUR),
      ),
    ).toEqual(["fail on the long wait"]);
  });

  test("an older kubelet's back-off, which gives no cause, keeps that of the last pull", () => {
    const rig = pulls(rigWith(), NOT_FOUND, { isOld: true, traits: argo(), facts: KEEPS_FAILING });
    expect(acts(rig)).toEqual(["fail on the short wait"]);
  });

  test("the short wait starts when the cause becomes certain, and ends when it no longer is", () => {
    const becomes = pulls(rigWith(), (now) => (now < 5 * MINUTE ? UNREACHABLE : NOT_FOUND));
    expect(becomes.acts[0].at).toBeWithin(5 * MINUTE + SHORT_MS, LONG_MS);
    const ceases = pulls(rigWith(), (now) => (now < MINUTE ? NOT_FOUND : "unexpected EOF"));
    expect(acts(ceases)).toEqual(["fail on the long wait"]);
  });

  test("`limits.doubtfulWait` is added to `after`", () => {
    const rig = config(rigWith("fail", { limits: { doubtfulWait: "1m" } }), UNSYNCED).wait(HOUR);
    expect(rig.acts).toMatchObject([{ at: 3 * MINUTE }]);
  });
});

describe("what arrives during the wait wins", () => {
  test.each([10, 60, 100, 131])("an image, after %d s", (seconds) => {
    const rig = pulls(rigWith(), (now) => now < seconds * SECOND && NOT_FOUND, { facts: KEEPS_FAILING });
    expect([rig.acts, rig.reasons("a")]).toEqual([[], []]);
  });

  test("an image, although the pull before it shows in the status only after the wait", () => {
    const show = (rig, reason) => rig.see(snapshot({ containers: [waits("main", reason, NOT_FOUND)] }), KEEPS_FAILING);
    const rig = show(rigWith(), "ImagePullBackOff").wait(SHORT_MS + 14 * SECOND);
    expect(
      show(rig, "ErrImagePull")
        .wait(5 * MINUTE)
        .verdict("a"),
    ).toBe("wait:next-failure");
    expect(show(show(rig, "ImagePullBackOff"), "ErrImagePull").remedies).toEqual(["fail"]);
  });

  test.each([
    ["a volume", volume, VOLUME.missingSecret],
    ["a variable", config, NO_SECRET],
  ])("a Secret for %s, however late the status is", (_, cause, message) => {
    expect(cause(rigWith(), message, { untilMs: SHORT_MS - SECOND }).wait(HOUR).acts).toEqual([]);
  });

  test.each([
    [[], "the next pull waits in a queue", event("Pulling", "", 121 * SECOND)],
    [[], "it has started, behind a hook", { ...event("Started", "", 121 * SECOND), container: "main" }],
    [["fail"], "only its pulls pass the spam filter", event("Pulled", "", 0, HOUR, 5 * MINUTE)],
  ])("a container's Secret: %j if %s", (remedies, _, later) => {
    const rig = rigWith();
    const events = eventSource(rig.clock, [event("Failed", NO_SECRET, 0, 110 * SECOND), later]);
    expect(config(rig, NO_SECRET, { facts: { events } }).wait(HOUR).remedies).toEqual(remedies);
  });
});

describe("each engine", () => {
  const FREE = { job: { ignoresDisruption: true } };
  const ENGINES = [
    ["Argo", argo(), {}, "evict on the short wait"],
    ["Argo with no eviction left", argo(), { evictions: ["x", "y"] }, "fail on the long wait"],
    ["Argo with a finalizer", argo({ lingers: true }), {}, "fail on the long wait"],
    ["a Job that ignores disruptions", job(), FREE, "evict on the short wait"],
    ["another Job", job(), { job: { ignoresDisruption: false } }, "fail on the long wait"],
    ["Tekton with a retry", tekton(), { taskRun: CURRENT }, "fail on the long wait"],
    ["Tekton with none", tekton(), { taskRun: { ...CURRENT, retriesLeft: 0 } }, "fail on the long wait"],
  ];

  test.each(ENGINES)("%s is failed for a certain cause, with no eviction first", (_, traits, facts) => {
    const rig = pulls(rigWith(), "no match for platform", { traits, facts: { ...KEEPS_FAILING, ...facts } });
    expect(acts(rig)).toEqual(["fail on the short wait"]);
  });

  test.each(ENGINES)("%s, for a fault of the node", (_, traits, facts, expected) => {
    expect(acts(sandbox(rigWith(), SANDBOX.timeout, { traits, facts }).wait(HOUR))).toEqual([expected]);
  });

  test("an eviction that Argo may take for a failure is put off like one, but not under `end`", () => {
    const more = { traits: argo(), facts: KEEPS_FAILING, others: [runs("wait")] };
    expect(acts(pulls(rigWith(), UNREACHABLE, more))).toEqual(["evict on the long wait"]);
    expect(acts(pulls(rigWith("end"), UNREACHABLE, more))).toEqual(["evict on the short wait"]);
  });

  test.each([
    ["refuse:engine-cannot-take-it", undefined],
    ["refuse:engine-cannot-take-it", "evict"],
    ["fail", "fail"],
  ])("a declared engine has the last word: %s with the remedy %p", (verdict, remedy) => {
    const traits = { engine: "airflow", declared: { remedy } };
    expect(pulls(rigWith(), NOT_FOUND, { traits }).verdict("a")).toBe(verdict);
  });

  const INITS = { ...NO_SANDBOX, init: [waits("init")] };
  test.each([
    ["refuse:daemon", { template: "daemon", ...executor("v3.6.9") }],
    ["fail", { template: "daemon" }],
    ["refuse:engine-cannot-take-it", { template: "containerSet", ...executor("v3.6.4") }],
    ["fail", { template: "containerSet" }],
    ["refuse:engine-cannot-take-it", executor("v3.5.5")],
    ["refuse:engine-cannot-take-it", executor("latest")],
  ])("Argo has the last word: %s for %j", (verdict, traits) => {
    const rig = fails(rigWith(), INITS, "FailedMount", VOLUME.missingSecret, { traits: argo(traits) });
    expect(rig.wait(HOUR).verdict("a")).toBe(verdict);
  });

  test.each([
    ["fail", false],
    ["refuse:work-in-progress", true],
  ])("%s for a Tekton step beside one that runs, if the steps were told to start: %p", (verdict, ready) => {
    expect(pulls(rigWith(), NOT_FOUND, { traits: tekton(ready), others: [runs("first")] }).verdict("a")).toBe(verdict);
  });
});

describe("the guards", () => {
  const missing = (rig, more = {}) => volume(rig, VOLUME.missingSecret, more);

  test.each([
    ["refuse:kept", () => missing(rigWith(), { traits: { keep: true } })],
    ["refuse:paused", () => missing(rigWith(), { traits: { paused: true } })],
    ["wait:stale-view", () => missing(rigWith().view(false))],
    ["wait:node-warming", () => config(rigWith("fail", { limits: { nodeWarmup: "1d" } }), NO_SECRET)],
    ["wait:next-failure", () => config(rigWith(), NO_SECRET, { facts: { events: undefined } })],
    ["refuse:work-in-progress", () => pulls(rigWith(), NOT_FOUND, { others: [runs("other")] })],
    ["refuse:work-in-progress", () => pulls(rigWith(), NOT_FOUND, { others: [ended("other")] })],
  ])("%s", (verdict, play) => {
    const rig = play().wait(HOUR);
    expect([rig.verdict("a"), rig.acts]).toEqual([verdict, []]);
  });

  test("a dry run names the remedy", () => {
    const rig = missing(rigWith("fail", {}, { dryRun: true })).wait(HOUR);
    expect([rig.acts, rig.conclusions.at(-1).decision]).toMatchObject([[], { code: "dry-run", remedy: "fail" }]);
  });

  test("no step is failed for a fault that has opened the breaker", () => {
    const rig = rigWith("fail", { breaker: { pods: 2 } });
    for (const uid of ["a", "b"]) sandbox(rig, SANDBOX.timeout, { uid });
    expect([rig.wait(HOUR).verdict("a"), rig.acts]).toEqual(["refuse:breaker-open", []]);
  });

  test("the node's rate holds", () => {
    const rig = rigWith("fail", { limits: { endsPerMinute: 1 } });
    for (const uid of ["a", "b"]) missing(rig, { uid });
    expect(rig.wait(HOUR).acts.map(({ at }) => at)).toEqual([SHORT_MS, SHORT_MS + MINUTE]);
  });

  test("the wait starts over with the agent", () => {
    const rig = missing(rigWith()).wait(MINUTE).restart().wait(HOUR);
    expect(rig.acts).toMatchObject([{ at: MINUTE + SHORT_MS }]);
  });
});

describe("StartupBlocked", () => {
  const SIDECAR = { restartPolicy: "Always", startupProbe: {} };
  const run = (count) => {
    const lastState = count > 0 && {
      terminated: { exitCode: 137, reason: "Error", containerID: `containerd://run${count}` },
    };
    return { init: [{ ...runs("proxy", SIDECAR), lastState }], containers: [waits("main")] };
  };
  const restarts = (rig, times, traits = {}) => {
    for (let count = 0; count <= times; count++) rig.see(snapshot(run(count), traits)).wait(MINUTE);
    return rig.wait(HOUR);
  };

  test.each([
    ["keeps failing its probe", 10, ["fail on the short wait"]],
    ["is within its failureThreshold", 0, []],
    ["has not failed since the wait ended", 2, []],
  ])("a sidecar that %s", (_, times, expected) => {
    expect(acts(restarts(rigWith(), times))).toEqual(expected);
  });

  test("an Argo that would leave the step Pending is spared", () => {
    expect(restarts(rigWith(), 10, argo(executor("v3.5.5"))).verdict("a")).toBe("refuse:engine-cannot-take-it");
  });

  test("a pod behind a postStart hook is only reported", () => {
    const rig = rigWith();
    const events = eventSource(rig.clock, [{ ...event("Started", ""), container: "main" }]);
    rig.see(snapshot({ containers: [waits("main", "ContainerCreating", "", { lifecycle: { postStart: {} } })] }), {
      events,
    });
    expect([rig.wait(HOUR).reasons("a"), rig.verdict("a")]).toEqual([["StartupBlocked"], "refuse:work-in-progress"]);
  });
});
