import type { V1Pod } from "@kubernetes/client-node";
import { WATCH_LABEL } from "../../../proto/names.ts";
import type { StepNames } from "../../../proto/snapshot.ts";
import { POD } from "../../model/kinds.ts";
import { findOrigin } from "../../model/step-key.ts";
import { failOrLeave } from "../choices.ts";
import type { Engine } from "../engine.ts";
import { roleByName } from "../sidecars.ts";

/** Any pod that its author has labelled for the agent. */
export const labelled: Engine = {
  name: "pod",
  matches: { label: WATCH_LABEL },
  describe: (pod) => ({
    traits: {
      step: `pod/${pod.metadata?.uid}`,
      paused: false,
      names: nameStep(pod),
    },
    roleOf: (container) => roleByName(container, pod.spec?.containers ?? []),
  }),
  choose: failOrLeave,
  rules: [],
  kinds: [POD],
};

/** The pod is its own run, so nothing is left to guess. */
function nameStep({ metadata }: V1Pod): StepNames {
  const { template } = findOrigin({ metadata });
  return { template, step: template, source: "engine" };
}
