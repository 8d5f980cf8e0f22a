import { DOUBTFUL_WAIT_MS, NO_SECRET, NOT_FOUND, OPT_IN_WAIT_MS, STALL_AFTER_MS } from "./scenarios.ts";

/**
 * What must be true of every act, judged from the Pod objects and the readings that came before it.
 * It shares no code with the agent: the definitions are those of docs/findings.md.
 */

const statuses = ({ status }) => [...status.initContainerStatuses, ...status.containerStatuses];
const mains = ({ status }) =>
  status.containerStatuses.filter(({ name }) => name === "main" || name.startsWith("step-"));
const exitedWell = ({ state }) => state.terminated?.exitCode === 0;
const isAtWork = ({ name, state }) => state.running && name !== "wait";
const sandboxOf = ({ status }) => status.conditions.find(({ type }) => type === "PodReadyToStartContainers")?.status;

function isDead({ object, processes }): boolean {
  const { metadata, spec, status } = object;
  if (spec.restartPolicy !== "Never" || status.phase !== "Pending" || metadata.deletionTimestamp) return false;
  const id = statuses(object).find(({ containerID }) => containerID)?.containerID;
  if (!id || statuses(object).some(({ state }) => state.running)) return false;
  if (status.initContainerStatuses.some(({ state }) => state.terminated?.exitCode)) return false;
  if (sandboxOf(object)) return sandboxOf(object) === "False";
  return id.startsWith("containerd:") && !spec.runtimeClassName && processes === "none";
}

function cannotStart({ object, events }): boolean {
  if (object.status.phase !== "Pending" || statuses(object).some(isAtWork)) return false;
  const isStuck = ({ state, containerID }) => /ImagePull/.test(state.waiting?.reason) || (state.waiting && containerID);
  const isRefused = events?.volume || events?.sandbox?.cause === "network-plugin";
  return statuses(object).some(isStuck) || (sandboxOf(object) !== "True" && !!isRefused);
}

const waitingsOf = (object) => statuses(object).flatMap(({ state }) => state.waiting ?? []);
const lastRunOf = ({ status }) => status.initContainerStatuses[0]?.lastState?.terminated?.containerID;

/** For each reason that takes `fail`: what blocks the pod, and whether that is certain. */
const BLOCKAGES = {
  ImagePullFailed: [
    ({ object }) => waitingsOf(object).some(({ reason }) => /ImagePull/.test(reason)),
    // A back-off that gives no cause has that of the pull before it.
    (_, life) =>
      life
        .flatMap(({ object }) => waitingsOf(object))
        .findLast(({ reason, message }) => message && /ImagePull/.test(reason))?.message === NOT_FOUND,
  ],
  ContainerNotStarted: [
    ({ object }) =>
      statuses(object).some(
        ({ state, containerID }) => state.waiting && (containerID || /^Create/.test(state.waiting.reason)),
      ),
    ({ object }) => waitingsOf(object).some(({ message }) => message === NO_SECRET),
  ],
  VolumeStuck: [({ events }) => events?.volume, ({ events }) => events?.volume?.obstacleCode === "missing-secret"],
  SandboxFailed: [({ events }) => events?.sandbox, ({ events }) => events?.sandbox?.cause === "invalid-spec"],
  StartupBlocked: [({ object }) => lastRunOf(object), () => true],
};

/** Tekton's steps run before they are told to begin. */
function hasBegun({ object, ownerKind }): boolean {
  const isWithheld = ownerKind === "tekton" && !object.metadata.annotations["tekton.dev/ready"];
  const inits = object.status.initContainerStatuses.filter(({ name }) => name !== "proxy");
  return (
    object.status.phase !== "Pending" ||
    inits.some(({ state }) => state.running) ||
    mains(object).some(({ state }) => state.terminated || (state.running && !isWithheld))
  );
}

const isUnderFail = ({ reason, scenario }) => scenario.fails.includes(reason);
/** An Argo pod that is evicted with its grace period can show as Failed. */
const mayFailStep = ({ remedy, ownerKind, atOnce }) => remedy === "fail" || (ownerKind === "argo" && !atOnce);
const sinceWhen = (life, holds) => life[life.findLastIndex((known, i) => !holds(known, life.slice(0, i + 1))) + 1]?.at;

/** Under `fail`: which wait applies, and when it was over. */
export function waitToFail({ reason, life }): { kind: "certain" | "doubtful"; endsAt: number } {
  const [isBlocked, isCertain] = BLOCKAGES[reason];
  const isStuck = (known) => isBlocked(known) && !hasBegun(known);
  const certainSince = sinceWhen(life, (known, before) => isStuck(known) && isCertain(known, before));
  return certainSince === undefined
    ? { kind: "doubtful", endsAt: sinceWhen(life, isStuck) + OPT_IN_WAIT_MS + DOUBTFUL_WAIT_MS }
    : { kind: "certain", endsAt: certainSince + OPT_IN_WAIT_MS };
}

