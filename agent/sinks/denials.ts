import { doubling, jitter } from "../base/backoff.ts";
import { type Clock, MINUTE, SECOND } from "../base/clock.ts";
import { type Failure, isForbidden, isKindMissing, isNamespaceEnding } from "../kube/reply.ts";
import type { Log } from "./log/log.ts";

const LOSSES = {
  "our-result": "findings go to the pod's annotation, as our task result cannot be written",
  "executors-result": "progress goes to the pod's annotation, as the executor's task result cannot be patched",
  annotation: "pods cannot be annotated",
  event: "Events cannot be created",
};

export type Route = keyof typeof LOSSES;

/** A denial that no write has met for so long is of no more interest. */
const FORGOTTEN_AFTER_MS = 10 * MINUTE;

interface Denial {
  route: Route;
  sentence: string;
  count: number;
  until: number;
}

export function isDenial(failure: Failure): boolean {
  return (isForbidden(failure) && !isNamespaceEnding(failure)) || isKindMissing(failure);
}

/** Remembers, by namespace, which ways of reporting are forbidden or not installed, and when to try them again. */
export class Denials {
  private readonly denials = new Map<string, Denial>();

  constructor(
    private readonly clock: Clock,
    private readonly log: Log,
  ) {}

  get sentences(): string[] {
    return this.current().map((denial) => denial.sentence);
  }

  count(route: Route): number {
    return this.current().filter((denial) => denial.route === route).length;
  }

  /** When the route may be tried again. Nothing, if that is now. */
  until(route: Route, namespace: string): number | undefined {
    const until = this.denials.get(`${route}/${namespace}`)?.until ?? -Infinity;
    return until > this.clock.now() ? until : undefined;
  }

  /** Returns whether the failure concerns the whole namespace. */
  note(route: Route, namespace: string, failure: Failure): boolean {
    if (!isDenial(failure)) return false;
    if (this.until(route, namespace) !== undefined) return true;
    this.forgetOld();
    const key = `${route}/${namespace}`;
    const count = (this.denials.get(key)?.count ?? 0) + 1;
    const cause = isKindMissing(failure) ? "the CRD is not installed" : failure.message;
    const sentence = `in namespace ${namespace}, ${LOSSES[route]} (${cause})`;
    const until = this.clock.now() + jitter(doubling(count, 10 * SECOND, 2 * MINUTE));
    this.denials.set(key, { route, sentence, count, until });
    const fields = { namespace, route, detail: sentence };
    if (count === 1) this.log.writeState(key, "warn", fields, "a way of reporting is closed");
    return true;
  }

  lift(route: Route, namespace: string): void {
    const key = `${route}/${namespace}`;
    if (!this.denials.delete(key)) return;
    this.log.writeState(key, "info", { namespace, route }, "a way of reporting is open again");
  }

  private current(): Denial[] {
    this.forgetOld();
    return [...this.denials.values()];
  }

  private forgetOld(): void {
    const now = this.clock.now();
    for (const [key, { until }] of this.denials) if (now - until > FORGOTTEN_AFTER_MS) this.denials.delete(key);
  }
}
