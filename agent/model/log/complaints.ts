import type { ComplaintKind, PlacedComplaint } from "../../../proto/log-end.ts";
import { CHAINED, SEQUEL } from "./error-forms.ts";
import type { LogLine } from "./error-lines.ts";

/** What a program says when its surroundings fail it. The first that matches counts. Bounded as the error forms are. */
export const COMPLAINT_FORMS = {
  "shm-full":
    /(?:insufficient|out of) shared memory(?: \(shm\)|\. Please)|unable to write to file <\/torch_|shared memory (?:segment|\(shm\)).{0,200}No space left/i,
  "bus-error": /\bBus error\b|\bSIGBUS\b/,
  "no-space": /No space left on device|Disk quota exceeded/i,
  "no-temp-folder": /No usable temporary directory found|^mktemp: \(null\): Read-only/,
  "read-only": /Read-only file ?system/i,
  "java-heap": /\bOutOfMemoryError: (?:Java heap space|GC overhead limit exceeded)/,
  "java-metaspace": /\bOutOfMemoryError: Metaspace/,
  "java-direct": /\bOutOfMemoryError: (?:Direct buffer memory|Cannot reserve \d{1,20} bytes of direct)/,
  "node-heap": /JavaScript heap out of memory/,
  "dotnet-heap": /\bSystem\.OutOfMemoryException\b/,
  "memory-refused":
    /^fatal error: (?:runtime: )?out of memory|^[\w.]{0,60}MemoryError(?:$|: Unable to allocate)|^memory allocation of \d|\bstd::bad_alloc\b/,
  crlf: /(?:\^M|\\r)['"’]?: (?:command not found|not found|bad interpreter|No such file|invalid option)|[Ii]llegal option -\^M|: invalid option name\^M/,
  "exec-format": /exec format error|cannot execute binary file|: line 1: .{0,4}ELF.{0,200}: not found/i,
  // The runtime has found the file by then, so what is missing is what the file names.
  "no-interpreter":
    /^exec \S{1,300}: no such file or directory|exec user process caused:? "?no such file|: bad interpreter: No such|: cannot execute: required file not found|^\/usr\/bin\/env: \S{1,100}: No such file|^env: can't execute /,
  "no-library":
    /error while loading shared libraries: |^Error loading shared library |: version `GLIBC\w{0,4}_[\d.]{1,12}' not found|\.so[\d.]{0,12}: cannot open shared object file: No such/,
  denied: /Permission denied|\bAccessDeniedException: \//i,
} satisfies Record<ComplaintKind, RegExp>;

/** The same words, about something else. */
export const LOOK_ALIKES = {
  "a test's expectation": /\bassert|\bexpected\b|, want /i,
  "another machine":
    /^remote: |^(?:scp|sftp|ssh)\b|^rsync: \[receiver\]|\(publickey|\bserver\b[: ]|\brpc error|\bHTTP\b|\b(?:GET|POST|PUT) \/|\w:\/\/|\b(?:psycopg2?|pymysql|paramiko)\b|\bERROR: {2}|\bexecutor \d|Error\([45]\d\d\b/i,
  "a socket": /\b(?:listen|dial|bind|connect)\b[ :(]|\.sock\b/i,
  "the limit on watched files": /inotify|file watchers|, watch '/i,
  "a GPU's memory": /\bCUDA (?:error|out of memory)|\btorch\.(?:cuda\.)?OutOfMemoryError/,
  "a GPU's driver, which the node provides": /\blib(?:cuda|nvidia-[\w-]{1,30})\.so/,
  "a library that is optional": /\bdlerror: /,
  "a file that is not executable": /\bfork\/exec \S{1,300}: permission denied|\bCannot run program .{1,300}error=13/,
};

const MESSAGE = "(?:Permission denied|No space left|Disk quota|Read-only file)";

/** Where the line names the file. A bare word counts only after a verb or a tool, since it could be anything. */
export const PATH_FORMS = [
  /(?:denied|device|exceeded|file system)(?::|, \w{1,12}) b?['"]([^'"]{1,300})['"]/i,
  new RegExp(`['"‘\`]([^'"‘’\`]{1,300})['"’]: ${MESSAGE}`, "i"),
  new RegExp(`(?:^| )([^\\s/]{0,100}/\\S{0,300})(?:: | \\()${MESSAGE}`, "i"),
  new RegExp(
    `(?:\\b(?:create|open|mkdir|write|touch:|tee:|line \\d{1,6}:)|FileNotFoundException:) (?!error|failed)([\\w.-]{1,100})(?:: | \\()${MESSAGE}`,
    "i",
  ),
  /AccessDeniedException: (\/\S{1,300})/,
  /(?:denied|device|file system) @ \w{1,20} - (\S{1,300})/,
];

/** One that is further from the end is not worth a mention. */
const MOST_LINES_AFTER = 10;
/** Buffered output and shutdown hooks follow a fatal error. */
const MOST_LINES_AFTER_FATAL = 200;

export type Complaint = Omit<PlacedComplaint, "place"> & { path?: string };

const FORMS = Object.entries(COMPLAINT_FORMS) as [ComplaintKind, RegExp][];

/** The last thing that a log says against the program's surroundings. */
export function findComplaint(lines: LogLine[]): Complaint | undefined {
  let [errorsAfter, othersAfter] = [0, 0];
  for (let at = lines.length - 1; at >= 0; at--) {
    const { bare, kind, form } = lines[at] as LogLine;
    if (kind === "aftermath") continue;
    const complaint = kind === "harmless" ? undefined : readComplaint(bare);
    if (complaint) {
      // A shell goes on after a line that it cannot read, so what follows is more of the same.
      const isUnreadable = complaint.kind === "crlf" || (complaint.kind === "exec-format" && bare.includes("ELF"));
      const isLast = isUnreadable || (errorsAfter === 0 && othersAfter <= (form?.isFatal ? MOST_LINES_AFTER_FATAL : 0));
      return isLast || errorsAfter + othersAfter < MOST_LINES_AFTER ? { ...complaint, isLast } : undefined;
    }
    // Python prints the cause of an exception before it.
    if (CHAINED.test(bare)) errorsAfter = Math.max(0, errorsAfter - 1);
    else if (kind === "error" || kind === "vague" || (kind !== "message" && SEQUEL.test(bare))) errorsAfter += 1;
    else if (kind !== "message") othersAfter += 1;
  }
  return undefined;
}

function readComplaint(line: string): Omit<Complaint, "isLast"> | undefined {
  const [kind] = FORMS.find(([, pattern]) => pattern.test(line)) ?? [];
  if (!kind || Object.values(LOOK_ALIKES).some((pattern) => pattern.test(line))) return undefined;
  const path = PATH_FORMS.map((pattern) => pattern.exec(line)?.[1]).find((word) => word && word !== "standard output");
  return { kind, path: kind === "no-temp-folder" ? "/tmp/" : path };
}
