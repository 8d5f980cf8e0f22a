import { NODES, PODS } from "../../../base/resources.ts";
import type { Source } from "../source.ts";

/** Every other source follows the pods that this one finds, so the agent starts its `PodFeed` before them. */
export const pods: Source = {
  facts: {},
  rights: () => [
    { verbs: ["get", "list", "watch"], resource: PODS, vital: true, lost: "everything: the agent sees no pod" },
    { verbs: ["get"], resource: NODES, scopes: [undefined], lost: "the node's age, for the warm-up" },
  ],
};
