import type { PodUsage } from "../../proto/usage.ts";
import type { PodLayout } from "../sizing/setting.ts";
import { ENGINES } from "./index.ts";

export function findPodLayout({ containers, owner }: PodUsage): PodLayout {
  const engine = ENGINES.find(({ kinds }) => kinds.some(({ name }) => name === owner?.kind));
  return {
    containers: containers.filter(({ name, role }) => role !== "helper" && !engine?.ownContainers?.[role]?.test(name)),
    isInTurn: !!engine?.runsContainersInTurn,
  };
}
