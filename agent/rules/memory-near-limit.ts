import { CEILING_ANNOTATION } from "../../proto/names.ts";
import type { Resize } from "../../proto/resize.ts";
import type { ContainerSnapshot } from "../../proto/snapshot.ts";
import { MINUTE, SECOND } from "../base/clock.ts";
import { quoted } from "../base/text.ts";
import { formatSize, memoryQuantity } from "../base/units.ts";
import { highestRaise, raisedLimit } from "../model/memory.ts";
import { isEnded, isRunning } from "../model/pod.ts";
import type { Diagnosis, Rule, RuleInput } from "../model/rule.ts";
import type { Symptom } from "../model/symptom.ts";
import { findKills, findMemoryNeed } from "../sizing/need.ts";
import { limitToSet, NEAR_SHARE } from "../sizing/shortage.ts";
import { atLimit, describeWithheld, limitToTry, shortage, sizeToSet } from "./shared/oom.ts";

type Needed = "nearLimit" | "loans" | "resizes" | "usageSoFar" | "oomKills";

/**
 * A resize is reported this long after its request, whatever the rule's wait. Any sooner, the report's write to the pod
 * could delay the kubelet's next resize, or make the API server charge that to the quota twice.
 */
const AFTER_RESIZE_MS = 3 * SECOND;

export const memoryNearLimit: Rule<Needed> = {
  reason: "MemoryNearLimit",
  severity: 46,
  effect: "advice",
  class: "resources",
  defaultAction: "report",
  afterMs: { report: 2 * MINUTE },
  raisesMemory: true,
  needs: { nearLimit: "watched", loans: "watched", resizes: "watched", usageSoFar: "watched", oomKills: "watched" },
  endsWithContainer: true,
  mayPass: true,
  check(input, _node, config): Diagnosis {
    const { nearLimit, resizes } = input.facts;
    if (!nearLimit && !resizes && input.pod.containers.some(isRunning)) return "unknown";
    const lastResizeAt = resizes?.at ?? -Infinity;
    const since = lastResizeAt + AFTER_RESIZE_MS - (config.rules[memoryNearLimit.reason]?.reportAfterMs ?? 0);
    return input.pod.containers.flatMap((container) => {
      const { name, memoryLimit } = container;
      const resize = resizes?.value[name];
      // A status can lag behind a raise, or go back and forth, so one that the kubelet has not refused counts as made.
      const isOnItsWay = !input.pod.resizePending && !isEnded(container);
      const seen = isOnItsWay ? { ...container, grantedMemoryLimit: undefined } : container;
      const limitBytes = highestRaise(seen, resize);
      if (resize && limitBytes)
        return { ...raised(input, seen, resize, limitBytes), since: isEnded(container) ? -Infinity : since };
      // A request that is still pending must be followed up, even after its container has ended.
      const isPending = resize && container.grantedMemoryLimit;
      if (!isPending && (isEnded(container) || !nearLimit?.value[name])) return [];
      const limit = resize ? formatSize(resize.declared.limitBytes) : memoryLimit;
      return {
        container: name,
        ...(resize?.refusal && { since }),
        summary: `container "${name}" is close to its ${limit} limit with memory that cannot be reclaimed.${describeWithheld(input, container)}`,
        fix: `Raise its memory limit, unless it sizes its heap from that limit and stays flat.${limitToTry(atLimit(limit))}`,
        limitBytes: limitToSet(atLimit(limit)),
        size: sizeToSet(input.pod, seen, { ...atLimit(limit), ...resize?.declared }),
      };
    });
  },
};

/** It stands for good, since it is the owner's record of a change to their pod. */
function raised(input: RuleInput<Needed>, container: ContainerSnapshot, resize: Resize, limitBytes: number): Symptom {
  const { declared } = resize;
  const { name, id = "" } = container;
  const told = `container "${name}" was raised from ${formatSize(declared.limitBytes)} to ${formatSize(limitBytes)}`;
  const runs = input.facts.usageSoFar?.value ?? {};
  // A run that ended before its cgroup was sampled is known by its name alone.
  const { ended } = runs[id] ?? Object.values(runs).findLast((run) => run.name === name) ?? {};
  const need = findMemoryNeed(input, container);
  const { peakBytes } = need;
  const symptom = { container: name };
  // The kubelet sizes a memory volume once, when it mounts it.
  const volumes = container.memoryVolumes
    ? ` A raise does not enlarge memory volume ${quoted(container.memoryVolumes)}.`
    : "";
  const loan = input.facts.loans?.value[name];
  const killedId = [...findKills(input, container).keys()].at(-1);
  const killed = killedId !== undefined;
  if (loan?.state === "filled" && !killed) {
    return {
      ...symptom,
      cause: "filled-its-raise",
      summary: `${told}, and stopped just short of that, as a program does that sizes itself to its limit. What it needs is unknown.`,
      fix: `If it is such a program, opt it out with the annotation ${CEILING_ANNOTATION}: ${memoryQuantity(declared.limitBytes)}. Otherwise raise its memory limit.`,
    };
  }
  const isBack = !raisedLimit(container, resize);
  if (
    !isEnded(container) &&
    isBack &&
    !killed &&
    !input.withheld?.[name] &&
    (resize.returned?.peakBytes ?? 0) <= declared.limitBytes
  ) {
    return {
      ...symptom,
      cause: "returned",
      summary: `${told} while it grew. It settled below its own limit, and is back at that.`,
      fix: "Its own limit has been enough so far.",
      limitBytes: 0,
    };
  }
  if (!isEnded(container) || !ended || !peakBytes || killed) {
    const isNear = killed || Math.max(peakBytes, resize.heldBytes) >= NEAR_SHARE * declared.limitBytes;
    const why = isNear ? "it was close to its limit" : "it was growing towards its limit";
    const kill = killed ? shortage(input, container, killedId) : undefined;
    const advice = isNear ? "Give it a higher limit of its own" : "If it nears its own limit, give it a higher one";
    return {
      ...symptom,
      cause: "raised",
      summary: `${told}, since ${why}.${volumes}${killed ? "" : describeWithheld(input, container)}`,
      // The finding of the kill has the fix, and a second wording would read as a second fix.
      fix: kill?.fix ?? `${advice}, since a raise needs time and room on the node.`,
      size: kill?.size,
      limitBytes: 0,
    };
  }
  const isEqual = declared.requestBytes === declared.limitBytes;
  const wanted = limitToSet(need) ?? 0;
  return {
    ...symptom,
    cause: peakBytes > declared.limitBytes ? "passed-its-limit" : "stayed-within-its-limit",
    summary: `${told}, and peaked at ${formatSize(peakBytes)}.${isBack ? " The raise was given back." : volumes}`,
    fix:
      wanted > declared.limitBytes
        ? `Set its memory ${isEqual ? "request and limit" : "limit"} to ${memoryQuantity(wanted)}, if the namespace allows it.`
        : "Its own limit was enough for this run.",
    limitBytes: wanted,
    size: sizeToSet(input.pod, container, need),
  };
}
