import type { ContainerUsage, PodUsage } from "../../proto/usage.ts";
import { ENGINES } from "./index.ts";

/** Leaves out the containers that the engine adds, which a step's author does not size. */
export function usersContainers({ containers, owner }: PodUsage): ContainerUsage[] {
  const engine = ENGINES.find(({ kinds }) => kinds.some(({ name }) => name === owner?.kind));
  return containers.filter(
    ({ name, role }) => role !== "helper" && !(role === "init" && engine?.ownInitContainers?.includes(name)),
  );
}
