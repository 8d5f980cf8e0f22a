import { MAIN_CONTAINERS_ANNOTATION } from "../../../proto/names.ts";
import { cleanImage, quoted } from "../../base/text.ts";
import type { Finding } from "../finding.ts";
import { pullObstacle, WRONG_REFERENCES } from "../snapshot/obstacles.ts";
import { cause, discloseFirst, hideQuoted, WITHHELD, type Words } from "./cause.ts";

/** What holds up or has ended a pod in which no rule finds fault. */

export const awaitsPod = cause("Starting/no-pod", "infrastructure", () => ({ summary: "its pod is yet to start." }));
export const starting = cause("Starting", "infrastructure", () => ({ summary: "its node is starting the pod." }));
export const pulling = cause("PullingImage", "infrastructure", () => ({ summary: "its node is pulling an image." }));
export const terminating = cause("Terminating", "cancelled", () => ({ summary: "its pod is being deleted." }));

export const beingDisrupted = cause("Terminating/disrupted", "infrastructure", (reason: string) => ({
  summary: `its pod is being taken off its node (${reason}).`,
}));

const RUN_AGAIN =
  "Run the step again if it is safe to repeat. If so, a retry policy that covers errors does that for you.";

export const disrupted = cause(
  "PodDisrupted",
  "infrastructure",
  (what: string) => ({
    summary: `${what}.`,
    fix: RUN_AGAIN,
  }),
  discloseFirst,
);

export const deletedMidway = cause("PodDisrupted/deleted", "infrastructure", () => ({
  summary: "its pod was deleted while it ran. Nothing records by whom: a drain and kubectl delete both look like this.",
  fix: RUN_AGAIN,
}));

export const nodeNotReady = cause(
  "NodeNotReady",
  "infrastructure",
  (node: string | undefined) => ({
    summary: `node "${node}" is not ready, so nothing shows whether its pod still works.`,
    fix: "Check the node. The step may still be running there, so do not force its pod's deletion until the node is known to be down.",
  }),
  discloseFirst,
);

export const nodeSilent = cause(
  "NodeSilent",
  "infrastructure",
  (node: string | undefined) => ({
    summary: `node "${node}" has not taken up its pod.`,
    fix: "Check that the node exists and is Ready.",
    isStuck: true,
  }),
  discloseFirst,
);

export const endedByNode = cause("PodFailed", "infrastructure", (reason: string) => ({
  summary: `its node ended or refused the pod (${reason}).`,
  fix: "Correct what the node names before you run the step again.",
}));

export const podGone = cause("PodGone", "infrastructure", () => ({
  summary: "its pod has been deleted, and nothing records how it ended.",
}));

export const stepFailed = cause("StepFailed", "step", (said: string | undefined) => ({
  summary: said ? `the step failed: ${said}` : "the step failed, and nothing is left to say why.",
}));

export const imageNotPulled = cause(
  "ImagePullFailed",
  "definition",
  (image?: string, user?: string) => ({
    summary: `${user ? `the image${image ? ` "${image}"` : ""} of ${user}` : "an image"} cannot be pulled.`,
    fix: "Check its name and tag, the pull secret, and that the node reaches the registry.",
  }),
  ([image, user], hide) => [image && hide(image) === image ? image : undefined, user],
);

const pullFailed = cause(
  "ImagePullFailed/registry",
  "infrastructure",
  (image: string, user: string, why: string) => ({
    summary: `the image "${image}" of ${user} cannot be pulled: ${why}.`,
    fix: "Check the registry's host name, and that the node reaches the registry and can store the image.",
  }),
  ([image, user, why], hide) => [hide(image), user, why],
);

/** Reads the kubelet's words on a failed pull. */
export function readPullFailure(message: string, user: string = "a container", declared?: string): Finding {
  const image = cleanImage(declared ?? /image (?:tag )?"([^"]+)"/.exec(message)?.[1] ?? "");
  const { obstacle, obstacleCode = "" } = pullObstacle(message) ?? {};
  return obstacle && !WRONG_REFERENCES.has(obstacleCode)
    ? pullFailed(image, user, obstacle)
    : imageNotPulled(image, user);
}

export function volumeNotMounted(why: string, isMissing: boolean): Finding {
  const fix = isMissing ? "Create it, or correct the step's reference." : "Check the volume and its storage driver.";
  const words = (said: string): Words => ({ summary: `a volume could not be mounted: ${said}.`, fix });
  return cause("VolumeStuck", isMissing ? "definition" : "infrastructure", words, ([said], hide) => [
    hideQuoted(said, hide),
  ])(why);
}

export const noSandbox = cause("SandboxFailed", "infrastructure", () => ({
  summary: "its node could not create the pod's sandbox.",
  fix: "Correct what the kubelet names, or give it to whoever runs the node.",
}));

export const keptCrashing = cause(
  "CrashLoop/gone",
  "step",
  (container: string | undefined) => ({
    summary: `container "${container}" kept failing, and the kubelet kept restarting it.`,
    fix: "Its log went with its pod. With restartPolicy Never, a failed pod and its log stay.",
  }),
  discloseFirst,
);

/** `said` can be the kubelet's own message, so only its known part may leave. */
export const containerNotCreated = cause(
  "ContainerNotStarted",
  "definition",
  (user?: string, said?: string, _obstacle?: string) => ({
    summary: user ? `${user} cannot start: ${said}.` : "a container cannot be created.",
    fix: "Create what is missing, or correct the step's spec.",
  }),
  ([user, , obstacle], hide) => [user, obstacle ? hideQuoted(obstacle, hide) : WITHHELD],
);

export const mainContainersInvalid = cause("MainContainersInvalid", "definition", (names: string[]) => ({
  summary: `${MAIN_CONTAINERS_ANNOTATION} is ignored, and the agent will not end the pod: it must list some of ${quoted(names)}.`,
}));
