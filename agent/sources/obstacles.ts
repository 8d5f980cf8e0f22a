/**
 * The kubelet's and the runtime's errors can quote a container's arguments, its environment or a mount's options.
 * So none is passed on: the known ones are put in our own words, which take nothing from them but objects' names.
 */
type Wording = [pattern: RegExp, words: string];

const MAX_SCANNED = 4000;

const MISSING: Wording[] = [
  [/\bsecrets? "([a-z0-9.-]{1,253})" not found/i, 'Secret "$1" does not exist'],
  [/\bconfigmaps? "([a-z0-9.-]{1,253})" not found/i, 'ConfigMap "$1" does not exist'],
  [
    /couldn't find key ([\w.-]{1,253}) in (Secret|ConfigMap) [a-z0-9-]+\/([a-z0-9.-]{1,253})/,
    '$2 "$3" has no key "$1"',
  ],
  [/non-existent secret key: ([\w.-]{1,253})/, 'its Secret has no key "$1"'],
  [/non-existent config key: ([\w.-]{1,253})/, 'its ConfigMap has no key "$1"'],
];

const CONTAINER: Wording[] = [
  ...MISSING,
  [/runAsNonRoot|non-root policy/, "it must not run as root, and its image or spec does not ensure that"],
  [/executable file (.* )?not found/, "its command is not in the image"],
  [/no command specified/, "it has no command"],
  [/exec format error/, "its command is not a program for this machine"],
  [/OOM-killed|memory limit (could be )?too low/, "its memory limit is too low to start it"],
  [/is reserved|name is already in use/, "its name is reserved by an earlier attempt that has not returned"],
  [/subPath/i, "a subPath mount cannot be prepared"],
  [/error mounting|failed to mount/, "a mount fails"],
  [/no space left/, "the node's disk is full"],
  [/permission denied/, "permission is denied"],
  [/no such file or directory/, "its command or working folder does not exist"],
  [/deadline exceeded|timed out|timing out/i, "the container runtime timed out"],
];

const VOLUME: Wording[] = [
  ...MISSING,
  [/persistentvolumeclaims? "([a-z0-9.-]{1,253})" not found/, 'claim "$1" does not exist'],
  [/hostPath type check failed/, "its host path does not exist, or is of another type"],
  [/driver name ([\w.-]{1,63}) not found/, 'storage driver "$1" is not running on this node'],
  [/Multi-Attach error/, "it is still attached to another node"],
  [/AttachVolume/, "attaching it fails"],
  [/timed out|deadline exceeded|DeadlineExceeded/, "the mount timed out"],
  [/permission denied|access denied|forbidden/i, "access to it is denied"],
];

function reword(wordings: readonly Wording[], message: string): string | undefined {
  const text = message.slice(0, MAX_SCANNED);
  for (const [pattern, words] of wordings) {
    const match = pattern.exec(text);
    if (match) return words.replace(/\$(\d)/g, (_, group: string) => match[Number(group)] ?? "");
  }
  return undefined;
}

export function containerObstacle(message: string | undefined): string | undefined {
  return message ? reword(CONTAINER, message) : undefined;
}

export function volumeObstacle(message: string): string {
  return reword(VOLUME, message) ?? "the mount fails, as the pod's Events show";
}
