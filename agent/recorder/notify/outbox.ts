import type { Message } from "../../../proto/notify.ts";
import { DAY, MINUTE, SECOND } from "../../base/clock.ts";
import { formatTime } from "../../base/time.ts";
import { addToDigest, advancePace, type DigestPace, findDigestTime, type Held, toDigestMessage } from "./digest.ts";
import { type Notice, toShortHash } from "./notice.ts";

/** With this many messages waiting, all further news joins the digest. */
export const LONGEST_QUEUE = 50;
export const OLDEST_MESSAGE_MS = DAY;
/** A cause is sent again once no run has had it for this long. */
const REPEAT_MS = 30 * MINUTE;
/** How many messages a namespace may cause in that time: with the same words but for the run, and in all. */
const BURST = { ms: 5 * MINUTE, alike: 5, all: 30 };
/** A template that has recovered this often, with no calm of `REPEAT_MS` between, must then stay well for that long. */
const MOST_RECOVERIES = 2;
/** Longer than a monthly schedule's period. */
const TROUBLE_MS = 35 * DAY;
/** This much of an id tells apart the ways in which one run has been stuck. */
const EPISODE_LENGTH = 3;

/** The last bad news of a template. */
interface Trouble extends Pick<Notice, "startedMs" | "atMs" | "causes"> {
  /** A message about it has been delivered. */
  isSent?: boolean;
  /** It is in the digest that is still growing. */
  isHeld?: boolean;
}

/** All that is remembered for one receiver. It is stored as JSON, and its keys are a `Notice`'s hashes. */
export interface OutboxState {
  /** When the receiver was first configured. What had ended before is no news. */
  sinceMs: number;
  /** The failures that a later recorder may judge again, with when they ended. */
  failed: Record<string, number>;
  /** For each unfinished run, the start of the ids of its last notices. */
  stuck: Record<string, string[]>;
  counts: Record<string, [count: number, untilMs: number]>;
  troubles: Record<string, Trouble>;
  /** By template, a success that waits until its trouble has been delivered. */
  recoveries: Record<string, Notice>;
  held?: Held;
  pace: DigestPace;
  queue: { message: Message; templates: string[] }[];
}

export function newOutboxState(nowMs: number): OutboxState {
  const empty = { failed: {}, stuck: {}, counts: {}, troubles: {}, recoveries: {}, queue: [] };
  // A run's end is given in whole seconds.
  return { sinceMs: nowMs - (nowMs % SECOND), ...empty, pace: { lastMs: 0, inRow: 0 } };
}

/** Decides what one receiver is told, and when. It does no I/O. */
export class Outbox {
  constructor(readonly state: OutboxState) {}

  /** Whether `note` would do anything. */
  isNews({ news, id, run, template, startedMs, atMs }: Notice): boolean {
    const { sinceMs, failed, stuck, troubles, recoveries } = this.state;
    if (news.event === "stuck") return !stuck[run]?.includes(id.slice(0, EPISODE_LENGTH));
    if (news.event === "failed") return atMs >= sinceMs && !failed[id];
    const trouble = troubles[template];
    // A run that began before the one in trouble shows nothing of the template as it is now.
    return !!trouble && !recoveries[template] && startedMs >= trouble.startedMs && atMs >= trouble.atMs - SECOND;
  }

  /** Whether it would get a message of its own. */
  isUrgent(notice: Notice, nowMs: number): boolean {
    const [alike, all] = listBurstKeys(notice);
    return (
      this.state.queue.length < LONGEST_QUEUE &&
      (notice.news.event === "recovered" || notice.causes.every((key) => this.count(key, nowMs) === 0)) &&
      this.count(alike, nowMs) < BURST.alike &&
      this.count(all, nowMs) < BURST.all
    );
  }

  /** `wantsRecovery` says whether the receiver is to hear when the template works again. */
  note(notice: Notice, wantsRecovery: boolean, nowMs: number): void {
    const { failed, stuck, counts, troubles, recoveries } = this.state;
    const { news, id, run, template, causes, startedMs, atMs } = notice;
    if (!this.isNews(notice)) return;
    if (news.event === "recovered") {
      recoveries[template] = notice;
      this.advance(nowMs);
      return;
    }
    if (news.event === "failed") failed[id] = atMs;
    else stuck[run] = [...(stuck[run] ?? []).slice(-3), id.slice(0, EPISODE_LENGTH)];
    const isHeld = !this.announce(news.event === "stuck" ? this.markIfNew(notice, nowMs) : notice, nowMs);
    for (const key of causes) counts[key] = [1, nowMs + REPEAT_MS];
    if (!wantsRecovery) return;
    const before = troubles[template];
    counts[template] = [this.count(template, nowMs), nowMs + REPEAT_MS];
    delete recoveries[template];
    troubles[template] = {
      ...{ isSent: before?.isSent, isHeld: isHeld || before?.isHeld },
      startedMs: Math.max(startedMs, before?.startedMs ?? 0),
      atMs: Math.max(atMs, before?.atMs ?? 0),
      causes: [...new Set([...causes, ...(before?.causes ?? [])])].slice(0, 8),
    };
  }

