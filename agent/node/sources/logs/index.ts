import type { Config } from "../../../../proto/config.ts";
import { STEP_LOGS } from "../../../../proto/history.ts";
import { wantsLogs } from "../../../model/policy.ts";
import type { PodState } from "../../core/pod-state.ts";
import type { Reader, Source, SourceContext } from "../source.ts";
import { checkPodLogs } from "./check.ts";

/** A pod's annotation can ask for its logs, so this holds even while `history.logs` is false. */
const mayKeepLogs = ({ history, readPodLogs }: Config): boolean => history.enabled && readPodLogs;

export const logs: Source = {
  facts: {},
  mounts: ["logs"],
  rights: (config) =>
    mayKeepLogs(config) ? [{ verbs: ["create"], resource: STEP_LOGS, lost: "the logs of failed steps" }] : [],
  checks: checkPodLogs,
  start: (context) => (mayKeepLogs(context.config) && context.recorderLease ? [onDemand(context)] : []),
};

/** Loads the keeper when the first pod wants its logs kept, so that an agent with logs off never holds its code. */
function onDemand(context: SourceContext): Reader {
  const { config, sinks } = context;
  const waiting = new Set<PodState>();
  let keeper: Required<Pick<Reader, "review" | "flush" | "stop">> & { follows(uid: string): boolean };
  let loading: Promise<void> | undefined;
  const load = async (): Promise<void> => {
    keeper = new (await import("./log-keeper.ts")).LogKeeper(context);
    for (const state of waiting) keeper.review(state);
    waiting.clear();
  };
  return {
    review(state): void {
      const { pod } = state;
      if (!wantsLogs(config, pod) && !keeper?.follows(pod.uid)) return;
      if (keeper) keeper.review(state);
      else waiting.add(state);
      loading ??= load().catch((error) => sinks.onFault(error, pod));
    },
    flush: async () => loading?.then(() => keeper?.flush()),
    stop: () => void loading?.then(() => keeper?.stop()),
  };
}
