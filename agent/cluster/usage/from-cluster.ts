import type { V1ObjectMeta } from "@kubernetes/client-node";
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
import { isRunNamed } from "../../engines/declared/run-name.ts";
import { usersContainers } from "../../engines/users-containers.ts";
import { parsePodUsage } from "../../model/parse-usage.ts";
import { parseReference } from "../../runs/target.ts";
import type { KeyedTotals } from "../../sizing/advice.ts";
import { emptyTotals, idOf, merge, toTotals } from "../../sizing/totals.ts";
import type { ClusterReader } from "../cluster-reader.ts";

type Listed = { metadata?: V1ObjectMeta };

export interface UsageReading {
  allTotals: KeyedTotals[];
  warnings: string[];
}

/** Adds up the annotations of finished pods, and the Events of those that are gone. */
export async function readFromCluster(cluster: ClusterReader, name: string | undefined): Promise<UsageReading> {
  const allTotals = new Map<string, KeyedTotals>();
  const counted = new Set<string | undefined>();
  const unreadable = new Set<string | undefined>();

  const add = ({ metadata = {} }: Listed, isEvent: boolean): undefined => {
    const { namespace = "", annotations = {} } = metadata;
    const uid = (isEvent && annotations[EVENT_POD_UID_ANNOTATION]) || metadata.uid;
    if (annotations[USAGE_ANNOTATION] === undefined || counted.has(uid)) return;
    const usage = parsePodUsage(annotations[USAGE_ANNOTATION]);
    if (!usage) return void unreadable.add(uid);
    counted.add(uid);
    unreadable.delete(uid);
    if (name !== undefined && !isNamed(usage, isEvent ? annotations[EVENT_POD_ANNOTATION] : metadata.name, name))
      return;
    // The run that began last has the present requests. An Event is made when its run ends.
    const ranSeconds = isEvent ? Math.max(0, ...usage.containers.map(({ seconds = 0 }) => seconds)) : 0;
    const beganMs = (Date.parse(String(metadata.creationTimestamp)) || 0) - ranSeconds * 1000;
    for (const container of usersContainers(usage)) {
      const key = { namespace, template: usage.template, step: usage.step, container: container.name };
      const earlier = allTotals.get(idOf(key))?.totals ?? emptyTotals();
      allTotals.set(idOf(key), { ...key, totals: merge(earlier, toTotals(usage, container, Math.max(0, beganMs))) });
    }
  };
  // Pods go first, so that one that is deleted meanwhile is still found by its Event.
  await cluster.list<Listed, never>(PODS, { metadataOnly: true }, (pod) => add(pod, false));
  await cluster.events({ source: COMPONENT, reason: USAGE_REASON, metadataOnly: true }, (event) => add(event, true));

  const refusals = [...cluster.refusals.values()].map(({ message }) => message);
  if (refusals.length === 2 && counted.size === 0) {
    const hint = cluster.namespace === undefined ? "; try -n" : "";
    throw new NoAnswerError(`neither pods nor Events can be listed: ${refusals[0]}${hint}`);
  }
  const warnings = refusals.map((message) => `runs may be missing: ${message}`);
  if (unreadable.size > 0) {
    warnings.push(`left out ${plural(unreadable.size, "pod")} whose ${USAGE_ANNOTATION} annotation cannot be read`);
  }
  return { allTotals: [...allTotals.values()], warnings };
}

/** A run may also be given as kubectl prints it, `KIND/NAME`, or as `ENGINE/RUN`. */
function isNamed({ template, step, owner, parent, run }: PodUsage, pod: string | undefined, text: string): boolean {
  const objects = [owner, parent, { kind: "Pod", name: pod }];
  if ([template, step, ...objects.map((object) => object?.name)].includes(text)) return true;
  const { prefix, kind, name } = parseReference(text);
  const rest = prefix === run?.engine ? name : text;
  if (run && (rest === template || isRunNamed(run, rest))) return true;
  return !!kind && objects.some((object) => object?.kind === kind.name && object.name === name);
}
