import { doubling, jitter } from "../../base/backoff.ts";
import { type Clock, MINUTE, SECOND } from "../../base/clock.ts";
import type { Log } from "../../base/log.ts";
import { type Failure, isForbidden, isKindMissing, isNamespaceEnding } from "../../kube/reply.ts";

/** One way of writing to the API server, which RBAC can close for a namespace. */
export interface Route {
  name: string;
  /** What the user loses while it is closed. */
  loss: string;
  /** What goes to the pod's annotation instead, if the route has that fallback. */
  fallback?: "finding" | "progress";
}

export const ANNOTATION_ROUTE: Route = { name: "annotation", loss: "pods cannot be annotated" };
export const EVENT_ROUTE: Route = { name: "event", loss: "Events cannot be created" };

/** A denial is forgotten if no write has run into it for this long. */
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

  /** One entry for each namespace in which a route is closed. */
  get closed(): Route[] {
    return this.current().map((denial) => denial.route);
  }

  /** When the route may be tried again. Nothing, if that is now. */
  until(route: Route, namespace: string): number | undefined {
    const until = this.denials.get(`${route.name}/${namespace}`)?.until ?? -Infinity;
    return until > this.clock.now() ? until : undefined;
  }

  /** Returns whether the failure concerns the whole namespace. */
  note(route: Route, namespace: string, failure: Failure): boolean {
    if (!isDenial(failure)) return false;
    if (this.until(route, namespace) !== undefined) return true;
    this.forgetOld();
    const key = `${route.name}/${namespace}`;
    const count = (this.denials.get(key)?.count ?? 0) + 1;
    const cause = isKindMissing(failure) ? "the CRD is not installed" : failure.message;
    const sentence = `in namespace ${namespace}, ${route.loss} (${cause})`;
    const until = this.clock.now() + jitter(doubling(count, 10 * SECOND, 2 * MINUTE));
    this.denials.set(key, { route, sentence, count, until });
    const fields = { namespace, route: route.name, detail: sentence };
    if (count === 1) this.log.writeState(key, "warn", fields, "a way of reporting is closed");
    return true;
  }

  lift(route: Route, namespace: string): void {
    const key = `${route.name}/${namespace}`;
    if (!this.denials.delete(key)) return;
    this.log.writeState(key, "info", { namespace, route: route.name }, "a way of reporting is open again");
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
