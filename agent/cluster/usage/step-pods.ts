import type { V1ObjectMeta, V1Pod } from "@kubernetes/client-node";
import {
  COMPONENT,
  EVENT_POD_ANNOTATION,
  EVENT_POD_UID_ANNOTATION,
  USAGE_ANNOTATION,
  USAGE_REASON,
} from "../../../proto/names.ts";
import type { PodUsage } from "../../../proto/usage.ts";
import { NoAnswerError } from "../../base/errors.ts";
import { PODS } from "../../base/resources.ts";
import { plural } from "../../base/text.ts";
import { msOf } from "../../base/time.ts";
import { parsePodUsage } from "../../model/parse-usage.ts";
import { isTerminal } from "../../model/pod.ts";
import { readStepNames } from "../../model/step-key.ts";
import type { Member } from "../../runs/templates.ts";
import type { ClusterReader } from "../cluster-reader.ts";

type Listed = { metadata?: V1ObjectMeta };

/** A step's pod, which may have been deleted. */
export interface StepPod extends Member, Pick<PodUsage, "run"> {
  name?: string;
  /** Its figures, or why it has none. */
  usage: PodUsage | "unfinished" | "unmeasured";
  beganMs: number;
  /** When the pod, or its Event, was created. */
  seenMs: number;
}

/** Reads the annotations of finished pods, the Events of those that are gone, and the pods that have neither. */
export async function readStepPods(cluster: ClusterReader): Promise<{ pods: StepPod[]; warnings: string[] }> {
  const pods = new Map<string | undefined, StepPod>();
  const unreadable = new Set<string | undefined>();

  const add = ({ metadata = {} }: Listed, isEvent: boolean): string | undefined => {
    const { namespace = "", annotations = {} } = metadata;
    const uid = (isEvent && annotations[EVENT_POD_UID_ANNOTATION]) || metadata.uid;
    if (annotations[USAGE_ANNOTATION] === undefined || pods.has(uid)) return uid;
    const usage = parsePodUsage(annotations[USAGE_ANNOTATION]);
    unreadable[usage ? "delete" : "add"](uid);
    if (!usage) return uid;
    // The run that began last has the present requests. An Event is made when its run ends.
    const ranSeconds = isEvent ? Math.max(0, ...usage.containers.map(({ seconds = 0 }) => seconds)) : 0;
    const seenMs = msOf(metadata.creationTimestamp) ?? 0;
    const beganMs = Math.max(0, seenMs - ranSeconds * 1000);
    const { owner, parent, run } = usage;
    const name = isEvent ? annotations[EVENT_POD_ANNOTATION] : metadata.name;
    pods.set(uid, { namespace, name, names: readStepNames(usage), owner, parent, run, usage, beganMs, seenMs });
    return uid;
  };
  const addWithoutFigures = (pod: V1Pod): undefined => {
    const snapshot = pods.has(add(pod, false)) ? undefined : cluster.snapshotOf(pod);
    // A pod that ended before any of its containers had started says nothing of what the step needs.
    if (!snapshot?.names || (isTerminal(snapshot) && !snapshot.containers.some(({ id }) => id))) return;
    const { uid, namespace, name, names, owner, parent, run } = snapshot;
    const usage = isTerminal(snapshot) ? "unmeasured" : "unfinished";
    pods.set(uid, { namespace, name, names, owner, parent, run, usage, beganMs: 0, seenMs: 0 });
  };

  // Pods go first, so that one that is deleted meanwhile is still found by its Event.
  const uids = await cluster.list<Listed, string>(PODS, { metadataOnly: true }, (pod) => add(pod, false));
  await cluster.events(
    { source: COMPONENT, reason: USAGE_REASON, metadataOnly: true },
    (event) => void add(event, true),
  );
  if (uids.some((uid) => !pods.has(uid))) await cluster.list(PODS, {}, addWithoutFigures);

  const refusals = [...cluster.refusals.values()].map(({ message }) => message);
  if (refusals.length === 2 && pods.size === 0) {
    const hint = cluster.namespace === undefined ? "; try -n" : "";
    throw new NoAnswerError(`neither pods nor Events can be listed: ${refusals[0]}${hint}`);
  }
  const warnings = refusals.map((message) => `runs may be missing: ${message}`);
  if (unreadable.size > 0) {
    warnings.push(`left out ${plural(unreadable.size, "pod")} whose ${USAGE_ANNOTATION} annotation cannot be read`);
  }
  return { pods: [...pods.values()], warnings };
}
