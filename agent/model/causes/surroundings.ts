import type { Hide } from "../finding.ts";
import type { Mount, Setup } from "../setup.ts";
import { cause, discloseAll, discloseFirst, withhold } from "./cause.ts";

/** A program has failed for what it was given to run in. `who` names its container. */

type User = NonNullable<Setup["user"]>;
type HeapOption = Setup["heapOptions"][number];

const describeUser = (user: User): string => (user === "non-root" ? "a user other than root" : `user ${user}`);

/** The user's number may come from a parameter. */
function discloseNonRoot<Facts extends [string, User, ...unknown[]]>([who, , ...others]: Facts, hide: Hide): Facts {
  return [who, "non-root", ...withhold(others, hide)] as Facts;
}

export const shmFull = cause(
  "SharedMemoryFull/default",
  "resources",
  (who: string) => ({
    summary: `${who} ran out of shared memory: /dev/shm is full at its default size of 64Mi.`,
    fix: "Mount an emptyDir with medium: Memory at /dev/shm. What it holds counts against the memory limit.",
  }),
  discloseFirst,
);

export const shmVolumeFull = cause(
  "SharedMemoryFull/volume",
  "resources",
  (who: string, volume: string, sizeLimit: string | undefined) => ({
    summary: `${who} ran out of shared memory: volume "${volume}" at /dev/shm is full${atSize(sizeLimit)}.`,
    fix: enlargeMemoryVolume(sizeLimit),
  }),
  discloseFirst,
);

export const memoryVolumeFull = cause(
  "DiskFull/memory",
  "resources",
  (who: string, volume: string, sizeLimit: string | undefined) => ({
    summary: `${who} ran out of space: memory volume "${volume}" is full${atSize(sizeLimit)}.`,
    fix: `${enlargeMemoryVolume(sizeLimit)} Or move it to disk, by removing medium: Memory.`,
  }),
  discloseFirst,
);

function atSize(sizeLimit: string | undefined): string {
  return sizeLimit ? ` at its sizeLimit of ${sizeLimit}` : "";
}

function enlargeMemoryVolume(sizeLimit: string | undefined): string {
  return sizeLimit
    ? "Raise the volume's sizeLimit, and keep the memory limit above it."
    : "Raise the memory limit, which sets the volume's size.";
}

export const volumeFull = cause(
  "DiskFull/volume",
  "resources",
  (who: string, volume: string) => ({
    summary: `${who} ran out of space: volume "${volume}" is full, or has no inodes left.`,
    fix: "Delete files from it, or enlarge it. For a claim, raise spec.resources.requests.storage.",
  }),
  discloseFirst,
);

export const nodeDiskFull = cause(
  "DiskFull/node",
  "infrastructure",
  (who: string) => ({
    summary: `${who} ran out of space on its node's disk.`,
    fix: "Request the ephemeral-storage that it needs, so that it gets a node with room, or have it write to a claim.",
  }),
  discloseFirst,
);

export const heapFixed = cause(
  "HeapExhausted/option",
  "resources",
  (who: string, what: string, { option, variable }: HeapOption, limit: string | undefined) => ({
    summary: `${who} ran out of ${what}, which ${option}${variable ? ` in ${variable}` : ""} sets.`,
    fix: `Raise that option${limit ? `, and keep the memory limit (now ${limit}) at least a third above it` : ""}. More memory alone does not help.`,
  }),
  ([who, what, ...others], hide) => [who, what, ...withhold(others, hide)],
);

export const heapShare = cause(
  "HeapExhausted/share",
  "resources",
  (who: string, { option, variable }: HeapOption, limit: string | undefined, canGrow: boolean) => ({
    summary: `${who} ran out of Java heap, which ${option}${variable ? ` in ${variable}` : ""} ties to ${limit ? `its ${limit} memory limit` : "its node's memory"}.`,
    fix: `${limit ? "Raise its memory limit" : "Run it on a larger node"}, and the heap grows with it.${canGrow ? " Or raise that percentage, to 75 at most." : ""}`,
  }),
  discloseFirst,
);

export const heapUnset = cause(
  "HeapExhausted/default",
  "resources",
  (who: string, what: string, option: string) => ({
    summary: `${who} ran out of ${what}. The pod's spec shows no size for it, so its script, its image or the default sets one.`,
    fix: `Set or raise ${option}, and keep the memory limit at least a third above it.`,
  }),
  discloseAll,
);

