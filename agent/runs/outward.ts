import type { CauseClass, ObstacleCode, SandboxCause } from "../../proto/findings.ts";
import type { OutwardCause } from "../../proto/notify.ts";
import type { KubeletEviction } from "../../proto/snapshot.ts";
import { NAMESPACE_NAME } from "../base/names.ts";
import { clean } from "../base/text.ts";
import { memoryQuantity } from "../base/units.ts";
import { ruleOf } from "../engines/catalog.ts";
import { CAUSE_NAMES, WITHHELD } from "../model/causes/cause.ts";
import type { Finding } from "../model/finding.ts";
import type { PublicNames } from "./public-names.ts";

/**
 * What may be said of a cause outside the cluster. A rule's own sentences name images and Secrets, which parameters can
 * set, and reach us in an annotation that a tenant can write. So its finding is worded here, from its fields and its
 * public names.
 */

type Words = [summary: string, fix: string];

/** A tenant can write a run's status, and all receivers' queues share one Lease. */
const LONGEST = 600;

const CREATE = "Create it, or correct the step's reference.";
const RAISE = "Raise its memory limit; if it has none, give it a request that covers what it uses.";
const RAISE_POD = "Raise the pod's memory limit, in spec.resources.";
const RUN_AGAIN = "Run the step again if it is safe to repeat.";
const CHECK_NODE = "Give this to whoever runs the node.";

/** `WHO` stands for the container. The others stand for the name in one of these fields, where that is public. */
const NAMED: Record<string, RegExp> = {
  IMAGE: /^image$/,
  SECRET: /^(secretName|(secret|secretRef|secretKeyRef)\.name)$/,
  CONFIGMAP: /^configMap(Ref|KeyRef)?\.name$/,
  CLAIM: /^claimName$/,
  KEY: /^key$/,
};

const RULES: Record<string, Words> = {
  InitContainerOOMKilled: ["init WHO was OOM-killed.", RAISE],
  ContainerOOMKilled: ["WHO was OOM-killed.", RAISE],
  ProcessOOMKilled: ["a process of WHO was OOM-killed.", RAISE],
  SandboxLost: ["the pod's sandbox died, so the kubelet will never start it.", "Run the step again."],
  SandboxFailed: ["the pod's sandbox cannot be created.", "Read the pod's Events."],
  VolumeStuck: ["a volume cannot be mounted.", "Check the volume and its storage driver."],
  ImagePullFailed: [
    "the image IMAGE of WHO cannot be pulled.",
    "Check its name and tag, the pull secret, and the registry.",
  ],
  ContainerNotStarted: ["WHO cannot start.", "Check the container's command, variables and mounts."],
  StartupBlocked: ["a hook or a startup probe of WHO keeps the pod from starting.", "Find what it waits for."],
  PodEvicted: ["the kubelet evicted the pod.", RUN_AGAIN],
  ExecutorHung: ["a container was killed, and the engine's helper still waits for it.", "Stop or retry the step."],
  SidecarOutlivesStep: ["the work has ended, but a sidecar keeps the pod running.", "Make it a native sidecar."],
  StuckTerminating: ["the pod is past its deletion deadline.", "Check its finalizers, and then its node."],
  PodDeletedWhileRunning: ["the pod was evicted or deleted before its work had ended.", RUN_AGAIN],
  ProgressStalled: ["the step's progress has stopped.", "Read its logs to see what it waits for."],
};