  /** Queues the digest and the recoveries that are due, and returns whether there were any. */
  advance(nowMs: number): boolean {
    const { counts, troubles, recoveries, queue, held, pace } = this.state;
    const steady = Object.values(recoveries).filter(
      ({ template }) =>
        this.count(template, nowMs) < MOST_RECOVERIES || nowMs - (troubles[template]?.atMs ?? 0) >= REPEAT_MS,
    );
    const isAwaited = steady.some(({ template }) => troubles[template]?.isHeld);
    const isDigestDue = !!held && queue.length < LONGEST_QUEUE && nowMs >= findDigestTime(held, pace, isAwaited);
    if (isDigestDue) {
      const carried = Object.entries(troubles).filter(([, { isHeld }]) => isHeld);
      for (const [, trouble] of carried) trouble.isHeld = undefined;
      queue.push({ message: toDigestMessage(held, nowMs), templates: carried.map(([template]) => template) });
      Object.assign(this.state, { held: undefined, pace: advancePace(pace, nowMs) });
    }
    const due = steady.filter(({ template }) => troubles[template]?.isSent && !troubles[template].isHeld);
    for (const notice of due) {
      const { template } = notice;
      this.announce(notice, nowMs);
      counts[template] = [this.count(template, nowMs) + 1, nowMs + REPEAT_MS];
      // The last word is now that it works, so its next failure is news.
      for (const key of troubles[template]?.causes ?? []) delete counts[key];
      delete troubles[template];
      delete recoveries[template];
    }
    return isDigestDue || due.length > 0;
  }

  /** Takes a message out of the queue. */
  settle(message: Message, isDelivered: boolean): void {
    const { queue, troubles } = this.state;
    const { templates = [] } = queue.find((each) => each.message === message) ?? {};
    this.state.queue = queue.filter((each) => each.message !== message);
    for (const trouble of templates.map((template) => troubles[template]))
      if (trouble && isDelivered) trouble.isSent = true;
  }

  /** No recorder will judge a run again that ended before `countedMs`. */
  forget(nowMs: number, countedMs: number, isUnfinished: (run: string) => boolean): void {
    const { failed, stuck, counts, troubles, recoveries } = this.state;
    deleteWhere(failed, (endedMs) => endedMs < countedMs);
    deleteWhere(stuck, (_, run) => !isUnfinished(run));
    deleteWhere(counts, ([, untilMs]) => untilMs <= nowMs);
    deleteWhere(troubles, ({ atMs }) => nowMs - atMs > TROUBLE_MS);
    deleteWhere(recoveries, ({ atMs }, template) => !troubles[template] || nowMs - atMs > 2 * OLDEST_MESSAGE_MS);
  }

  /** History does not show that a run was stuck for a while, so what the receiver was told has to. */
  private markIfNew(notice: Notice, nowMs: number): Notice {
    const key = toShortHash("known", notice.causes[0]);
    const isNew = this.count(key, nowMs) === 0;
    this.state.counts[key] = [1, nowMs + TROUBLE_MS];
    return { ...notice, news: { ...notice.news, isNew } };
  }

  /** Returns whether it has a message of its own. */
  private announce(notice: Notice, nowMs: number): boolean {
    const { counts, queue, held } = this.state;
    const { id, news, template, causes } = notice;
    if (!this.isUrgent(notice, nowMs)) {
      this.state.held = addToDigest(held, notice, this.count(causes[0] ?? "", nowMs) === 0, nowMs);
      return false;
    }
    const message: Message = { version: 1, id, time: formatTime(nowMs), ...news };
    queue.push({ message, templates: news.event === "recovered" ? [] : [template] });
    for (const key of listBurstKeys(notice)) {
      const count = this.count(key, nowMs);
      counts[key] = [count + 1, (count > 0 && counts[key]?.[1]) || nowMs + BURST.ms];
    }
    return true;
  }

  private count(key: string, nowMs: number): number {
    const [count = 0, untilMs = 0] = this.state.counts[key] ?? [];
    return untilMs > nowMs ? count : 0;
  }
}

function listBurstKeys({ news: { event, namespace }, general }: Notice): [alike: string, all: string] {
  return [toShortHash(event, namespace, general?.summary), toShortHash(namespace)];
}

function deleteWhere<T>(record: Record<string, T>, isSpent: (value: T, key: string) => boolean): void {
  for (const [key, value] of Object.entries(record)) if (isSpent(value, key)) delete record[key];
}
