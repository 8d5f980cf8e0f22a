import type { Reported } from "../../proto/journal.ts";
import type { Next } from "../base/chore.ts";
import type { Clock } from "../base/clock.ts";
import type { Call } from "../kube/call.ts";
import { type Failure, isTransient, type Reply } from "../kube/reply.ts";
import type { Lane, WriteQueue } from "../kube/write-queue.ts";
import type { Marks } from "../observe/marks.ts";
import type { Denials, Route } from "./denials.ts";
import type { Log } from "./log.ts";
import type { Metrics } from "./metrics.ts";

/** What everything that writes to the API server is given. */
export interface Outlet {
  node: string;
  clock: Clock;
  queue: WriteQueue;
  denials: Denials;
  log: Log;
  metrics: Metrics;
  marksOf(uid: string): Marks | undefined;
  record(entry: Reported): void;
}

export interface Way {
  route: Route;
  namespace: string;
  lane: Lane;
  rank?: number;
}

/** Queues a call by a route that may be closed. Resolves to nothing if it was not sent. */
export async function sendBy<T>(
  { queue, denials, log }: Outlet,
  { route, namespace, lane, rank }: Way,
  prepare: () => Call | undefined,
): Promise<Reply<T> | undefined> {
  const isOpen = (): boolean => denials.until(route, namespace) === undefined;
  if (!isOpen()) return undefined;
  let call: Call | undefined;
  const prepareIfOpen = (): Call | undefined => {
    call = isOpen() ? prepare() : undefined;
    return call;
  };
  const reply = await queue.submit<T>(lane, prepareIfOpen, rank);
  if (reply?.ok && call?.verb !== "get") denials.lift(route, namespace);
  if (reply?.ok === false && !denials.note(route, namespace, reply) && !isExpected(reply)) {
    log.write("warn", { namespace, route, detail: reply.message }, "a write failed", `${route} ${reply.status}`);
  }
  return reply;
}

/** What follows a write that has no fallback. Any other failure means that its object is gone. */
export function sequelOf({ denials }: Outlet, way: Way, reply: Reply | undefined): Next {
  if (reply?.ok === false && isTransient(reply)) return "retry";
  return (reply?.ok ? undefined : denials.until(way.route, way.namespace)) ?? "done";
}

export function soonest(...nexts: Next[]): Next {
  if (nexts.includes("retry")) return "retry";
  const times = nexts.filter((next) => typeof next === "number");
  return times.length > 0 ? Math.min(...times) : "done";
}

/** Objects come and go, and the watch reports an outage. */
function isExpected({ status, message }: Failure): boolean {
  return status === 0 || status === 404 || status === 409 || (status === 422 && message.includes("metadata.uid"));
}
