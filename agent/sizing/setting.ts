import { TIES } from "../../proto/snapshot.ts";
import type { ContainerUsage, PodUsage, Resources } from "../../proto/usage.ts";
import { EPHEMERAL_STORAGE } from "../model/disk.ts";

/** What a container's pod and node mean for its sizes, as numbers that can be stored beside its figures. */

/** The rest of a node is left to its DaemonSets. */
const NODE_SHARE = 0.8;

/** Each is one bit of a stored number, so a new one goes at the end. `ties-known`: the agent has looked for ties. */
export const TRAITS = [
  "init",
  "in-turn",
  "best-effort",
  "pod-level",
  "ties-known",
  ...TIES,
  "other-resources",
] as const;
export type Trait = (typeof TRAITS)[number];

/** How a pod's engine has laid it out. */
export interface PodLayout {
  /** Those that the step's author sizes, without those that the engine adds. */
  containers: ContainerUsage[];
  /** Its main containers start together, but work one after another. */
  isInTurn: boolean;
}

type Setting = Record<`${"room" | "podLimit" | "engineLimit"}${"Bytes" | "Cores"}` | "traits", number>;

export function hasTrait({ traits }: { traits: number }, trait: Trait): boolean {
  return (traits & (1 << TRAITS.indexOf(trait))) !== 0;
}

/** Ephemeral storage does not count, since totals hold its sizes. */
function hasOtherResources({ otherResources }: ContainerUsage): boolean {
  const { requests, limits, claims } = otherResources ?? {};
  return !!claims?.length || Object.keys({ ...requests, ...limits }).some((name) => name !== EPHEMERAL_STORAGE);
}

export function describeSetting(pod: PodUsage, container: ContainerUsage, layout: PodLayout): Setting {
  const { containers, podResources, node } = pod;
  const engines = containers.filter((each) => each.role !== "init" && !layout.containers.includes(each));
  const sum = (which: "requests" | "limits", unit: keyof Resources): number =>
    engines.reduce((total, each) => total + (each[which][unit] ?? 0), 0);
  const room = (unit: keyof Resources): number => {
    const podLevel = podResources?.requests[unit] ?? podResources?.limits[unit] ?? Infinity;
    const most = Math.min(NODE_SHARE * (node?.[unit] ?? Infinity), podLevel);
    // Zero would stand for unknown.
    return most === Infinity ? 0 : Math.max(Number.EPSILON, most - sum("requests", unit));
  };
  const declaresNothing = ({ requests, limits }: ContainerUsage): boolean =>
    [requests, limits].every(({ memoryBytes, cpuCores }) => !memoryBytes && !cpuCores);
  const traits: (Trait | false | undefined)[] = [
    container.role === "init" && "init",
    container.role === "main" && layout.isInTurn && "in-turn",
    podResources ? "pod-level" : containers.every(declaresNothing) && "best-effort",
    container.ties && "ties-known",
    ...(container.ties ?? []),
    hasOtherResources(container) && "other-resources",
  ];
  return {
    roomBytes: room("memoryBytes"),
    roomCores: room("cpuCores"),
    podLimitBytes: podResources?.limits.memoryBytes ?? 0,
    podLimitCores: podResources?.limits.cpuCores ?? 0,
    engineLimitBytes: sum("limits", "memoryBytes"),
    engineLimitCores: sum("limits", "cpuCores"),
    traits: TRAITS.reduce((bits, trait, index) => (traits.includes(trait) ? bits | (1 << index) : bits), 0),
  };
}
