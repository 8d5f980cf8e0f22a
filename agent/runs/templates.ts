import type { V1ObjectMeta } from "@kubernetes/client-node";
import type { StepNames } from "../../proto/snapshot.ts";
import { KINDS } from "../engines/catalog.ts";
import type { Kind, RunId } from "../model/kinds.ts";
import { findOrigin, findStepKey, guessTemplate, type Origin, type StepKey, stripTime } from "../model/step-key.ts";

type Named = { kind: string; name: string };

/** A step's pod, as its snapshot or its usage gives it. */
export interface Member {
  namespace: string;
  names: StepNames;
  owner?: Named;
  parent?: Named;
}

interface Known {
  kind: Kind;
  origin: Origin;
}

/** Gives each pod its `StepKey`, from the runs and schedules that it is told of. */
export class Templates {
  /** By namespace, kind and name. */
  private readonly objects = new Map<string, Origin>();
  /** By namespace and the template that a name suggests: the objects whose own names suggest it too. */
  private readonly siblings = new Map<string, Known[]>();
  /** By the same: the names of all such runs, deleted ones included. */
  private readonly runNames = new Map<string, Set<string>>();

  constructor(members: readonly Member[] = []) {
    for (const { namespace, parent, owner } of members) {
      const { name } = parent ?? owner ?? {};
      const id = `${namespace}/${guessTemplate(name)}`;
      if (name) this.runNames.set(id, (this.runNames.get(id) ?? new Set()).add(name));
    }
  }

  /** A schedule must be added before its runs. */
  add(kind: Kind, object: { metadata?: V1ObjectMeta }): void {
    const { metadata = {} } = object;
    const { namespace = "", name = "" } = metadata;
    const schedule = this.findSchedule(kind, metadata);
    const found = findOrigin({ metadata, reference: readReference(kind, object), schedule });
    const origin = kind.starts ? { ...found, aliases: [...found.aliases, name] } : found;
    this.objects.set(`${namespace}/${kind.name}/${name}`, origin);
    const guess = kind.starts ? name : guessTemplate(name);
    if (!kind.starts && (guess === name || origin.source === "name")) return;
    const siblings = this.siblings.get(`${namespace}/${guess}`) ?? [];
    if (siblings.some((known) => known.origin.template === origin.template)) return;
    this.siblings.set(`${namespace}/${guess}`, [...siblings, { kind: kind.starts?.kind ?? kind, origin }]);
  }

  originOf({ kind, namespace, name }: RunId): Origin | undefined {
    return this.objects.get(`${namespace}/${kind.name}/${name}`);
  }

  /** `aliases` are the other names by which a user may ask for it. */
  identify({ namespace, names, owner, parent }: Member): { key: StepKey; aliases: string[] } {
    const run = parent ?? owner;
    const guessed = names.source ? undefined : this.findSibling(namespace, names.template, run);
    const origin =
      (run && this.objects.get(`${namespace}/${run.kind}/${run.name}`)) ??
      guessed?.origin ??
      (run && this.nameDeletedRun(namespace, run.name));
    const kind = KINDS.find(({ name }) => name === run?.kind) ?? guessed?.kind;
    const key = findStepKey(namespace, names, origin, !!kind?.hasNamedSteps);
    return { key, aliases: [...(origin?.aliases ?? []), ...(origin?.source === "name" ? [] : [names.template])] };
  }

  private findSchedule(kind: Kind, metadata: V1ObjectMeta): Origin | undefined {
    const id = findScheduleId(kind, metadata);
    if (!id) return undefined;
    const known = this.objects.get(`${id.namespace}/${id.kind.name}/${id.name}`);
    return known ?? { template: id.name, source: "name", aliases: [] };
  }

  /** A run that is gone is taken to come from the same template as the others that are named like it. */
  private findSibling(namespace: string, guess: string, run: Named | undefined): Known | undefined {
    const find = (name: string): Known[] =>
      (this.siblings.get(`${namespace}/${name}`) ?? []).filter(({ kind }) => !run || kind.name === run.kind);
    const [known, ...others] = find(guess).length > 0 ? find(guess) : find(run ? guess.replace(/-\d+$/, "") : guess);
    return others.length === 0 ? known : undefined;
  }

  /** Most random suffixes have a digit. Where several names have none, they are words, as in `backup-pgsql`. */
  private nameDeletedRun(namespace: string, name: string): Origin | undefined {
    const guess = guessTemplate(name);
    const names = [...(this.runNames.get(`${namespace}/${guess}`) ?? [])];
    const areWords = names.length > 1 && names.every((each) => !/\d/.test(each.slice(guess.length)));
    return areWords ? { template: stripTime(name), source: "name", aliases: [] } : undefined;
  }
}

/** The template that its engine says an object was made from. */
export function readReference(kind: Kind, object: { metadata?: V1ObjectMeta }): string | undefined {
  const labelled = object.metadata?.labels?.[kind.templateLabel ?? ""];
  return kind.findReference?.(object) ?? (labelled === object.metadata?.name ? undefined : labelled);
}

/** The schedule that started a run of this kind. */
export function findScheduleId(
  kind: Kind,
  { namespace = "", labels, ownerReferences }: V1ObjectMeta,
): RunId | undefined {
  const schedule = KINDS.find(({ starts }) => starts?.kind === kind);
  const name =
    ownerReferences?.find((owner) => owner.kind === schedule?.name)?.name ?? labels?.[schedule?.starts?.label ?? ""];
  return schedule && name ? { kind: schedule, namespace, name } : undefined;
}
