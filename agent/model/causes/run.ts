import { plural } from "../../base/text.ts";
import { cause, discloseFirst } from "./cause.ts";

/** What holds up or has ended a run, in any engine. Each engine's own are in its folder, in `causes.ts`. */

/** What can run out of time. The engines name theirs, as in `{ what: "the run", setting: "its timeouts" }`. */
export interface Timer {
  what: string;
  /** The kind of limit, if it is not a timeout. */
  limit?: "deadline";
  setting: string;
}

export const POD_DEADLINE: Timer = {
  what: "its pod",
  limit: "deadline",
  setting: "the step's timeout or activeDeadlineSeconds",
};

export const timedOut = cause(
  "TimedOut",
  "step",
  ({ what, limit, setting }: Timer, allowed?: string) => ({
    summary: `${what} reached its ${limit ?? "timeout"}${allowed ? ` of ${allowed}` : ""}.`,
    fix: fixForTimeout(setting),
  }),
  ([timer]) => [timer],
);

export const ranOutOfTime = cause(
  "TimedOut/unknown-limit",
  "step",
  ({ what, setting }: Timer) => ({
    summary: `${what} ran out of time.`,
    fix: fixForTimeout(setting),
  }),
  discloseFirst,
);

function fixForTimeout(setting: string): string {
  return `Find out what took the time. If the work needs longer, raise ${setting}.`;
}

export const stopped = cause("Stopped", "cancelled", (kind: string, how?: string) => ({
  summary: `someone ${how ? `stopped the ${kind} (${how})` : `cancelled the ${kind}`}.`,
  fix: "Find out who stopped it, and why, before you run it again.",
}));

export const deletedEarly = cause("Stopped/deleted", "cancelled", (kind: string) => ({
  summary: `the ${kind} was deleted before it ended.`,
}));

/** `resume` is what lets a run go on. A queue such as Kueue holds runs in this way, and must not be overruled. */
export function fixForSuspension(resume: string): string {
  return `Ask whoever suspended it; a queue that did so resumes it by itself. To let it go on, ${resume}.`;
}

export const retryBackoff = cause("RetryBackoff", "step", () => ({
  summary: "an attempt has failed, and the next follows after a pause.",
}));

export const notStarted = cause("NotStarted", "infrastructure", () => ({
  summary: "its controller has started no step yet.",
}));

export const controllerSilent = cause("ControllerSilent", "infrastructure", (hasStatus: boolean) => ({
  summary: hasStatus
    ? "no step is under way, and its controller has neither started one nor ended the run."
    : "no controller has taken it up.",
  fix: "Check that the engine's controller runs, and that it watches this namespace and this run's labels.",
  isStuck: true,
}));

export const unexplained = cause("RunFailed/unknown", "infrastructure", () => ({
  summary: "it failed, and nothing is left to say why.",
}));

export const statusUnreadable = cause("StatusUnreadable", "infrastructure", (kind: string) => ({
  summary: `the ${kind} cannot be read, so this verdict is only that of the pods and reports that are left.`,
}));

export const podsOnly = cause("PodsOnly", "infrastructure", (engine: string, unseen: number) => ({
  summary: `${engine} keeps the run's own state, so this verdict is that of its pods${unseen > 0 ? `; ${describeUnseen(engine, unseen)}` : ""}.`,
}));

export function describeUnseen(engine: string, pods: number): string {
  return `only ${engine} knows the outcome of ${plural(pods, "pod")} that can no longer be seen`;
}
