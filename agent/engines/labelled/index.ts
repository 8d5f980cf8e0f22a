import type { V1Pod } from "@kubernetes/client-node";
import { WATCH_LABEL } from "../../../proto/names.ts";
import type { Description, Engine } from "../../core/engine.ts";
import { failOrLeave } from "../choices.ts";
import { roleByName } from "../sidecars.ts";

export const labelled: Engine = {
  name: "pod",
  claims: (pod: V1Pod): boolean => pod.metadata?.labels?.[WATCH_LABEL] === "true",
  describe: (pod: V1Pod): Description => ({
    step: `pod/${pod.metadata?.uid}`,
    paused: false,
    roleOf: (container) => roleByName(container, pod.spec?.containers ?? []),
  }),
  choose: failOrLeave,
};