const CODES: Partial<Record<ObstacleCode | SandboxCause | KubeletEviction["cause"], Words>> = {
  "missing-secret": ["The Secret SECRET does not exist.", CREATE],
  "missing-configmap": ["The ConfigMap CONFIGMAP does not exist.", CREATE],
  "missing-key": ["A Secret or a ConfigMap lacks the key KEY.", CREATE],
  "missing-claim": ["Its claim CLAIM does not exist.", CREATE],
  "attached-elsewhere": ["It is attached to another node.", "Find the pod that holds it there."],
  "runs-as-root": ["It must not run as root.", "Set runAsUser, or use an image with a numeric user."],
  "bad-command": ["Its command cannot be run.", "Correct the command, or use an image that has it."],
  "memory-limit-too-low": ["Its memory limit is too low.", "Raise the limit, and check its unit."],
  "disk-full": ["The node's disk is full.", CHECK_NODE],
  "image-not-found": ["The registry does not have it.", "Correct its name or tag, or push it."],
  "wrong-platform": ["It has no build for the node's platform.", "Build one, or select other nodes."],
  unauthorized: ["The registry denies access.", "Check its name, and the pod's imagePullSecrets."],
  "rate-limited": ["The registry limits the rate of pulls.", "Pull with credentials, or through a mirror."],
  "untrusted-certificate": ["The registry's certificate is not trusted.", CHECK_NODE],
  "registry-unreachable": ["The registry cannot be reached.", "Check its host name, and that the node reaches it."],
  "addresses-exhausted": ["The node has no pod address left.", CHECK_NODE],
  "network-plugin": ["The network plugin fails.", CHECK_NODE],
  "invalid-spec": ["Its spec is not valid.", "Correct the step's spec."],
  "pod-disk-limit": ["It used more disk than its limit.", "Raise its ephemeral-storage limit, or write less."],
  "container-disk-limit": ["It used more disk than its limit.", "Raise its ephemeral-storage limit, or write less."],
  "volume-size-limit": ["A volume grew past its sizeLimit.", "Raise the sizeLimit, or write less."],
  "node-pressure": ["Its node was low on memory or disk.", "Request what the step uses, and run it again."],
};

const CLASSES: Record<CauseClass, Words> = {
  step: ["the step's own code or data is at fault.", "Start with its log."],
  definition: ["the run's definition, or an object that it names, is at fault.", "Correct what explain names."],
  resources: ["a request, a limit or a quota is too small.", "Raise what explain names."],
  infrastructure: ["the cluster or the engine is at fault.", "Run it again. If that recurs, tell whoever runs them."],
  cancelled: ["someone stopped it.", "Find out who, and why."],
};

export function toOutwardCause(finding: Finding, names: PublicNames = []): OutwardCause {
  const { reason, class: causeClass } = finding;
  const outward = finding.outward?.((text) => (names.some(([, name]) => name === text) ? text : WITHHELD));
  const isKnown = ruleOf(reason) ?? CAUSE_NAMES.find((name) => name === reason);
  const [summary, fix] = wordFromFields(finding, names) ?? CLASSES[causeClass];
  // A cause whose whole sentence is an argument has nothing left.
  const own = outward?.summary.replace(/\.$/, "") === WITHHELD ? undefined : outward;
  return {
    ...{ reason: isKnown ? reason : "Unknown", class: causeClass },
    summary: clean(own?.summary ?? summary, LONGEST),
    fix: clean(own?.fix && own.fix !== WITHHELD ? own.fix : fix, LONGEST),
  };
}

function wordFromFields(finding: Finding, names: PublicNames): Words | undefined {
  const { reason, code = "", container = "", limitBytes, size } = finding;
  const words = Object.hasOwn(RULES, reason) ? RULES[reason] : undefined;
  if (!words) return undefined;
  const [why, mend] = (Object.hasOwn(CODES, code) && CODES[code as ObstacleCode]) || [];
  // A container's name has the form of a namespace's.
  const who = `container "${NAMESPACE_NAME.test(container) ? container : WITHHELD}"`;
  const isPodLimit = words[1] === RAISE && size?.field === "pod-limit";
  const bytes = isPodLimit && limitBytes ? size.bytes : limitBytes;
  const toTry = Number.isSafeInteger(bytes) && bytes ? ` Try ${memoryQuantity(bytes)}.` : "";
  const summary = [words[0], why ?? []]
    .flat()
    .join(" ")
    .replace(/ (IMAGE|SECRET|CONFIGMAP|CLAIM|KEY)\b/g, (_, slot: string) => {
      const quoted = names.filter(([field, name]) => NAMED[slot]?.test(field) && finding.summary.includes(`"${name}"`));
      // A volume or a container can be named as some other Secret is, so only the last thing quoted counts.
      const name = quoted.find(([, name]) => slot === "IMAGE" || finding.summary.split('"').at(-2) === name)?.[1];
      return name ? ` "${name}"` : "";
    });
  return [summary.replace("WHO", who), (isPodLimit ? RAISE_POD : (mend ?? words[1])) + toTry];
}
