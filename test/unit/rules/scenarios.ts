import * as fc from "fast-check";
import { MINUTE, SECOND } from "../../../agent/base/clock.ts";
import { snapshotOf } from "../../../agent/engines/catalog.ts";
import { attemptOf } from "../../../agent/engines/tekton/attempt.ts";
import { created, ended, idOf, OWNERS, podObject, runs, STRANGERS, waits } from "./objects.ts";
import { ENDABLE, Rig } from "./rig.ts";

/** Random histories of a node. They lean towards faults, or few would come as far as an action. */

const often = (usual, ...others) => fc.oneof({ weight: 6, arbitrary: fc.constant(usual) }, fc.constantFrom(...others));

export const STALL_AFTER_MS = 20 * SECOND;
const WRITES_PROGRESS = { volumeMounts: [{ name: "work", mountPath: "/work" }] };
const MAY_STALL = {
  annotations: { "stepwarden/progress-file": "/work/progress", "stepwarden/stall-after": `${STALL_AFTER_MS}ms` },
  spec: { volumes: [{ name: "work", emptyDir: {} }] },
};

export const NOT_FOUND = "app:1: not found";
export const NO_SECRET = 'secret "token" not found';
const pulled = (name, error, turn) => waits(name, turn % 2 ? "ImagePullBackOff" : "ErrImagePull", error);
const restarted = (name, turn) => ({
  ...runs(name, { restartPolicy: "Always", startupProbe: {} }),
  lastState: { terminated: { exitCode: 137, reason: "Error", containerID: `containerd://run${turn >> 1}` } },
});

/** Each takes the name of the main container, which Tekton's pods have of their own, and how often the kubelet has synced. */
const SHAPES = [
  (main) => ({ sandbox: false, init: [ended("prepare", 0, "OOMKilled")], containers: [waits(main)] }),
  (main) => ({ sandbox: false, init: [ended("prepare")], containers: [waits(main)] }),
  (main) => ({ sandbox: false, containers: [waits(main, "ContainerCreating")] }),
  (main) => ({ phase: "Running", containers: [runs(main, WRITES_PROGRESS)], ...MAY_STALL }),
  (main) => ({ sandbox: null, init: [ended("prepare")], containers: [waits(main)] }),
  (main) => ({ sandbox: false, containers: [ended(main), waits("step-next")] }),
  (main) => ({ sandbox: false, containers: [ended(main, 137), waits("step-next")] }),
  (main) => ({ sandbox: false, containers: [ended("wait", 137), waits(main)] }),
  (main) => ({ containers: [ended(main, 1), waits("step-next")] }),
  (main) => ({ sandbox: false, init: [ended("prepare", 1)], containers: [waits(main)] }),
  (main) => ({ sandbox: false, init: [runs("prepare")], containers: [waits(main)] }),
  (main) => ({ init: [ended("prepare")], containers: [waits(main)] }),
  (main) => ({ init: [created("prepare")], containers: [waits(main)] }),
  (main) => ({ containers: [waits(main, "ImagePullBackOff")] }),
  ...[NOT_FOUND, "429 Too Many Requests"].flatMap((error) => [
    (main, turn) => ({ containers: [pulled(main, error, turn)] }),
    (main, turn) => ({ containers: [runs("wait"), pulled(main, error, turn)] }),
    (main, turn) => ({ containers: [runs(main), pulled("step-next", error, turn)] }),
  ]),
  ...[NO_SECRET, "failed to sync secret cache: timed out"].map((error) => (main) => ({
    containers: [waits(main, "CreateContainerConfigError", error)],
  })),
  (main, turn) => ({ init: [restarted("proxy", turn)], containers: [waits(main)] }),
  (main) => ({ containers: [runs("wait"), waits(main, "ImagePullBackOff")] }),
  (main) => ({ phase: "Running", containers: [ended(main), runs("istio-proxy")] }),
  (main) => ({ phase: "Running", containers: [ended(main), runs("wait")] }),
  (main) => ({ phase: "Running", containers: [ended(main, 137), runs("wait")] }),
  (main) => ({ phase: "Running", containers: [runs("wait"), ended(main, 143)] }),
  (main) => ({ phase: "Succeeded", sandbox: false, containers: [ended(main)] }),
  (main) => ({ phase: "Failed", sandbox: false, init: [ended("prepare", 0, "OOMKilled")], containers: [waits(main)] }),
];