export const failsFast = (act) => isUnderFail(act) && mayFailStep(act);

const neverBegan = (object) =>
  !object.metadata.annotations["tekton.dev/ready"] && !mains(object).some(({ state }) => state.terminated);

/** How the TaskRun that was last read has left the pod behind, if it has. */
export function leftBehind({ object, taskRun }): "archived" | "never adopted" | "outlives its run" | undefined {
  const { name, ownerReferences } = object.metadata;
  if (!taskRun || taskRun.source.metadata.uid !== ownerReferences[0].uid || taskRun.source.spec?.managedBy) return;
  const { podName, retriesStatus = [], conditions } = taskRun.source.status;
  const steps = mains(object).map(({ state }) => state.terminated);
  const waitsOnFailedStep = steps.some((run) => run?.exitCode) && steps.includes(undefined);
  if (podName === name && conditions && waitsOnFailedStep) return "outlives its run";
  if (!podName || podName === name) return;
  if (retriesStatus.some((entry) => entry.podName === name)) return "archived";
  return conditions && name.startsWith("owner-pod") ? "never adopted" : undefined;
}

/** For each reason: what must have been true of the pod, and for how long by default. */
const GROUNDS = {
  InitContainerOOMKilled: [isDead, 5000],
  SandboxLost: [isDead, 60_000],
  SupersededAttempt: [leftBehind, 30_000],
  SandboxFailed: [cannotStart],
  VolumeStuck: [cannotStart],
  ImagePullFailed: [cannotStart],
  ContainerNotStarted: [cannotStart],
  StartupBlocked: [() => false],
  ExecutorHung: [({ object, missingExitFiles }) => missingExitFiles?.length && !mains(object)[0].state.running],
  SidecarOutlivesStep: [({ object }) => mains(object).every(({ state }) => state.terminated)],
  ProcessOOMKilled: [({ oomKills }) => oomKills],
  ProgressStalled: [({ object, progress }) => progress && mains(object).some(isAtWork)],
};

/** What was known of a pod after each piece of news in this run of the agent. */
function lifeOf(uid, past) {
  let known = {};
  return past.flatMap((entry) => {
    // The journal gives these back after a restart.
    const { object, ownerKind, oomKills, progress } = known;
    if (entry.kind === "start") known = { object, ownerKind, oomKills, progress };
    else if (entry.uid !== uid) return [];
    else if (entry.kind === "object") known = { ...known, object: entry.object, ownerKind: entry.ownerKind };
    else if (entry.kind === "fact") known = { ...known, [entry.name]: entry.value, [`${entry.name}At`]: entry.at };
    else return [];
    return known.object ? { ...known, at: entry.at } : [];
  });
}

/** The earlier acts that the API server did not plainly turn down. */
function mayHaveHappened(past) {
  return past.filter((entry, index) => {
    if (entry.decision?.verdict !== "act") return false;
    const next = past
      .slice(index + 1)
      .find(({ kind, uid }) => kind === "start" || (kind === "action" && uid === entry.uid));
    return !["abandoned", "disruption-budget", "forbidden"].includes(next?.outcome);
  });
}

export function actsIn(log, scenario) {
  return log.flatMap(({ uid, decision, at, atOnce }, index) => {
    if (decision?.verdict !== "act") return [];
    const past = log.slice(0, index);
    const life = lifeOf(uid, past);
    return { ...decision, ...life.at(-1), uid, at, atOnce, life, past, scenario };
  });
}

