import type { ContainerSnapshot, Role } from "../../proto/snapshot.ts";
import { readerFor } from "../engines/readers.ts";
import { containerFailed, type Exit, oomKilled, startError } from "../model/causes/exits.ts";
import type { Finding } from "../model/finding.ts";
import type { RunPod } from "../model/run.ts";

/** When the work fails, the engine ends the helpers and sidecars, and their exit codes are only the echo. */
const BLAME: Role[] = ["init", "main", "helper", "sidecar", "native-sidecar"];

/** The container that failed first. Of those that ended within one second, it is the first in the spec. */
export function firstExit({ snapshot, containers }: RunPod): Exit | undefined {
  const endOf = ({ name }: ContainerSnapshot): number => containers[name]?.endedMs ?? 0;
  const echo = readerFor({ name: snapshot.owner?.kind ?? "" })?.echo;
  const [first] = snapshot.containers
    // The kubelet invents this ending for a container that never started.
    .filter(({ exitCode, reason }) => exitCode && reason !== "ContainerStatusUnknown")
    .filter(({ name }) => !echo?.test(containers[name]?.endMessage ?? ""))
    .sort((a, b) => BLAME.indexOf(a.role) - BLAME.indexOf(b.role) || endOf(a) - endOf(b));
  return first && { container: first.name, code: first.exitCode ?? 0, reason: first.reason };
}

export function exitCause({ container, code, reason }: Exit, pod: RunPod | undefined): Finding {
  const { role, obstacle } = pod?.snapshot.containers.find(({ name }) => name === container) ?? {};
  if (reason === "StartError") return startError(container, role === "init", code, obstacle);
  return (reason === "OOMKilled" ? oomKilled : containerFailed)(container, role === "init", code);
}