const twist = fc.oneof(
  fc.constantFrom({}, {}, { annotations: { "tekton.dev/ready": undefined } }),
  fc.constantFrom(
    { annotations: { "stepwarden/keep": "true" } },
    { isCopy: true, annotations: { "tekton.dev/ready": undefined } },
    { metadata: { finalizers: ["example.com/slow"] } },
    { spec: { restartPolicy: "OnFailure" } },
    { spec: { runtimeClassName: "kata" } },
    { runtime: "cri-o" },
    { metadata: { deletionTimestamp: "2030-01-01T00:00:30Z", deletionGracePeriodSeconds: 30 } },
  ),
);

const sandbox = (cause, ageMs = 0) => ({ sandbox: { cause, detail: "", ageMs }, pulling: false, failureAgeMs: ageMs });
const volume = (obstacleCode) => ({ volume: { obstacle: "it fails", obstacleCode, ageMs: 0 }, pulling: false });

/** Each takes a pod's name, and gives what its TaskRun then holds. */
const done = [{ type: "Succeeded", status: "False" }];
const movedOn = (podName) => ({ status: { podName: "next", retriesStatus: [{ podName }] } });
const TASK_RUNS = {
  current: (podName) => ({ spec: { retries: 1 }, status: { podName } }),
  "last try": (podName) => ({ status: { podName } }),
  "finished with it": (podName) => ({ status: { podName, conditions: done } }),
  "moved on": movedOn,
  "about to retry": (podName) => ({ status: { podName: "", retriesStatus: [{ podName }] } }),
  "names another": () => ({ status: { podName: "other" } }),
  "finished with another": () => ({ status: { podName: "other", conditions: done } }),
  namesake: (podName) => ({ ...movedOn(podName), metadata: { uid: "another" } }),
  "run by another controller": (podName) => ({ ...movedOn(podName), spec: { managedBy: "example.com/other" } }),
};

const facts = fc.record({
  events: often(
    sandbox("network-plugin"),
    sandbox("network-plugin", 5 * MINUTE),
    sandbox("invalid-spec"),
    ...["timeout", "attach-failed", "storage-driver", "missing-secret"].map(volume),
    { pulling: true },
    { pulling: false, failureAgeMs: 5 * MINUTE },
    { pulling: false },
    undefined,
  ),
  processes: fc.constantFrom("none", "none", "some", "unknown", undefined),
  taskRun: fc.constantFrom(
    ...Object.keys(TASK_RUNS),
    "current",
    "moved on",
    "moved on",
    "finished with another",
    undefined,
  ),
  missingExitFiles: fc.constantFrom(["main"], ["main"], [], undefined),
  oomKills: often(undefined, { [idOf("main")]: { count: 1 } }),
});

const OWNER_KINDS = ["argo", "argo", "tekton", "tekton", "job", "job", "labelled"];
const step = fc.record({
  kind: fc.oneof({ weight: 5, arbitrary: fc.constantFrom(...OWNER_KINDS) }, fc.constantFrom(...Object.keys(STRANGERS))),
  ignoresDisruption: often(true, false),
  evictedElsewhere: often([], ["far-1"], ["far-1", "far-2"]),
});

const slot = fc.nat(5);
const shape = fc.oneof(fc.nat(3), fc.nat(SHAPES.length - 1));
const waitMs = fc.constantFrom(1, SECOND, 5 * SECOND, 14 * SECOND, 29 * SECOND, MINUTE, MINUTE, 2 * MINUTE);
const outcome = often("done", "abandoned", "unsure", "disruption-budget", "forbidden", undefined);
const move = (name, weight, fields = {}) => ({ weight, arbitrary: fc.record({ name: fc.constant(name), ...fields }) });

const FAILABLE = ["ImagePullFailed", "VolumeStuck", "ContainerNotStarted", "SandboxFailed", "StartupBlocked"];

export const scenario = fc.record({
  ends: fc.oneof(fc.constant([]), fc.constant(ENDABLE), fc.subarray(ENDABLE)),
  fails: fc.oneof(fc.constant([]), fc.constant(FAILABLE), fc.subarray(FAILABLE)),
  limits: fc.record({ evictionsPerStep: fc.constantFrom(0, 1, 1, 2), endsPerMinute: fc.constantFrom(1, 2, 10) }),
  breakerPods: fc.constantFrom(2, 5),
  steps: fc.array(step, { minLength: 3, maxLength: 3 }),
  outcomes: fc.array(outcome, { minLength: 1, maxLength: 8 }),
  moves: fc.array(
    fc.oneof(
      move("replace", 6, { slot, shape, twist, facts }),
      move("change", 2, { slot, shape, twist }),
      move("learn", 2, { slot, facts }),
      move("wait", 8, { waitMs }),
      move("retry", 3, { waitMs }),
      move("view", 2, { fresh: often(true, false, false) }),
      move("outage", 1, { waitMs }),
      move("answer", 1, { outcome }),
      move("restart", 1),
      move("write", 3, { slot, isRounded: fc.boolean() }),
    ),
    { minLength: 10, maxLength: 60, size: "max" },
  ),
});

