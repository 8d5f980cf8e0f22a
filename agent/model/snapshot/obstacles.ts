import type { ObstacleCode } from "../../../proto/findings.ts";

/**
 * The kubelet's and the runtime's errors can quote a container's arguments, its environment or a mount's options.
 * So none is passed on: the known ones are put in our own words, which take nothing from them but objects' names.
 */
type KnownError = [pattern: RegExp, code: ObstacleCode, words: string];

export interface Obstacle {
  obstacle: string;
  obstacleCode: ObstacleCode;
}

const MAX_SCANNED = 4000;

const MISSING: KnownError[] = [
  [/\bsecrets? "([a-z0-9.-]{1,253})" not found/i, "missing-secret", 'Secret "$1" does not exist'],
  [/\bconfigmaps? "([a-z0-9.-]{1,253})" not found/i, "missing-configmap", 'ConfigMap "$1" does not exist'],
  [
    /couldn't find key ([\w.-]{1,253}) in (Secret|ConfigMap) [a-z0-9-]+\/([a-z0-9.-]{1,253})/,
    "missing-key",
    '$2 "$3" has no key "$1"',
  ],
  [/non-existent secret key: ([\w.-]{1,253})/, "missing-key", 'its Secret has no key "$1"'],
  [/non-existent config key: ([\w.-]{1,253})/, "missing-key", 'its ConfigMap has no key "$1"'],
];

/** crun capitalises the errors of the system, and runc does not. */
const CONTAINER: KnownError[] = [
  ...MISSING,
  [
    /runAsNonRoot|non-root policy/,
    "runs-as-root",
    "it must not run as root, and its image or spec does not ensure that",
  ],
  [/executable file (.* )?not found/, "bad-command", "its command is not in the image"],
  [/no command specified/, "bad-command", "it has no command"],
  [/exec format error/i, "bad-command", "its command is not a program for this machine"],
  [
    /OOM-killed|memory limit (could be |\d+ )?too low/,
    "memory-limit-too-low",
    "its memory limit is too low to start it",
  ],
  [
    /is reserved|name is already in use/,
    "name-reserved",
    "its name is reserved by an earlier attempt that has not returned",
  ],
  [/subPath/i, "sub-path", "a subPath mount cannot be prepared"],
  [/error mounting|failed to mount|\bmount `/, "mount-failed", "a mount fails"],
  [/no space left/i, "disk-full", "the node's disk is full"],
  [/permission denied|is not executable|is not a regular file/i, "permission-denied", "permission is denied"],
  // `fork/exec` is how Go reports one of the node's own programs, such as a hook.
  [
    /(?<!fork\/)\b(exec|executable|chdir)\b.{0,600}(no such file or directory|not a directory)/i,
    "bad-command",
    "its command or working folder does not exist",
  ],
  [/no such file or directory|not a directory/i, "missing-file", "a file or folder that it needs is missing"],
  [/deadline exceeded|timed out|timing out/i, "timeout", "the container runtime timed out"],
];

const VOLUME: KnownError[] = [
  ...MISSING,
  [/persistentvolumeclaims? "([a-z0-9.-]{1,253})" not found/, "missing-claim", 'claim "$1" does not exist'],
  [/hostPath type check failed/, "missing-host-path", "its host path does not exist, or is of another type"],
  [/driver name ([\w.-]{1,63}) not found/, "storage-driver", 'storage driver "$1" is not running on this node'],
  [/Multi-Attach error|Waiting for detach for volume/, "attached-elsewhere", "it is still attached to another node"],
  [/AttachVolume/, "attach-failed", "attaching it fails"],
  [/timed out|deadline exceeded|DeadlineExceeded/, "timeout", "the mount timed out"],
  [/permission denied|access denied|forbidden/i, "permission-denied", "access to it is denied"],
];

/** The first that matches. Most runtimes' errors quote a URL, whose digits could pass for a status code. */
const PULL: KnownError[] = [
  [
    /no match for platform|no matching manifest|no image found in .{0,20}(index|list)/i,
    "wrong-platform",
    "it has no build for this node's platform",
  ],
  [/toomanyrequests|429 Too Many Requests|rate limit/i, "rate-limited", "the registry limits the rate of pulls"],
  [
    /unauthorized|403 Forbidden|access denied|authorization failed|authentication required|: denied|failed to authorize.{0,600}404 Not Found/i,
    "unauthorized",
    "the registry denies access, or has no such repository",
  ],
  [/x509: /, "untrusted-certificate", "the registry's certificate is not trusted"],
  [/no space left/i, "disk-full", "the node's disk is full"],
  [/no such host|server misbehaving/, "registry-unreachable", "the registry's name does not resolve"],
  [
    /dial tcp|connection (refused|reset)|i\/o timeout|handshake timeout/,
    "registry-unreachable",
    "the registry does not answer",
  ],
  // containerd also says "not found" of what its own store has lost.
  [
    /(content (digest|descriptor)|(extract|apply) layer|(parent|extraction) snapshot|commit on ref|failed to copy:|reading blob| lease) .*not found/i,
    "missing-layer",
    "one of its layers is missing on this node or in the registry",
  ],
  // This comes last because CRI-O lists every mirror's error, and the one that did not answer may have the image.
  [/: not found|code = NotFound|(manifest|name) unknown|404 Not Found/i, "image-not-found", "not found"],
];

/** The failed pulls that the step's own spec can mend. */
export const WRONG_REFERENCES: ReadonlySet<string> = new Set(["image-not-found", "wrong-platform", "unauthorized"]);

function reword(known: readonly KnownError[], message: string = ""): Obstacle | undefined {
  if (!message) return undefined;
  const text = message.slice(0, MAX_SCANNED);
  for (const [pattern, obstacleCode, words] of known) {
    const match = pattern.exec(text);
    if (match)
      return { obstacleCode, obstacle: words.replace(/\$(\d)/g, (_, group: string) => match[Number(group)] ?? "") };
  }
  return undefined;
}

export function containerObstacle(message: string | undefined): Obstacle | undefined {
  return reword(CONTAINER, message);
}

export function pullObstacle(message: string | undefined): Obstacle | undefined {
  return reword(PULL, message);
}

export function volumeObstacle(message: string): Obstacle {
  return reword(VOLUME, message) ?? { obstacleCode: "unknown", obstacle: "the mount fails, as the pod's Events show" };
}
