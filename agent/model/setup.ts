export const SHM = "/dev/shm";
export const DEFAULT_SHM_BYTES = 64 * 2 ** 20;

/** What a pod's spec says of a container's surroundings. It holds no variable's value and no argument. */
export interface Setup {
  mounts: Mount[];
  workingDir?: string;
  /** `non-root` where the spec leaves the number to the image. Absent where it says nothing. */
  user?: number | "non-root";
  hasFsGroup: boolean;
  isRootReadOnly: boolean;
  /** /dev/shm is the runtime's own: not a volume, and not the node's. */
  hasDefaultShm: boolean;
  /** Its command or a variable mentions /dev/shm, or something that is known to use it. */
  namesShm: boolean;
  /** The options that size a heap, such as `-Xmx512m`, each with the variable that holds it. The last one wins. */
  heapOptions: { option: string; variable?: string }[];
}

export interface Mount {
  volume: string;
  path: string;
  /** `disk` and `memory` are emptyDirs. `config` is a Secret, a ConfigMap or the like, which is never writable. */
  kind: "disk" | "memory" | "claim" | "config" | "other";
  sizeLimit?: string;
  isReadOnly: boolean;
  /** The container's command or a variable mentions its path. */
  isNamed: boolean;
  /** The folders in it that the runtime makes as root, since each is a container's workingDir. */
  workingDirs: { path: string; container: string }[];
  /** A container that runs as another user, and may write to it too. */
  otherWriter?: string;
}

export function isWithin(path: string, folder: string): boolean {
  return path === folder || path.startsWith(folder === "/" ? folder : `${folder}/`);
}

/** The mount that holds `path`, which is the deepest of those above it. All paths must be normalised. */
export function findMount<T>(mounts: T[], path: string, pathOf: (mount: T) => string): T | undefined {
  return mounts.filter((mount) => isWithin(path, pathOf(mount))).sort((a, b) => pathOf(b).length - pathOf(a).length)[0];
}