export const memoryRefused = cause(
  "HeapExhausted/refused",
  "resources",
  (who: string) => ({
    summary: `${who} asked for memory and was refused. A memory limit kills instead of refusing, so a higher one is unlikely to help.`,
    fix: "Look for a ulimit, or for one allocation that is larger than the node's memory.",
  }),
  discloseFirst,
);

export const rootReadOnly = cause(
  "ReadOnlyFilesystem/root",
  "definition",
  (who: string, isTemp: boolean) => ({
    summary: `${who} cannot write ${isTemp ? "to /tmp" : "outside its volumes"}, since it has readOnlyRootFilesystem.`,
    fix: isTemp
      ? "Mount an emptyDir at /tmp."
      : "Have it write to an emptyDir. You can mount one at that folder, if it needs none of the image's files there.",
  }),
  discloseFirst,
);

export const mountReadOnly = cause(
  "ReadOnlyFilesystem/mount",
  "definition",
  (who: string, volume: string, path: string, kind: Mount["kind"]) => ({
    summary: `${who} cannot write to ${path}, where volume "${volume}" is mounted read-only.`,
    fix:
      kind === "config"
        ? "A Secret, ConfigMap or projected volume is never writable. Copy its files to an emptyDir, and write there."
        : "Remove readOnly from the mount and its volume, or have it write elsewhere.",
  }),
  ([who, volume, path, kind], hide) => [who, hide(volume), hide(path), kind],
);

export const workingDirOfRoot = cause(
  "PermissionDenied/working-dir",
  "definition",
  (who: string, user: User, path: string, owner: string) => ({
    summary: `${who} runs as ${describeUser(user)}, and ${path} belongs to root because it is the workingDir of "${owner}".`,
    fix: `A workingDir that does not exist is made as root, before any command runs. Give "${owner}" the top of the volume as its workingDir, and cd in its command.`,
  }),
  discloseNonRoot,
);

export const volumeDenied = cause(
  "PermissionDenied/volume",
  "definition",
  (who: string, user: User, volume: string) => ({
    summary: `${who} runs as ${describeUser(user)}, who is denied access in volume "${volume}", and the pod has no fsGroup.`,
    fix: "Set the pod's securityContext.fsGroup. Where the storage ignores that, as NFS does, change the files' owner.",
  }),
  discloseNonRoot,
);

export const otherUsersFiles = cause(
  "PermissionDenied/other-user",
  "definition",
  (who: string, user: User, volume: string, other: string) => ({
    summary: `${who} runs as ${describeUser(user)}, who is denied access in volume "${volume}", where "${other}" writes as another user.`,
    fix: `Give both containers the same runAsUser, or have "${other}" open its files to others with chmod.`,
  }),
  discloseNonRoot,
);

export const imageDenied = cause(
  "PermissionDenied/image",
  "definition",
  (who: string, user: User, isHome: boolean) => ({
    summary: `${who} runs as ${describeUser(user)}, who is denied access to a path in its image.`,
    fix: isHome
      ? "That user has no home in the image. Set HOME to a folder that it may write, such as an emptyDir."
      : "Have it write to an emptyDir, give that user the path in the image, or run it as the user that the image expects.",
  }),
  discloseNonRoot,
);

export const wrongFormat = cause(
  "NotExecutable/format",
  "definition",
  (who: string) => ({
    summary: `${who} ran a file that its node cannot execute: a program for another architecture, or a script with no #! line.`,
    fix: "Build it for the node's architecture, or choose nodes by kubernetes.io/arch. Start a script with a #! line.",
  }),
  discloseFirst,
);

export const windowsLineEndings = cause(
  "NotExecutable/crlf",
  "definition",
  (who: string) => ({
    summary: `${who} ran a script that has Windows (CRLF) line endings.`,
    fix: "Convert it with dos2unix, and keep it so with *.sh text eol=lf in .gitattributes.",
  }),
  discloseFirst,
);

export const noInterpreter = cause(
  "NotExecutable/interpreter",
  "definition",
  (who: string) => ({
    summary: `${who} ran a file whose interpreter is not in its image.`,
    fix: "For a script, check that the image has what its #! line names, and that the line does not end in CRLF. For a program, use an image with the C library that it was built for.",
  }),
  discloseFirst,
);

export const noLibrary = cause(
  "NotExecutable/library",
  "definition",
  (who: string) => ({
    summary: `${who} ran a program that needs a shared library, or a version of one, that it cannot find.`,
    fix: "Install the library in the image, or build the program on the image that runs it.",
  }),
  discloseFirst,
);
