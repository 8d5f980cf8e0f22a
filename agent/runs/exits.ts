import type { LogEnd, PlacedComplaint } from "../../proto/log-end.ts";
import { USAGE_ANNOTATION } from "../../proto/names.ts";
import type { ContainerSnapshot, Role } from "../../proto/snapshot.ts";
import { readerFor } from "../engines/readers.ts";
import { containerFailed, type Exit, nameContainer, oomKilled, startError } from "../model/causes/exits.ts";
import type { Finding } from "../model/finding.ts";
import { parsePodUsage } from "../model/parse-usage.ts";
import { STOPPED_EXITS } from "../model/pod.ts";
import type { RunPod } from "../model/run.ts";
import { listSeenFull, readSurroundings } from "./surroundings.ts";

export type ReadLog = (pod: RunPod, container: string) => LogEnd | undefined;

const SIGBUS_EXIT = 135;
/** With no shell above it, a program dies of the signal without a word. */
const SILENT_BUS_ERROR: PlacedComplaint = { kind: "bus-error", isLast: true };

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

/** How a container that now cannot start had failed when it last ran. */
export function exitBeforeRestart({ snapshot }: RunPod, container: string | undefined): Exit | undefined {
  const { name = "", state, previous } = snapshot.containers.find((each) => each.name === container) ?? {};
  if (state !== "waiting" || !previous?.exitCode || /^(StartError|ContainerStatusUnknown)$/.test(previous.reason ?? ""))
    return undefined;
  return { container: name, code: previous.exitCode, reason: previous.reason };
}

/** What the log and the spec agree on, or else the bare exit. */
export function exitCause({ container, code, reason }: Exit, pod: RunPod | undefined, log?: ReadLog): Finding {
  const { role, obstacle, memoryLimit } = pod?.snapshot.containers.find(({ name }) => name === container) ?? {};
  if (reason === "StartError") return startError(container, role === "init", code, obstacle);
  if (reason === "OOMKilled") return oomKilled(container, role === "init", code);
  const bare = containerFailed(container, role === "init", code);
  const setup = pod?.containers[container]?.setup;
  const end = pod && log?.(pod, container);
  const complaint = end?.complaint ?? (code === SIGBUS_EXIT ? SILENT_BUS_ERROR : undefined);
  if (!setup || STOPPED_EXITS.includes(code)) return bare;
  const who = nameContainer(container, role === "init");
  const limit = memoryLimit ?? pod?.snapshot.memoryLimit;
  const fullVolumes = parsePodUsage(pod?.annotations[USAGE_ANNOTATION])?.pod.fullVolumes;
  const failure = { who, code, memoryLimit: limit, setup, fullVolumes };
  const reading = complaint && readSurroundings({ ...failure, complaint });
  const left = listSeenFull(failure).find(({ stayedFull }) => stayedFull)?.cause;
  const cause = reading?.cause ?? left;
  if (!cause) return bare;
  if (!reading && (!end || end.isEmpty)) return cause;
  // A program may say more after a refused write, but a volume that is still full bears the complaint out.
  if (reading?.isCertain && (complaint?.isLast || cause.key === left?.key)) return cause;
  return { ...bare, details: [`Possibly related: ${cause.summary} If so: ${cause.fix}`] };
}