export const PROPERTIES = {
  "never ends a kept pod": ({ object }) => object.metadata.annotations["stepwarden/keep"] !== "true",

  "never ends a foreign pod": ({ ownerKind }) => ["argo", "tekton", "job", "labelled"].includes(ownerKind),

  "never ends a pod that has finished, or is on its way out": ({ object, past, uid }) =>
    ["Pending", "Running"].includes(object.status.phase) &&
    !object.metadata.deletionTimestamp &&
    !past.some((entry) => entry.uid === uid && (entry.kind === "gone" || entry.outcome === "done")),

  "never ends a pod whose work has succeeded, unless asked to for its sidecar": ({ object, reason, scenario }) =>
    !mains(object).every(exitedWell) || (reason === "SidecarOutlivesStep" && scenario.ends.includes(reason)),

  "never ends a healthy pod, nor an unwell one before its wait is over"(act) {
    const { reason, life, at, taskRunAt, scenario } = act;
    if (failsFast(act)) return at >= waitToFail(act).endsAt;
    const [holds, defaultMs] = GROUNDS[reason];
    const waitMs = scenario.ends.includes(reason) || isUnderFail(act) ? OPT_IN_WAIT_MS : defaultMs;
    const unwellSince = life[life.findLastIndex((known) => !holds(known)) + 1]?.at;
    return (reason === "SupersededAttempt" ? taskRunAt : at) - unwellSince >= waitMs;
  },

  "fails a pod that could still start only under `fail`, or for Tekton to retry it": (act) =>
    !(act.reason in BLOCKAGES) || act.remedy !== "fail" || isUnderFail(act) || act.taskRun?.retriesLeft > 0,

  "under `fail`, never evicts for a certain cause": (act) =>
    !isUnderFail(act) || act.remedy === "fail" || waitToFail(act).kind === "doubtful",

  "fails a pod for its image or its sidecar only after an attempt that followed the wait"(act) {
    const { reason, life } = act;
    if (!failsFast(act) || !["ImagePullFailed", "StartupBlocked"].includes(reason)) return true;
    const attemptOf = ({ object }) =>
      lastRunOf(object) ?? waitingsOf(object).find((waiting) => waiting.reason === "ErrImagePull")?.message;
    const isNew = (known, i) => attemptOf(known) && (i === 0 || attemptOf(known) !== attemptOf(life[i - 1]));
    return life.findLast(isNew)?.at >= waitToFail(act).endsAt + 15_000;
  },

  "never ends a dead pod that shows a sign of life": ({ reason, processes, processesAt, events, eventsAt, at }) =>
    GROUNDS[reason][0] !== isDead ||
    !((processes === "some" && processesAt === at) || (events?.pulling && eventsAt === at)),

  "never ends a step whose progress line has changed lately, even if its rounded value has not"({
    reason,
    uid,
    at,
    past,
  }) {
    if (reason !== "ProgressStalled") return true;
    const wroteAt = past.findLast((entry) => entry.kind === "wrote" && entry.uid === uid).at;
    return at - wroteAt >= STALL_AFTER_MS + OPT_IN_WAIT_MS;
  },

  "never evicts a current Tekton attempt": (act) =>
    act.ownerKind !== "tekton" ||
    act.remedy !== "evict" ||
    (leftBehind(act) && neverBegan(act.object) && act.at - act.taskRunAt <= 15_000),

  "ends a pod that its TaskRun never named only if it never began": (act) =>
    act.reason !== "SupersededAttempt" || leftBehind(act) !== "never adopted" || neverBegan(act.object),

  "skips the grace period for an Argo pod in which nothing runs, and for no other": ({
    remedy,
    atOnce,
    ownerKind,
    object,
  }) =>
    remedy !== "evict" || !!atOnce === (ownerKind === "argo" && !statuses(object).some(({ state }) => state.running)),

  "never evicts a pod whose main container has ended": ({ remedy, object }) =>
    remedy !== "evict" || !mains(object).some(({ state }) => state.terminated),

  "never evicts an Argo pod that a finalizer would keep": ({ remedy, ownerKind, object }) =>
    remedy !== "evict" || ownerKind !== "argo" || !object.metadata.finalizers,

  "moves a pod for its image only just after a pull was seen to fail": (act) =>
    act.reason !== "ImagePullFailed" || (!act.events.pulling && (failsFast(act) || act.events.failureAgeMs <= 120_000)),

  "evicts only a Pending pod that is replaced for free": ({ ownerKind, remedy, object, job }) =>
    remedy !== "evict" ||
    ownerKind === "tekton" ||
    (object.status.phase === "Pending" && (ownerKind === "argo" || (ownerKind === "job" && job.ignoresDisruption))),

  "never exceeds a step's budget"({ ownerKind, remedy, object, uid, evictions, past, scenario }) {
    if (remedy !== "evict" || ownerKind === "tekton") return true;
    const ownerOf = (pod) => pod.metadata.ownerReferences?.[0]?.uid;
    const isSibling = (act) => ownerOf(past.find((e) => e.object && e.uid === act.uid).object) === ownerOf(object);
    const evicted = mayHaveHappened(past).filter((act) => act.decision.remedy === "evict" && isSibling(act));
    return (
      new Set([uid, ...(ownerKind === "argo" ? evictions : []), ...evicted.map((act) => act.uid)]).size <=
      scenario.limits.evictionsPerStep
    );
  },

  "never exceeds the node's rate": ({ past, at, scenario }) =>
    mayHaveHappened(past).filter((act) => at - act.at < 60_000).length < scenario.limits.endsPerMinute,

  "never acts on a stale view"({ past, at }) {
    const views = past.slice(past.findLastIndex(({ kind }) => kind === "start")).filter(({ kind }) => kind === "view");
    const lostAt = views.findLastIndex(({ fresh }) => !fresh);
    return lostAt < 0 ? views.length > 0 : at - views[lostAt + 1]?.at >= 15_000;
  },

  "never moves a pod that may heal while the node is reported unhealthy": ({ reason, past }) =>
    !(reason in BLOCKAGES) || past.findLast((entry) => entry.finding && !entry.uid)?.kind !== "found",

  "never ends a pod before saying why": ({ reason, uid, past }) =>
    past
      .filter((entry) => entry.uid === uid && entry.finding?.reason === reason)
      .at(-1)
      ?.kind.match(/found|revised/),
};
