import { MAIN_CONTAINERS_ANNOTATION } from "../../../proto/names.ts";
import { quoted } from "../../base/text.ts";
import { cause } from "./cause.ts";

/** What holds up or has ended a pod in which no rule finds fault. */

export const awaitsPod = cause("Starting/no-pod", "infrastructure", () => ({ summary: "its pod is yet to start." }));
export const starting = cause("Starting", "infrastructure", () => ({ summary: "its node is starting the pod." }));
export const pulling = cause("PullingImage", "infrastructure", () => ({ summary: "its node is pulling an image." }));
export const terminating = cause("Terminating", "cancelled", () => ({ summary: "its pod is being deleted." }));

export const nodeNotReady = cause("NodeNotReady", "infrastructure", (node: string | undefined) => ({
  summary: `node "${node}" is not ready, so nothing shows whether its pod still works.`,
  fix: "Check the node. The step may still be running there, so do not force its pod's deletion until the node is known to be down.",
}));

export const nodeSilent = cause("NodeSilent", "infrastructure", (node: string | undefined) => ({
  summary: `node "${node}" has not taken up its pod.`,
  fix: "Check that the node exists and is Ready.",
  isStuck: true,
}));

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

export const imageNotPulled = cause("ImagePullFailed", "definition", (image?: string, user?: string) => ({
  summary: `${user ? `the image${image ? ` "${image}"` : ""} of ${user}` : "an image"} cannot be pulled.`,
  fix: "Check its name and tag, the pull secret, and that the node reaches the registry.",
}));

export const containerNotCreated = cause("ContainerNotStarted", "definition", (user?: string, said?: string) => ({
  summary: user ? `${user} cannot start: ${said}.` : "a container cannot be created.",
  fix: "Create what is missing, or correct the step's spec.",
}));

export const mainContainersInvalid = cause("MainContainersInvalid", "definition", (names: string[]) => ({
  summary: `${MAIN_CONTAINERS_ANNOTATION} is ignored, and the agent will not end the pod: it must list some of ${quoted(names)}.`,
}));
