import { MINUTE, SECOND } from "../../../base/clock.ts";
import { configFor } from "../../../model/policy.ts";
import { settingsOf } from "../../../model/rule.ts";
import { expectedAtWork } from "../../../rules/shared/at-work.ts";
import { stepIdle } from "../../../rules/step-idle.ts";
import type { PodState } from "../../core/pod-state.ts";
import type { Probe } from "../probe.ts";
import type { Source, SourceContext } from "../source.ts";
import { checkProc } from "./check.ts";
import type { SignsReader } from "./signs-reader.ts";

export const signs: Source<"signs"> = {
  facts: { signs: { origin: "the step's log and processes", retention: () => "sample" } },
  checks: checkProc,
  start: (context) => (context.config.usage.enabled ? [signsProbe(context)] : []),
};

/** Looks at quiet steps alone, and seldom. Its code is loaded for the first of them. */
function signsProbe(context: SourceContext): Probe<"signs"> {
  const { config, procDir } = context;
  const waitMs = ({ pod }: PodState): number => settingsOf(configFor(config, pod.namespace), stepIdle).reportAfterMs;
  const gapMs = (state: PodState): number => Math.min(MINUTE, Math.max(2 * SECOND, waitMs(state) / 5));
  const isReported = ({ tracked }: PodState): boolean =>
    tracked.values().some(({ reason, finding }) => finding && reason === stepIdle.reason);
  /** The agent has restarted, and would otherwise reword or drop the finding for want of this fact. */
  const isUrgent = (state: PodState): boolean => !state.facts.signs && isReported(state);
  let reader: Promise<SignsReader> | undefined;
  return {
    name: "signs",
    // Looking at a full node's processes in one go would hold up a raise.
    perSecond: procDir ? 50 : undefined,
    schedule: {
      topic(state) {
        const ids = expectedAtWork(state).map(({ id }) => id);
        const paces = ids.map((id) => state.facts.pace?.value[id ?? ""]);
        const isQuiet = paces.every((pace) => pace && pace.activity !== "busy");
        return ids.length > 0 && (isQuiet || isReported(state)) ? ids.join() : undefined;
      },
      gapMs(state, reads) {
        if (isUrgent(state)) return 0;
        // A log has the time of each line, so it can be read late. Traffic shows only between two reads.
        const mayWait = reads === 0 && !procDir && state.workingSince !== undefined;
        return mayWait ? waitMs(state) / 3 : gapMs(state) / 2;
      },
      gridMs: (state) => (isUrgent(state) ? 0 : gapMs(state)),
    },
    async read(state) {
      reader ??= import("./signs-reader.ts").then(({ SignsReader }) => new SignsReader(context));
      return (await reader).read(state, { waitMs: waitMs(state), gapMs: gapMs(state), isReported: isReported(state) });
    },
  };
}