/** The wait of every rule that a scenario sets to `end` or `fail`. */
export const OPT_IN_WAIT_MS = MINUTE;
export const DOUBTFUL_WAIT_MS = 2 * MINUTE;

/** Plays a scenario. Returns all that the rules were told and all that they did, in order. */
export function play({ ends, fails, limits, breakerPods, steps, outcomes, moves }) {
  const setTo = (action) => (reason) => [reason, { action, after: `${OPT_IN_WAIT_MS}ms` }];
  const rules = Object.fromEntries([...ends.map(setTo("end")), ...fails.map(setTo("fail"))]);
  const rig = new Rig({
    rules,
    limits: { ...limits, doubtfulWait: `${DOUBTFUL_WAIT_MS}ms` },
    breaker: { pods: breakerPods },
  });
  const uids = [];
  let unanswered = [];
  rig.answer = (act) => outcomes[rig.acts.length % outcomes.length] ?? void unanswered.push(act);

  const objects = new Map();
  // The reading carries the TaskRun that it came from, which is all that the oracle looks at.
  const readable = (uid, { taskRun: kind, ...facts }) => ({
    ...facts,
    taskRun() {
      const pod = snapshotOf(objects.get(uid));
      if (!kind || !pod?.tekton) return undefined;
      const source = { metadata: { uid: pod.owner.uid }, ...TASK_RUNS[kind](pod.name) };
      return { ...attemptOf(pod, source), source };
    },
  });

  // Two slots share each step, as the pods of a parallel Job do.
  const shown = new Map();
  const show = ({ slot, shape, twist, turn = 0 }, facts) => {
    shown.set(slot, { slot, shape, twist, turn });
    const { kind, ignoresDisruption, evictedElsewhere } = steps[slot % 3];
    const owner = (OWNERS[kind] ?? STRANGERS[kind])(`owner-${slot % 3}`);
    const object = podObject(
      { ...SHAPES[shape](kind === "tekton" ? "step-main" : "main", turn), ...twist },
      owner,
      uids[slot],
    );
    const first = objects.get(uids[slot]);
    if (first) object.metadata.name = first.metadata.name;
    else if (kind === "tekton" && !twist.isCopy) object.metadata.name = `owner-pod-retry${objects.size}`;
    objects.set(uids[slot], object);
    rig.log.push({ kind: "object", at: rig.clock.now(), uid: uids[slot], object, ownerKind: kind });
    rig.show(object, { ...facts, job: { ignoresDisruption }, evictions: kind === "argo" ? evictedElsewhere : [] });
  };
  for (const [index, move] of moves.entries()) {
    const uid = uids[move.slot];
    if (move.name === "replace") {
      if (uid) rig.remove(uid);
      uids[move.slot] = `pod-${index}`;
      show(move, readable(uids[move.slot], move.facts));
    }
    if (move.name === "change" && uid) show(move, {});
    if (move.name === "learn" && uid) rig.tell(uid, readable(uid, move.facts));
    if (move.name === "write" && uid) {
      const [name, value] = move.isRounded ? ["progressLineAgeMs", 0] : ["progress", `${index}/100`];
      rig.log.push({ kind: "wrote", uid, at: rig.clock.now() });
      rig.tell(uid, { progressFault: null }).observe({ kind: "fact", uid, name, value });
    }
    if (move.name === "wait") rig.wait(move.waitMs);
    if (move.name === "retry") {
      for (const pause of [move.waitMs, 12 * SECOND]) {
        rig.wait(pause);
        for (const last of shown.values()) show({ ...last, turn: last.turn + 1 }, {});
      }
    }
    if (move.name === "view") rig.view(move.fresh);
    if (move.name === "outage") rig.view(false).wait(move.waitMs).view(true);
    if (move.name === "answer" && move.outcome && unanswered[0]) rig.settle(unanswered.shift(), move.outcome);
    if (move.name === "restart") {
      unanswered = [];
      rig.restart();
    }
  }
  return rig.wait(2 * MINUTE).log;
}
