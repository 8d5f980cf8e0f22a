import { quoted } from "../../base/text.ts";
import { cause } from "./cause.ts";

/** Why a pod has no node. */

export const awaitsScheduler = cause("Scheduling", "infrastructure", () => ({
  summary: "no scheduler has placed its pod yet.",
}));

export const schedulingGated = cause("SchedulingGated", "resources", (gates: string[]) => ({
  summary: `the scheduling gate ${quoted(gates)} holds its pod back.`,
  fix: "The controller that set the gate lifts it. If this lasts, check that controller.",
}));

export const claimMissing = cause("ClaimMissing", "definition", (claim: string, isBeingDeleted: boolean) => ({
  summary: `claim "${claim}" ${isBeingDeleted ? "is being deleted" : "does not exist"}.`,
  fix: "Create the claim, or correct the step's reference.",
  isStuck: true,
}));

const OUTLOOKS = {
  "room-is-coming": "Wait: room is being made for it.",
  "claim-unbound": "If this lasts, kubectl describe pvc says why the claim has no volume.",
  "no-room": "Wait for room, or add a node. Request less only if the step can do with less.",
  unknown: "If this lasts, look into what the scheduler names.",
  "never-fits": "No node would fit even if it were empty. Add one that does, or correct what the step asks for.",
};

export type Outlook = keyof typeof OUTLOOKS;

export const unschedulable = cause("Unschedulable", "resources", (said: string | undefined, outlook: Outlook) => ({
  summary: `no node can take its pod: ${said}.`,
  fix: OUTLOOKS[outlook],
  isStuck: outlook === "never-fits",
}));
