import type { V1Pod } from "@kubernetes/client-node";
import * as v from "valibot";
import { parseAnnotation } from "../../base/annotation.ts";
import { type Check, ok, warning } from "../../base/check.ts";
import { PODS } from "../../base/resources.ts";
import { clean } from "../../base/text.ts";
import type { Api } from "../../kube/api.ts";
import { listReader } from "../../kube/list-reader.ts";
import { isWatchedNamespace } from "../../model/policy.ts";
import { AGENT_SELECTOR, agentPodOf } from "./agent-pod.ts";

export const RELEASES_CHECK = "releases";
const WATCHES_ANNOTATION = "stepwarden/watches";

const names = v.array(v.string());
const scope = v.object({ namespaces: names, excludeNamespaces: names });

interface Release {
  name: string;
  /** Absent where the pod's annotation is missing or unreadable. */
  watches?: v.InferOutput<typeof scope>;
}

/** Returns nothing if these credentials may not list the node's pods in every namespace. */
export async function checkReleases(api: Pick<Api, "send">, node: string): Promise<Check | undefined> {
  const query = { fieldSelector: `spec.nodeName=${node}`, labelSelector: AGENT_SELECTOR, resourceVersion: "0" };
  const reply = await api.send({ verb: "list", resource: PODS, query }, listReader(releaseOf));
  if (!reply.ok) return undefined;
  // During an update, a release can have two pods on a node.
  const releases = [...new Map(reply.body.items.flat().map((release) => [release.name, release])).values()];
  const overlaps = releases.flatMap((one, index) => releases.slice(index + 1).flatMap((other) => overlap(one, other)));
  if (overlaps.length === 0) return ok(RELEASES_CHECK, "no two releases on this node watch the same pods");
  return warning(
    RELEASES_CHECK,
    clean(overlaps.join("; "), 500),
    "one set of rules and budgets for those pods: each release reports on them and acts on them by itself",
    "keep one release and give it `policies`, or give each its own namespaces with `namespaces` and `excludeNamespaces`",
  );
}

function releaseOf(pod: V1Pod): Release[] {
  const agent = agentPodOf(pod);
  if (!agent || pod.metadata?.deletionTimestamp) return [];
  const watches = parseAnnotation(scope, pod.metadata?.annotations?.[WATCHES_ANNOTATION]);
  return [{ name: `${agent.namespace}/${agent.release}`, watches }];
}

function overlap({ name, watches: ours }: Release, { name: otherName, watches: theirs }: Release): string[] {
  const both = `${name} and ${otherName}`;
  if (!ours || !theirs) return [`${both} run here, and may watch the same pods`];
  const named = [...new Set([...ours.namespaces, ...theirs.namespaces])];
  if (named.length === 0) return [`${both} both watch every namespace that neither excludes`];
  const shared = named.filter((namespace) => [ours, theirs].every((one) => isWatchedNamespace(one, namespace)));
  return shared.length > 0 ? [`${both} both watch ${shared.join(", ")}`] : [];
}
