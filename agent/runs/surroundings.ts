import type { ComplaintKind, Place, PlacedComplaint } from "../../proto/log-end.ts";
import type { FullVolume } from "../../proto/usage.ts";
import { parseSize } from "../base/units.ts";
import * as causes from "../model/causes/surroundings.ts";
import type { Finding } from "../model/finding.ts";
import { DEFAULT_SHM_BYTES, isWithin, type Mount, type Setup, SHM } from "../model/setup.ts";

/** A container that has failed, with what its log complains of. */
export interface Failure {
  who: string;
  code: number;
  memoryLimit?: string;
  setup: Setup;
  complaint: PlacedComplaint;
  /** What an agent saw full. */
  fullVolumes?: FullVolume[];
}

/** `isCertain`: the spec leaves no other reading of the complaint. */
export interface Reading {
  cause: Finding;
  isCertain: boolean;
}

export interface SeenFull extends Pick<FullVolume, "stayedFull"> {
  path: string;
  cause: Finding;
}

const CANNOT_EXECUTE = 126;
const MOST_HEAP_PERCENT = 75;

const certain = (cause: Finding): Reading => ({ cause, isCertain: true });

const READERS: Record<ComplaintKind, (failure: Failure) => Reading | undefined> = {
  "shm-full": (failure) => sharedMemory(failure, true),
  // A mapped file that has shrunk gives the same signal.
  "bus-error": (failure) => sharedMemory(failure, failure.setup.namesShm),
  "no-space": noSpace,
  "no-temp-folder": readOnly,
  "read-only": readOnly,
  denied,
  "java-heap": javaHeap,
  "java-metaspace": (failure) => heap(failure, "Java metaspace", /Metaspace/, "-XX:MaxMetaspaceSize"),
  "java-direct": (failure) => heap(failure, "Java direct memory", /Direct/, "-XX:MaxDirectMemorySize"),
  "node-heap": (failure) => heap(failure, "JavaScript heap", /^--max/, "--max-old-space-size in NODE_OPTIONS"),
  "dotnet-heap": ({ who }) => certain(causes.heapUnset(who, ".NET heap", "DOTNET_GCHeapHardLimit")),
  "memory-refused": ({ who }) => certain(causes.memoryRefused(who)),
  crlf: ({ who }) => certain(causes.windowsLineEndings(who)),
  "exec-format": ({ who }) => certain(causes.wrongFormat(who)),
  "no-interpreter": ({ who }) => certain(causes.noInterpreter(who)),
  "no-library": ({ who }) => certain(causes.noLibrary(who)),
};

/** What in the spec would explain the complaint. Returns nothing where the spec does not bear it out. */
export function readSurroundings(failure: Failure): Reading | undefined {
  const seen = findSeenFull(failure);
  return seen ? certain(seen) : READERS[failure.complaint.kind](failure);
}

/** The cause for each memory volume of this container that was seen full, with where it is mounted. */
export function listSeenFull({ who, setup, fullVolumes = [] }: Omit<Failure, "complaint">): SeenFull[] {
  return fullVolumes.flatMap(({ name, stayedFull }) => {
    if (name === SHM) return setup.hasDefaultShm ? { path: SHM, stayedFull, cause: causes.shmFull(who) } : [];
    return setup.mounts
      .filter(({ volume, isReadOnly }) => volume === name && !isReadOnly)
      .map((mount) => ({ path: mount.path, stayedFull, cause: fullMount(who, mount) }));
  });
}

/** A complaint that names a path is about that path, whatever else was full. */
function findSeenFull(failure: Failure): Finding | undefined {
  const { kind } = failure.complaint;
  if (kind !== "no-space" && kind !== "bus-error" && kind !== "shm-full") return undefined;
  const { isKnown, folder, mount } = locate(failure);
  const isPinned = kind === "shm-full" || (isKnown && (mount || isPlaced(failure)));
  const top = kind === "shm-full" ? SHM : (mount?.path ?? (folder === "shm" ? SHM : undefined));
  const seen = listSeenFull(failure).filter(({ path }) => !isPinned || path === top);
  return (seen.find(({ stayedFull }) => stayedFull) ?? seen[0])?.cause;
}

/** Where the complaint's file lies, as far as that is known. */
function locate({ setup, complaint: { place } }: Failure): Pick<Place, "folder"> & { isKnown: boolean; mount?: Mount } {
  const isKnown = !!place && place.start !== "unknown";
  return { isKnown, folder: place?.folder, mount: setup.mounts[place?.mount ?? -1] };
}

/** The kernel's own folders are neither the image's nor on a disk. */
function isKernels(folder: Place["folder"]): boolean {
  return folder === "shm" || folder === "kernel";
}

/** Whether a path that seems to lie in no volume surely does. A script that mentions a volume may have gone there first. */
function isPlaced({ setup, complaint }: Failure): boolean {
  return complaint.place?.start === "root" || !setup.mounts.some(({ isNamed }) => isNamed);
}

