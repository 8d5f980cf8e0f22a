import type { FactName } from "../../proto/observation.ts";
import { SECOND } from "../base/clock.ts";
import { engineOf } from "../engines/index.ts";
import { byGravity } from "../node/findings.ts";
import { isLive } from "../node/pod.ts";
import type { PodState, Tracked } from "../node/pod-state.ts";
import { type Case, type Circumstances, type Ruling, refuse, waitToRead } from "./case.ts";
import { DELAYS, endsAt, type Guard, PROTECTIONS } from "./guards.ts";

/** How old a reading may be when a pod is ended on it. */
const FRESH_MS = 15 * SECOND;

const URGENCY = { act: 0, wait: 1, refuse: 2 };

/** What to do about a pod, given its findings. Returns nothing where no finding raises the question. */
export function decide(state: Readonly<PodState>, circumstances: Circumstances): Ruling | undefined {
  if (!isLive(state.pod) || state.gone) return undefined;
  const rulings = [...state.tracked.values()].flatMap((tracked) => rule(state, tracked, circumstances) ?? []);
  const [first] = rulings.sort(
    ({ decision: a }, { decision: b }) => URGENCY[a.verdict] - URGENCY[b.verdict] || byGravity(a, b),
  );
  return (
    first && {
      decision: first.decision,
      wakeAt: Math.min(...rulings.map((ruling) => ruling.wakeAt ?? Infinity)),
      needs: rulings.flatMap((ruling) => ruling.needs ?? []),
    }
  );
}

function rule(state: Readonly<PodState>, tracked: Tracked, circumstances: Circumstances): Ruling | undefined {
  const { reason, finding, suspicion, standingSince } = tracked;
  if (!finding || !suspicion) return undefined;
  const { standing, spared } = suspicion;
  if (circumstances.config.rules[reason].action !== "end") {
    return standing && refuse(reason, "report-only", `rules.${reason}.action is report`);
  }
  if (!standing || standingSince === undefined) return spared && refuse(reason, spared.code, spared.why);
  return ruleOn({ ...circumstances, state, reason, suspicion, standing, standingSince });
}

function ruleOn(c: Case): Ruling {
  const { state, reason, standing } = c;
  const protection = firstObjection(PROTECTIONS, c);
  if (protection) return protection;

  const budget = c.config.limits.evictionsPerStep;
  const choice = engineOf(state.pod).choose({
    pod: state.pod,
    facts: state.facts,
    standing,
    evicted: evicted(c),
    budget,
  });
  if ("needs" in choice) return waitToRead(reason, [choice.needs]);
  if ("refuse" in choice) return refuse(reason, choice.refuse, choice.why);

  const { remedy, why } = choice;
  const rehearsal = { verdict: "refuse", reason, code: "dry-run", remedy, why: `this is a dry run; ${why}` } as const;
  // A dry run leaves the pod as it is, and would otherwise read its evidence again for ever.
  if (c.dryRun && c.now >= endsAt(c) && Bun.deepEquals(state.decision, rehearsal)) return { decision: rehearsal };

  const delay = firstObjection(DELAYS, c);
  if (delay) return delay;

  const stale = [c.suspicion.evidence, choice.evidence].filter((name) => isStale(c, name)) as FactName[];
  if (stale.length > 0) return waitToRead(reason, stale);
  return { decision: c.dryRun ? rehearsal : { verdict: "act", reason, remedy, why } };
}

function firstObjection(guards: readonly Guard[], c: Case): Ruling | undefined {
  for (const guard of guards) {
    const ruling = guard(c);
    if (ruling) return ruling;
  }
  return undefined;
}

/** The pod's own entry is left out: it is made before the eviction, which may then not have happened. */
function evicted({ state, node }: Case): number {
  const uids = new Set([...(node.ledger.evictions[state.pod.step] ?? []), ...(state.facts.evictions?.value ?? [])]);
  uids.delete(state.pod.uid);
  return uids.size;
}

/** The reading that began the wait cannot also end it. */
function isStale(c: Case, name: FactName | undefined): boolean {
  if (name === undefined) return false;
  const at = c.state.facts[name]?.at ?? -Infinity;
  return at < endsAt(c) || at <= c.standingSince || c.now - at > FRESH_MS;
}
