/** What a failed container's log ends on. It holds no text of that log: only our own names, and those in the pod's spec. */
export interface LogEnd {
  complaint?: PlacedComplaint;
  /** The program in which the engine wraps the step has failed. Each engine has its own names. */
  engineError?: string;
  isEmpty?: true;
}

// biome-ignore format: related names share a line.
export const COMPLAINT_KINDS = [
  "shm-full", "bus-error", "no-space", "no-temp-folder", "read-only", "denied",
  "java-heap", "java-metaspace", "java-direct", "node-heap", "dotnet-heap", "memory-refused",
  "crlf", "exec-format", "no-interpreter", "no-library",
] as const;
export type ComplaintKind = (typeof COMPLAINT_KINDS)[number];

/** What a program says against its surroundings. */
export interface PlacedComplaint {
  kind: ComplaintKind;
  /** Nothing shows that the program went on after it, or failed for something else. */
  isLast: boolean;
  /** Where the file lies, if it names one. */
  place?: Place;
}

export const PATH_STARTS = ["root", "workingDir", "unknown"] as const;
/** `kernel` is the rest of /dev, /proc and /sys. `home` is a dot file in /, where a user without a home puts it. */
export const KNOWN_FOLDERS = ["shm", "kernel", "tmp", "home"] as const;

export interface Place {
  /** A relative path is taken to start at the container's workingDir, if it has one. */
  start: (typeof PATH_STARTS)[number];
  /** An index into the container's `volumeMounts`. */
  mount?: number;
  folder?: (typeof KNOWN_FOLDERS)[number];
  /** The containers for whose workingDir the runtime makes this folder, or the one that holds this file. */
  madeFor?: string[];
  isScript?: true;
}

/** What a container's spec says of its folders. */
export interface Folders {
  workingDir?: string;
  /** In the order of its `volumeMounts`, each with the workingDirs of the pod's containers that lie below its top. */
  mounts: { path: string; workingDirs?: { path: string; container: string }[] }[];
}
