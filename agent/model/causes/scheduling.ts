import type { CauseClass } from "../../../proto/findings.ts";
import { quoted } from "../../base/text.ts";
import type { Finding } from "../finding.ts";
import { cause, type Words } from "./cause.ts";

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

export const noStorageClass = cause("ClaimUnbound/no-class", "definition", (name: string) => ({
  summary: `its claim gets no volume, because StorageClass "${name}" does not exist.`,
  fix: "Set storageClassName to one that kubectl get storageclass lists, and create the claim anew. Or create that class, or a PersistentVolume of it.",
  isStuck: true,
}));

export const noVolume = cause("ClaimUnbound/no-volume", "definition", (hasNoClass: boolean) => ({
  summary: `no PersistentVolume fits its claim, and ${hasNoClass ? "the claim has no StorageClass to make one" : "none is made for it"}.`,
  fix: "Set storageClassName to a class that provisions volumes, and create the claim anew. Or create a PersistentVolume that fits it.",
}));

export const volumeRefused = cause("ClaimUnbound/refused", "definition", () => ({
  summary: "the storage driver refuses to make the volume that its claim asks for.",
  fix: "Correct the claim's accessModes, size or storageClassName, as the driver says, and create it anew.",
  isStuck: true,
}));

export const provisioningFails = cause("ClaimUnbound/driver", "infrastructure", () => ({
  summary: "the storage driver has failed to make a volume for its claim.",
  fix: "The driver tries again. If this lasts, give its error to whoever runs the cluster's storage.",
}));

export const awaitsProvisioner = cause("ClaimUnbound/pending", "infrastructure", (driver: string | undefined) => ({
  summary: `its claim waits for ${driver ? `storage driver "${driver}"` : "the storage driver"} to make a volume.`,
  fix: "If this lasts, check that the driver runs.",
}));

const OUTLOOKS = {
  "room-is-coming": ["resources", "Wait: room is being made for it."],
  "claim-unbound": ["infrastructure", "If this lasts, kubectl describe pvc says why the claim has no volume."],
  "no-room": ["resources", "Wait for room, or add a node. Request less only if the step can do with less."],
  "no-neighbour": [
    "resources",
    "The pod that it must run beside, such as an affinity assistant, is on no node. If this lasts, look in the namespace's Events for what refuses that pod.",
  ],
  "node-unready": ["infrastructure", "Wait for a node that is ready and not being drained, or add one."],
  tainted: [
    "infrastructure",
    "A node that is starting loses its taint within minutes. If this lasts, give the step a toleration, or add a node.",
  ],
  unknown: ["resources", "If this lasts, look into what the scheduler names."],
  "too-large": [
    "resources",
    "No node would fit even if it were empty. Add one that does, or correct what the step asks for.",
  ],
  "never-fits": [
    "definition",
    "No node would fit even if it were empty. Add one that does, or correct what the step asks for.",
  ],
  "no-topology": [
    "definition",
    "Set topologyKey in its topologySpreadConstraints to a label that the nodes have, or label the nodes.",
  ],
  "stays-tainted": [
    "infrastructure",
    "kubectl describe nodes shows the taints. Mend a node that is not ready, give the step a toleration for a taint that is meant to stay, or add a node.",
  ],
} satisfies Record<string, [CauseClass, fix: string]>;

export type Outlook = keyof typeof OUTLOOKS;

const HOPELESS: Outlook[] = ["too-large", "never-fits", "no-topology", "stays-tainted"];

/** `wayOut` is how the step can request less at no cost to itself. */
export function unschedulable(said: string | undefined, outlook: Outlook, wayOut?: string): Finding {
  const [causeClass, usual] = OUTLOOKS[outlook];
  const isStuck = HOPELESS.includes(outlook);
  const fix = wayOut ? `${isStuck ? "" : "It can wait for room, but it reserves more than it uses. "}${wayOut}` : usual;
  const words = (why: string | undefined, ..._facts: unknown[]): Words => ({
    summary: `no node can take its pod: ${why}.`,
    fix,
    isStuck,
  });
  const finding = cause("Unschedulable", causeClass, words)(said, outlook, !!wayOut);
  return { ...finding, outward: () => ({ summary: "no node can take its pod.", fix: usual }) };
}
