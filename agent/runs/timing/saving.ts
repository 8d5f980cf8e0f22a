import { plural } from "../../base/text.ts";
import { formatSeconds } from "../../base/units.ts";
import type { Course } from "../../model/course.ts";
import type { Phase } from "../../model/phase.ts";
import { keyRow, nameRow } from "./chart.ts";
import type { Leg, Placed, Schedule } from "./schedule.ts";
import { addSeconds, findHighest } from "./spans.ts";
import type { Saving, Span } from "./types.ts";

const MOST_TRIED = 5;
const LEAST_SECONDS = 3;
/** A setting is easier to change than a step's own code, so the work is named only if no setting saves this share. */
const LEAST_SHARE = 0.1;

/** A step waits for its turn, and its node pulls its image, even if its first attempt succeeds. */
const PAID_ONCE: Phase[] = ["queue", "suspended", "pull"];

type Known = Exclude<Phase, "unknown">;

/** `what` has the detail in quotes, or is empty. */
const WORDS: Record<Known, { went(what: string): string; fix: string }> = {
  suspended: {
    went: (what) => `a suspension${what && ` (${what})`}`,
    fix: "Resume it sooner, or move the pause beside other steps.",
  },
  backoff: {
    went: () => "failed attempts and back-off",
    fix: "Remove the cause of the failures, or shorten the back-off.",
  },
  queue: {
    went: (what) => `waiting for ${what || "a turn"}`,
    fix: "Allow more at once, or start the run when fewer others compete. Hold a lock around as few steps as you can.",
  },
  controller: {
    went: () => "the controller's own delay",
    fix: "Join short steps into one, and check whether the controller is overloaded.",
  },
  scheduling: {
    went: () => "waiting for a node",
    fix: "Keep spare room on the nodes that it can use, raise its priority, or see in stepwarden usage whether it requests too much.",
  },
  sandbox: {
    went: () => "mounting volumes and setting up the sandbox",
    fix: "Mount fewer volumes, and set fsGroupChangePolicy: OnRootMismatch where a large one has an fsGroup.",
  },
  pull: {
    went: (what) => `pulling ${what || "an image"}`,
    fix: "Make the image smaller, serve it from a nearer registry, or pull it onto the nodes beforehand.",
  },
  startup: {
    went: (what) => `starting ${what || "containers"}`,
    fix: "Use fewer containers and quicker probes, and check whether the node is overloaded.",
  },
  init: {
    went: (what) => `init container ${what}`,
    fix: "Let it fetch less, or build what it prepares into the image.",
  },
  work: {
    went: () => "the work",
    fix: "Split it into steps that run side by side, or see in stepwarden usage whether it is short of CPU.",
  },
  upload: {
    went: (what) => (what ? `waiting for ${what} to stop` : "saving outputs"),
    fix: "Save fewer outputs, and let sidecars stop at once on SIGTERM.",
  },
};

/** What one change would do away with. */
interface Target {
  key: string;
  phase: Phase;
  detail?: string;
}

/** Tries the largest items of the critical path, and finds how much sooner the whole run would end without each. */
export function findSaving(schedule: Schedule, path: Leg[], fixes: Course["fixes"] = {}): Saving | undefined {
  const items = path.flatMap(({ step, spans }) => spans.map((span) => ({ ...span, step, target: aim(span, step) })));
  const groups = [...Map.groupBy(items, ({ target }) => target.key).values()].sort(
    (a, b) => addSeconds(b) - addSeconds(a),
  );
  const end = schedule.endWithout(() => false);
  const findBest = (isWork: boolean): { own: typeof items; seconds: number } | undefined => {
    const tried = groups
      .filter(([first]) => first?.target.phase !== "unknown" && (first?.target.phase === "work") === isWork)
      .slice(0, MOST_TRIED)
      .map((own) => {
        const sooner = end - schedule.endWithout((span, step) => aim(span, step).key === own[0]?.target.key);
        return { own, seconds: Math.min(addSeconds(own), sooner + addSeconds(own.filter(({ step }) => !step))) };
      });
    return findHighest(tried, ({ seconds }) => seconds);
  };
  const [setting, work] = [findBest(false), findBest(true)];
  const isWorthIt = setting && setting.seconds >= Math.min(addSeconds(items) * LEAST_SHARE, work?.seconds ?? 0);
  const best = isWorthIt && setting.seconds >= LEAST_SECONDS ? setting : work;
  // An unknown stretch that is longer may hide a better change.
  if (!best?.own[0] || best.seconds < LEAST_SECONDS) return undefined;
  if (addSeconds(items.filter(({ phase }) => phase === "unknown")) > addSeconds(best.own)) return undefined;
  const { detail } = best.own[0].target;
  const phase = best.own[0].target.phase as Known;
  const steps = [...new Map(best.own.flatMap(({ step }) => (step ? [[keyRow(step), step]] : []))).values()];
  const hasOwnTime = best.own.some(({ step }) => !step);
  const only = steps.length === 1 && steps[0] ? nameRow(steps[0]) : undefined;
  const place = only ? ` in ${only}` : `, over ${plural(steps.length, "step")}`;
  const where = steps.length === 0 ? "" : hasOwnTime ? `${place} and at the run's end` : place;
  const [saved, took] = [best.seconds, addSeconds(best.own)].map(formatSeconds);
  const amount = saved === took ? `${saved}, which` : `${saved} of the ${took} that`;
  return {
    ...{ phase, step: hasOwnTime ? undefined : only, seconds: best.seconds },
    summary: `Up to ${amount} went to ${WORDS[phase].went(detail ? `"${detail}"` : "")}${where}.`,
    fix: fixes[phase] ?? WORDS[phase].fix,
  };
}

function aim({ phase, detail }: Span, step: Placed | undefined): Target {
  const row = step ? keyRow(step) : "";
  const isWasted = step?.isRetried && !PAID_ONCE.includes(phase);
  if (phase === "backoff" || isWasted) return { key: `backoff ${row}`, phase: "backoff" };
  if (phase === "work") return { key: `work ${row}`, phase };
  if (phase === "scheduling" || phase === "controller") return { key: phase, phase };
  return { key: `${phase} ${detail}`, phase, detail };
}
