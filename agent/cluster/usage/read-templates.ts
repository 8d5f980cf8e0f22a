import { KINDS } from "../../engines/catalog.ts";
import { POD } from "../../model/kinds.ts";
import type { RunObject } from "../../model/run.ts";
import { type Member, Templates } from "../../runs/templates.ts";
import type { ClusterReader } from "../cluster-reader.ts";

/** Reads the runs and schedules that these pods belong to. Without pods, it reads those of every kind. */
export async function readTemplates(
  cluster: ClusterReader,
  members?: readonly Member[],
): Promise<{ templates: Templates; warnings: string[] }> {
  const templates = new Templates(members);
  const owners = new Set(members?.map(({ parent, owner }) => (parent ?? owner)?.kind));
  const kinds = KINDS.filter((kind) => kind !== POD && (!members || owners.has((kind.starts?.kind ?? kind).name)));
  for (const areSchedules of [true, false]) {
    const lists = kinds
      .filter(({ starts }) => !!starts === areSchedules)
      .map((kind) =>
        cluster.list<RunObject, never>(
          kind.resource,
          { metadataOnly: !kind.findReference },
          (object) => void templates.add(kind, object),
        ),
      );
    await Promise.all(lists);
  }
  // A run names its own schedule, and nobody needs a right to an engine that has no pods here.
  const refusals = kinds.flatMap(
    ({ resource, starts }) => (members && !starts && cluster.refusals.get(resource.plural)) || [],
  );
  return { templates, warnings: refusals.map(({ message }) => `templates are guessed from names: ${message}`) };
}
