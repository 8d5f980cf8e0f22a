import { MANIFEST_KINDS } from "../../engines/manifests.ts";
import type { RangeDefaults } from "../../manifests/container-changes.ts";
import { Field } from "../../model/manifest.ts";
import type { RunObject } from "../../model/run.ts";
import { ClusterReader } from "../cluster-reader.ts";
import { LIMIT_RANGES } from "./read-bounds.ts";

/**
 * The objects that can run a step which a manifest of these API groups defines. A refusal is no fault, since a measured
 * step whose definition stays unknown is taken to share any that it resembles.
 */
export async function readCallers({ api, namespace }: ClusterReader, groups: ReadonlySet<string>): Promise<Field[]> {
  const lists = MANIFEST_KINDS.flatMap(({ group, name: kind, callers, isClusterScoped }) => {
    if (!callers || !groups.has(group)) return [];
    const { apiVersion, labelSelector } = callers;
    return new ClusterReader(api, isClusterScoped ? undefined : namespace).list(
      callers,
      { labelSelector },
      ({ metadata, spec }: RunObject & { spec?: unknown }) =>
        new Field({ apiVersion, kind, spec, metadata: { ...metadata, managedFields: undefined } }),
    );
  });
  return (await Promise.all(lists)).flat();
}

/** Each with its namespace. */
export async function readRangeDefaults(cluster: ClusterReader): Promise<[string, RangeDefaults][]> {
  const ranges = await cluster.list<RunObject & { spec?: { limits?: RangeDefaults[] } }>(LIMIT_RANGES, {});
  return ranges.flatMap(({ metadata, spec }) =>
    (spec?.limits ?? []).map((limits): [string, RangeDefaults] => [metadata?.namespace ?? "", limits]),
  );
}
