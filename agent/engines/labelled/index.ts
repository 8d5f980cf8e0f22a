import { WATCH_LABEL } from "../../../proto/names.ts";
import { POD } from "../../model/kinds.ts";
import { failOrLeave } from "../choices.ts";
import type { Engine } from "../engine.ts";
import { roleByName } from "../sidecars.ts";
import { templateName } from "../template-name.ts";

/** Any pod that its author has labelled for the agent. */
export const labelled: Engine = {
  name: "pod",
  matches: { label: WATCH_LABEL },
  describe: (pod) => ({
    traits: {
      step: `pod/${pod.metadata?.uid}`,
      paused: false,
      names: { template: templateName(pod.metadata?.name), step: templateName(pod.metadata?.name) },
    },
    roleOf: (container) => roleByName(container, pod.spec?.containers ?? []),
  }),
  choose: failOrLeave,
  rules: [],
  kinds: [POD],
};
