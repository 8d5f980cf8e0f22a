import type { DigestGroup, Message } from "../../../proto/notify.ts";
import { doubling } from "../../base/backoff.ts";
import { MINUTE } from "../../base/clock.ts";
import { formatTime } from "../../base/time.ts";
import { type Notice, toShortHash } from "./notice.ts";

const MOST_GROUPS = 10;
const MOST_EXAMPLES = 3;
/** A digest goes once nothing has joined it for the first of these, or its oldest run has waited for the second. */
const CALM_MS = MINUTE;
const LONGEST_WAIT_MS = 5 * MINUTE;
/** While the same things keep failing, the pause between digests doubles. */
const PAUSE_MS = { first: 15 * MINUTE, longest: 60 * MINUTE };

/** A digest that is still growing. */
export interface Held {
  id: string;
  firstMs: number;
  lastMs: number;
  runs: number;
  groups: DigestGroup[];
  /** It has a template and cause that the receiver has not heard of. */
  hasNews: boolean;
}

/** When the last digest went, and how many have gone in a row. */
export interface DigestPace {
  lastMs: number;
  inRow: number;
}

export function addToDigest(
  before: Held | undefined,
  { id, news, general: cause }: Notice,
  isNews: boolean,
  nowMs: number,
): Held {
  const held: Held = before ?? {
    id: toShortHash("digest", id),
    firstMs: nowMs,
    lastMs: nowMs,
    runs: 0,
    groups: [],
    hasNews: false,
  };
  const { event, namespace, name } = news;
  let group = held.groups.find(
    (each) => each.event === event && each.namespace === namespace && each.cause?.summary === cause?.summary,
  );
  if (!group && makeRoom(held.groups, namespace)) {
    const command = `stepwarden ${{ failed: "runs --failed", stuck: "stuck", recovered: "runs" }[event]} -n ${namespace}`;
    group = { event, namespace, cause, command, runs: 0, examples: [] };
    held.groups.push(group);
  }
  if (group)
    Object.assign(group, { runs: group.runs + 1, examples: [...group.examples, name].slice(0, MOST_EXAMPLES) });
  return { ...held, lastMs: nowMs, runs: held.runs + 1, hasNews: held.hasNews || isNews };
}

/** One namespace's many causes must not keep another's out. The runs of a group that gives way are still counted. */
function makeRoom(groups: DigestGroup[], namespace: string): boolean {
  if (groups.length < MOST_GROUPS) return true;
  const byNamespace = Map.groupBy(groups, (group) => group.namespace);
  const most = [...byNamespace.values()].reduce((a, b) => (b.length > a.length ? b : a));
  if (most.length < (byNamespace.get(namespace)?.length ?? 0) + 2) return false;
  groups.splice(groups.indexOf(most.reduce((a, b) => (b.runs <= a.runs ? b : a))), 1);
  return true;
}

/** `isAwaited` says that a recovery cannot be sent before it. */
export function findDigestTime({ firstMs, lastMs, hasNews }: Held, pace: DigestPace, isAwaited: boolean): number {
  if (isAwaited) return pace.lastMs + CALM_MS;
  const pauseMs = hasNews ? LONGEST_WAIT_MS : doubling(pace.inRow, PAUSE_MS.first, PAUSE_MS.longest);
  return Math.max(pace.lastMs + pauseMs, Math.min(lastMs + CALM_MS, firstMs + LONGEST_WAIT_MS));
}

export function advancePace({ lastMs, inRow }: DigestPace, nowMs: number): DigestPace {
  return { lastMs: nowMs, inRow: nowMs - lastMs > 2 * PAUSE_MS.longest ? 1 : inRow + 1 };
}

export function toDigestMessage({ id, firstMs, runs, groups }: Held, nowMs: number): Message {
  return { version: 1, id, time: formatTime(nowMs), event: "digest", since: formatTime(firstMs), runs, groups };
}
