import type { Reason } from "../../../proto/findings.ts";
import type { Reported } from "../../../proto/journal.ts";
import { PROGRESS_ANNOTATION } from "../../../proto/names.ts";
import type { PodSnapshot } from "../../../proto/snapshot.ts";
import type { Clock } from "../../base/clock.ts";
import type { OnFault } from "../../base/errors.ts";
import type { Log } from "../../base/log.ts";
import type { Next } from "../../base/reconciler.ts";
import type { Call } from "../../kube/call.ts";
import { type Failure, isMismatch, isNamespaceEnding, isTransient, type Reply } from "../../kube/reply.ts";
import type { Priority, WriteQueue } from "../../kube/write-queue.ts";
import type { WrittenFields } from "../../kube/written-fields.ts";
import type { AnyRule } from "../../model/rule.ts";
import type { PodState } from "../core/pod-state.ts";
import { type Denials, isDenial, type Route } from "./denials.ts";
import type { Metrics } from "./metrics/metrics.ts";
import type { ProgressStore, ReportStore } from "./stores.ts";

/** What everything that writes to the API server is given. */
export interface SinkContext {
  node: string;
  clock: Clock;
  queue: WriteQueue;
  denials: Denials;
  log: Log;
  metrics: Metrics;
  onFault: OnFault;
  ruleOf(reason: Reason): AnyRule | undefined;
  destinationsOf(pod: PodSnapshot): Destinations;
  writtenFieldsOf(uid: string): WrittenFields | undefined;
  record(entry: Reported): void;
}

/** Where findings and progress are written. A store comes first, and annotations are the fallback. */
export interface Destinations {
  progressAnnotation: string;
  reportStore?(sinks: SinkContext, state: PodState): ReportStore | undefined;
  progressStore?(sinks: SinkContext, state: PodState): ProgressStore | undefined;
}

export const POD_ANNOTATIONS: Destinations = { progressAnnotation: PROGRESS_ANNOTATION };

export interface WriteOptions {
  route: Route;
  namespace: string;
  priority: Priority;
  rank?: number;
  /** A key with which the call can be withdrawn from the queue. */
  owner?: object;
}

const CLOSED: Failure = { ok: false, status: 403, message: "the route is closed", causes: [] };

/** Queues a call. A closed route answers 403 at once. Resolves to nothing if `prepare` gave nothing. */
export async function sendByRoute<T>(
  { queue, denials, log }: SinkContext,
  { route, namespace, priority, rank, owner }: WriteOptions,
  prepare: () => Call | undefined,
): Promise<Reply<T> | undefined> {
  let isClosed = denials.until(route, namespace) !== undefined;
  if (isClosed) return CLOSED;
  let call: Call | undefined;
  const prepareIfOpen = (): Call | undefined => {
    isClosed = denials.until(route, namespace) !== undefined;
    call = isClosed ? undefined : prepare();
    return call;
  };
  const reply = await queue.submit<T>(priority, prepareIfOpen, rank, owner);
  if (isClosed) return CLOSED;
  if (reply?.ok && call?.verb !== "get") denials.lift(route, namespace);
  if (reply?.ok === false && !denials.note(route, namespace, reply) && !isExpected(reply)) {
    log.write(
      "warn",
      { namespace, route: route.name, detail: reply.message },
      "a write failed",
      `${route.name} ${reply.status}`,
    );
  }
  return reply;
}

/** When to send it again. Neither an outage nor a denial is final, and any other failure is. */
export function nextAttempt({ denials, clock }: SinkContext, options: WriteOptions, reply: Reply | undefined): Next {
  if (reply?.ok !== false) return "done";
  if (isTransient(reply)) return "retry";
  // Another pod's write may have opened the route since.
  return isDenial(reply) ? (denials.until(options.route, options.namespace) ?? clock.now()) : "done";
}

export function soonest(...nexts: Next[]): Next {
  if (nexts.includes("retry")) return "retry";
  const at = Math.min(...nexts.filter((next) => typeof next === "number"));
  return at < Infinity ? at : "done";
}

/** Not worth a log line: objects and namespaces come and go, and the watch already reports an outage. */
function isExpected(failure: Failure): boolean {
  return failure.status === 0 || isMismatch(failure) || isNamespaceEnding(failure);
}
