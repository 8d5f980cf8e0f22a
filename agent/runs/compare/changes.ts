import type { SettingGroup, Settings } from "../../../proto/run-samples.ts";
import { HIDDEN } from "../hide-values.ts";
import { FINGERPRINTED, isSameFingerprint } from "./fingerprints.ts";
import { isSameQuantity, placeOf } from "./settings.ts";
import type { Change } from "./types.ts";

const MOST_CHANGES = 50;
const MOST_STEPS = 20;
const LEAST_ROUTINE_SHARE = 0.8;
/** The likeliest culprit first. */
const ORDER: Change["kind"][] = ["digest", "image", "command", "parameter", "variable", "limit", "request", "nodeType"];

type Difference = Omit<Change, "steps"> & { step?: string };

/**
 * What differs between two runs, without what differs from one good run to the next anyway. `good` are the settings of
 * the last good runs, oldest first.
 */
export function findChanges(before: Settings, now: Settings, good: Settings[]): Change[] {
  const routine = listRoutine(good);
  const nodeTypes = good.flatMap(({ groups }) => groups.filter(({ kind }) => kind === "nodeType"));
  const isKnownNode = ({ kind, step, to }: Difference): boolean =>
    kind === "nodeType" && nodeTypes.some((each) => each.step === step && each.values.some(([, type]) => type === to));
  const containers = Map.groupBy(
    now.groups.filter(({ container }) => container),
    ({ step }) => step,
  );
  const isAlone = ({ step, container }: Difference): boolean =>
    (containers.get(step) ?? []).every((each) => each.container === container);
  const differences = compare(before, now)
    .filter((each) => !routine.has(identify(each)) && !isKnownNode(each))
    .map((each) => ({ ...each, container: isAlone(each) ? undefined : each.container }));
  const alike = Map.groupBy(differences, (each) => JSON.stringify({ ...each, step: each.step === undefined }));
  return [...alike.values()]
    .map((same): Change => {
      const { step, ...change } = same[0] as Difference;
      return {
        ...change,
        steps: step === undefined ? undefined : same.slice(0, MOST_STEPS).map((each) => each.step ?? ""),
      };
    })
    .sort((a, b) => ORDER.indexOf(a.kind) - ORDER.indexOf(b.kind))
    .slice(0, MOST_CHANGES);
}

function identify({ kind, step, container, name }: Difference): string {
  return JSON.stringify([kind, step, container, name]);
}

/**
 * What has differed from each good run to the next. One change is enough for a parameter or a variable, where dates and
 * ids travel, and one run in five may repeat the value of the run before. Anything else that has changed just once was
 * probably edited, and may have been again.
 */
function listRoutine(good: Settings[]): Set<string> {
  const pairs = good.slice(1).map((now, place) => [good[place] as Settings, now] as const);
  const shared = pairs.flatMap(([before, now]) => {
    const places = new Set(before.groups.map(placeOf));
    const isComparable = ({ kind }: SettingGroup): boolean =>
      before.keyId === now.keyId || !FINGERPRINTED.includes(kind);
    return now.groups.filter((group) => isComparable(group) && places.has(placeOf(group)));
  });
  const chances = Map.groupBy(shared, placeOf);
  const counts = Map.groupBy(
    pairs.flatMap(([before, now]) => compare(before, now)),
    identify,
  );
  const isRoutine = ({ kind, step, container }: Difference, times: number): boolean => {
    const most = chances.get(placeOf({ kind: kind === "digest" ? "image" : kind, step, container }))?.length ?? 0;
    return kind === "parameter" || kind === "variable"
      ? times >= most * LEAST_ROUTINE_SHARE
      : times >= Math.max(2, most);
  };
  return new Set([...counts].flatMap(([id, same]) => (isRoutine(same[0] as Difference, same.length) ? id : [])));
}

function compare(before: Settings, now: Settings): Difference[] {
  const earlier = new Map(before.groups.map((group) => [placeOf(group), group]));
  const hasSameKey = !!now.keyId && now.keyId === before.keyId;
  return now.groups.flatMap((group) => {
    const old = earlier.get(placeOf(group));
    if (!old) return [];
    return group.kind === "image" ? compareImages(old, group) : compareValues(old, group, hasSameKey);
  });
}

function compareValues(before: SettingGroup, { values, ...place }: SettingGroup, hasSameKey: boolean): Difference[] {
  const [old, fresh] = [new Map(before.values), new Map(values)];
  const isSecret = FINGERPRINTED.includes(place.kind);
  return [...new Set([...fresh.keys(), ...old.keys()])].flatMap((name): Difference[] => {
    const [from, to] = [old.get(name), fresh.get(name)];
    const change = from === undefined ? "added" : to === undefined ? "removed" : "changed";
    if (place.kind === "nodeType") return change === "changed" && from !== to ? [{ ...place, change, from, to }] : [];
    if (!isSecret) return from && to && isSameQuantity(from, to) ? [] : [{ ...place, name, change, from, to }];
    return from && to && (!hasSameKey || isSameFingerprint(from, to))
      ? []
      : [{ ...place, name: name || undefined, change }];
  });
}

function compareImages(before: SettingGroup, { step, container, values }: SettingGroup): Difference[] {
  const place = { step, container, change: "changed" } as const;
  const digests = new Map(before.values);
  return values.flatMap(([image, to]): Difference[] => {
    const [old = image] = digests.size === 1 && values.length === 1 ? digests.keys() : [];
    // Where a parameter gives the tag, it is unknown whether the tag is the same.
    const isHidden = [old, image].some((each) => each.includes(HIDDEN));
    if (old !== image && !mayBeSame(old, image)) return [{ ...place, kind: "image", from: old, to: image }];
    const [from, name] = [digests.get(old), isHidden ? undefined : image];
    return from && to && from !== to ? [{ ...place, kind: "digest", name, from, to }] : [];
  });
}

/** A parameter's value is hidden wherever it stands, so a new value can change how the same image is written. */
function mayBeSame(a: string, b: string): boolean {
  const [first, second] = [a, b].map((name) => name.split(HIDDEN)) as [string[], string[]];
  if (first.length === 1 && second.length === 1) return false;
  const agree = (x = "", y = "", test: "startsWith" | "endsWith"): boolean => x[test](y) || y[test](x);
  return agree(first[0], second[0], "startsWith") && agree(first.at(-1), second.at(-1), "endsWith");
}