function sharedMemory({ who, setup, memoryLimit }: Failure, isCertain: boolean): Reading | undefined {
  const volume = setup.mounts.find(({ path, kind }) => path === SHM && kind === "memory");
  const sizeBytes = setup.hasDefaultShm ? DEFAULT_SHM_BYTES : parseSize(volume?.sizeLimit ?? "");
  // Shared memory counts against the limit, so a container with less is killed before it can fill it.
  if (!sizeBytes || (parseSize(memoryLimit ?? "") ?? Infinity) <= sizeBytes) return undefined;
  return {
    cause: volume ? causes.shmVolumeFull(who, volume.volume, volume.sizeLimit) : causes.shmFull(who),
    isCertain,
  };
}

function noSpace(failure: Failure): Reading | undefined {
  const { who, setup } = failure;
  const { isKnown, folder, mount } = locate(failure);
  if (folder === "shm" && (!mount || mount.path === SHM)) return sharedMemory(failure, true);
  if (!mount && isKernels(folder)) return undefined;
  if (isKnown && ((mount && mount.kind !== "disk") || isPlaced(failure))) return certain(fullMount(who, mount));
  // A failed write seldom names its file. The node's disk is the last to fill, since the kubelet evicts pods before that.
  const bounded = setup.mounts.filter(
    ({ kind, sizeLimit, isReadOnly }) => !isReadOnly && (kind === "claim" || (kind === "memory" && sizeLimit)),
  );
  const used = bounded.filter((each) => each.isNamed || isWithin(setup.workingDir ?? "", each.path));
  if (setup.namesShm && setup.hasDefaultShm) return used.length === 0 ? sharedMemory(failure, true) : undefined;
  const [only, second] = used.length > 0 ? used : bounded;
  return only && !second ? { cause: fullMount(who, only), isCertain: used.length > 0 } : undefined;
}

/** The sizeLimit of an emptyDir on disk refuses no write: the kubelet evicts the pod instead. */
function fullMount(who: string, mount: Mount | undefined): Finding {
  if (!mount || mount.kind === "disk") return causes.nodeDiskFull(who);
  if (mount.kind !== "memory") return causes.volumeFull(who, mount.volume);
  return (mount.path === SHM ? causes.shmVolumeFull : causes.memoryVolumeFull)(who, mount.volume, mount.sizeLimit);
}

function readOnly(failure: Failure): Reading | undefined {
  const { who, setup } = failure;
  const { folder, mount } = locate(failure);
  if (mount)
    return mount.isReadOnly ? certain(causes.mountReadOnly(who, mount.volume, mount.path, mount.kind)) : undefined;
  if (!setup.isRootReadOnly || isKernels(folder)) return undefined;
  return { cause: causes.rootReadOnly(who, folder === "tmp"), isCertain: isPlaced(failure) };
}

function denied(failure: Failure): Reading | undefined {
  const { who, code, setup, complaint } = failure;
  const { user } = setup;
  // A file that is not executable is denied to every user.
  if (!user || !complaint.place || code === CANNOT_EXECUTE) return undefined;
  const { folder, mount } = locate(failure);
  // A caller may turn that code into one of its own.
  const mayLackMode = complaint.place.isScript;
  const isCertain = isPlaced(failure) && !mayLackMode;
  if (!mount)
    return isKernels(folder) ? undefined : { cause: causes.imageDenied(who, user, folder === "home"), isCertain };
  const cause = deniedInVolume(who, user, complaint.place, mount, setup);
  return cause && { cause, isCertain: !mayLackMode };
}

function deniedInVolume(
  who: string,
  user: NonNullable<Setup["user"]>,
  { madeFor }: Place,
  { kind, volume, workingDirs, otherWriter }: Mount,
  { hasFsGroup }: Setup,
): Finding | undefined {
  // Without an fsGroup, a claim may be closed to this user from its top down.
  if ((kind === "claim" || kind === "config") && !hasFsGroup) return causes.volumeDenied(who, user, volume);
  if (kind === "config" || kind === "other") return undefined;
  const made = workingDirs.find(({ container }) => madeFor?.includes(container));
  if (made) return causes.workingDirOfRoot(who, user, made.path, made.container);
  return otherWriter ? causes.otherUsersFiles(who, user, volume, otherWriter) : undefined;
}

function heap({ who, setup, memoryLimit }: Failure, what: string, sets: RegExp, usual: string): Reading {
  const set = setup.heapOptions.findLast(({ option }) => sets.test(option));
  return certain(set ? causes.heapFixed(who, what, set, memoryLimit) : causes.heapUnset(who, what, usual));
}

/** A size overrules a percentage, wherever each is written. */
function javaHeap(failure: Failure): Reading {
  const { who, setup, memoryLimit } = failure;
  const size = /^-Xmx|HeapSize/;
  const share = setup.heapOptions.findLast(({ option }) => option.includes("Percentage"));
  if (!share || setup.heapOptions.some(({ option }) => size.test(option)))
    return heap(
      failure,
      "Java heap",
      size,
      "-Xmx, as in JAVA_TOOL_OPTIONS (the default is a quarter of the memory limit)",
    );
  return certain(causes.heapShare(who, share, memoryLimit, Number(share.option.split("=")[1]) < MOST_HEAP_PERCENT));
}
