import type { Config } from "../../../proto/config.ts";
import { EVENTS, PODS } from "../../base/resources.ts";
import type { Right } from "../../kube/rights.ts";

export function sinkRights(config: Config): Right[] {
  const { hold, namespaces } = config;
  const lost = "findings and progress in pods' annotations";
  const nodeEvents: Right = { verbs: ["create"], resource: EVENTS, scopes: ["default"], lost: "Events on the Node" };
  return [
    { verbs: ["patch"], resource: PODS, vital: hold.enabled, lost },
    {
      verbs: ["create"],
      resource: EVENTS,
      lost: "Events, explain for most deleted pods, and evicting some engines' pods",
    },
    ...(namespaces.length === 0 || namespaces.includes("default") ? [] : [nodeEvents]),
  ];
}
