import type { CoreV1Event } from "@kubernetes/client-node";
import type { SandboxCause } from "../../../proto/findings.ts";
import type { EventsFact } from "../../../proto/observation.ts";
import { cleanError } from "../../base/text.ts";
import { timeOf } from "../../base/time.ts";
import { kubeletEviction } from "./kubelet-eviction.ts";
import { volumeObstacle } from "./obstacles.ts";

/** The first that matches. A network plugin's error may say "timeout" or "invalid" too. */
const SANDBOX_CAUSES: [RegExp, SandboxCause][] = [
  [
    /no IP addresses available|failed to assign an IP|no (more )?IPs? (are )?(currently )?available|range is full|no free (IP|affine)|InsufficientFreeAddresses|pool.{0,30} exhausted|Assigned 0 out of|not enough IPs available|No available addresses|CIDR ranges are exhausted/i,
    "addresses-exhausted",
  ],
  [/is reserved|name is already in use/, "name-reserved"],
  [/sandbox image|pause image|(pull|pulling) image .{0,200}pause/i, "pause-image"],
  [
    /(setup|set up|create|add) (pod )?network|network ?plugin|network is not ready|\bCNI\b|plugin type=/i,
    "network-plugin",
  ],
  // The node has run out of something. These errors name memory, seccomp or a host name, but the pod is not at fault.
  [/(mkdir|fork\/exec) \S+: cannot allocate memory|errno 524|no space left/i, "unknown"],
  [
    /OOM-killed|memory limit (could be |\d+ )?too low|\bOOM\b|cannot allocate memory|unable to set memory limit|read init-p: connection reset|Minimum memory limit/i,
    "memory-limit-too-low",
  ],
  [
    /sysctl|\/proc\/sys\/|hostname|FQDN|seccomp|apparmor|selinux label|runtime ?class|no runtime for|runtime handler|support user namespaces/i,
    "invalid-spec",
  ],
  [/DeadlineExceeded|deadline exceeded|timed out|timeout/i, "runtime-timeout"],
];

/** Other refusals of a spec can pass: a runtime handler or a seccomp profile is often installed after the node joins. */
const INVALID_ON_ANY_NODE = /(sysctl|\/proc\/sys\/|sethostname).{0,300}invalid argument|FQDN .{0,300}too long/i;

const DEVICE_FAILURE = "FailedPrepareDynamicResources";
const SANDBOX_FAILURES = ["FailedCreatePodSandBox", "FailedCreatePodContainer", "NetworkNotReady", DEVICE_FAILURE];
const VOLUME_FAILURES = ["FailedMount", "FailedAttachVolume", "FailedMapVolume"];
/** The kubelet gets this far only with a sandbox. */
const PAST_THE_SANDBOX = ["Pulling", "Pulled", "Created", "Started"];
const VOLUME_PROGRESS = ["SuccessfulMountVolume", "VolumePermissionChangeInProgress"];
const ATTACHED = "SuccessfulAttachVolume";
const CONTAINER_FAILURES = ["Failed", "BackOff"];
const PAST_THE_PULL = ["Pulled", "Created", "Started", ...CONTAINER_FAILURES];
/** The kubelet says this of a volume that is merely slow, such as one whose files it is giving to an fsGroup. */
const MERE_WAITING =
  /^.{0,60}Unable to (attach or )?mount volumes.*(timed out waiting|deadline exceeded|timeout expired)/;

/** `now` is the earlier of this node's clock and the server's: Events are stamped by both. */
export function eventsFactOf(
  events: readonly CoreV1Event[],
  now: number,
  knownForMs: (time: number) => number = () => 0,
): EventsFact {
  const newestFirst = events.toSorted((a, b) => timeOf(b) - timeOf(a));
  const latest = (reasons: string[]): number => timeOf(newestFirst.find(({ reason = "" }) => reasons.includes(reason)));
  const since = (reasons: string[], undoneAt: number): CoreV1Event[] =>
    newestFirst.filter((event) => reasons.includes(event.reason ?? "") && timeOf(event) > undoneAt);
  const ageOf = (event: CoreV1Event): number => Math.max(knownForMs(timeOf(event)), now - timeOf(event));

  const [sandbox] = since(SANDBOX_FAILURES, latest(PAST_THE_SANDBOX));
  const mountedAt = latest([...PAST_THE_SANDBOX, ...SANDBOX_FAILURES, ...VOLUME_PROGRESS]);
  // A failed mount is sent again, but an attach that must wait is announced once: only its own success undoes it.
  const isUndone = (failure: CoreV1Event): boolean =>
    newestFirst.some(
      (event) =>
        event.reason === ATTACHED &&
        timeOf(event) >= timeOf(failure) &&
        (failure.reason !== "FailedAttachVolume" || volumeOf(event) === volumeOf(failure)),
    );
  const volume = since(VOLUME_FAILURES, mountedAt).find((e) => !MERE_WAITING.test(e.message ?? "") && !isUndone(e));
  const volumeName = volume && volumeOf(volume);
  const [failure] = since(CONTAINER_FAILURES, -Infinity);
  const [activity] = since([...PAST_THE_SANDBOX, ...SANDBOX_FAILURES, "SandboxChanged"], -Infinity);
  const [evicted] = since(["Evicted"], -Infinity);
  const lastStarted = lastStartedIn(newestFirst);
  return {
    ...(evicted && { eviction: kubeletEviction(evicted.message) }),
    ...(lastStarted && { lastStarted: { container: lastStarted.container, ageMs: ageOf(lastStarted.event) } }),
    ...(activity && { activityAgeMs: ageOf(activity) }),
    ...(sandbox && { sandbox: { ...sandboxFailureOf(sandbox), ageMs: ageOf(sandbox) } }),
    ...(volume && {
      volume: {
        ...(volumeName && { name: volumeName }),
        ...volumeObstacle(volume.message ?? ""),
        ageMs: ageOf(volume),
      },
    }),
    pulling: isPulling(newestFirst),
    ...(failure && { failureAgeMs: ageOf(failure) }),
  };
}

/** Timestamps are only to the second, and one container can start in the second in which the next one's pull begins. */
function isPulling(newestFirst: readonly CoreV1Event[]): boolean {
  const pull = newestFirst.find(({ reason }) => reason === "Pulling");
  const isAfterPull = (event: CoreV1Event): boolean =>
    timeOf(event) > timeOf(pull) ||
    (timeOf(event) === timeOf(pull) && event.involvedObject?.fieldPath === pull?.involvedObject?.fieldPath);
  return !!pull && !newestFirst.some((event) => PAST_THE_PULL.includes(event.reason ?? "") && isAfterPull(event));
}

/** The kubelet starts containers one at a time. Of Events in one second, the later has the higher resourceVersion. */
function lastStartedIn(newestFirst: readonly CoreV1Event[]): { container: string; event: CoreV1Event } | undefined {
  const versionOf = ({ metadata }: CoreV1Event): number => Number(metadata?.resourceVersion ?? 0);
  const [event] = newestFirst
    .filter(({ reason = "" }) => PAST_THE_SANDBOX.includes(reason) || reason === "FailedPostStartHook")
    .sort((a, b) => timeOf(b) - timeOf(a) || versionOf(b) - versionOf(a));
  const container = containerIn(event?.involvedObject?.fieldPath);
  return event?.reason === "Started" && container ? { container, event } : undefined;
}

function volumeOf({ message }: CoreV1Event): string | undefined {
  return message?.match(/for volume "([\w.-]{1,253})"/)?.[1];
}

/** The cause is at the end of such an error. Ids are removed, or each attempt would look like a new failure. */
function sandboxFailureOf({ reason, message = "" }: CoreV1Event): Omit<NonNullable<EventsFact["sandbox"]>, "ageMs"> {
  const text = message.slice(0, 4000);
  // The pod's own name could match one of the patterns.
  const nameless = text.replace(/\bpod \\?"[^"]*"|\bk8s_[\w.-]+/g, "pod");
  const matched = SANDBOX_CAUSES.find(([pattern]) => pattern.test(nameless))?.[1] ?? "unknown";
  const cause = reason === DEVICE_FAILURE ? "dynamic-resources" : matched;
  const gist = text
    .replace(
      /^\(combined from similar events\): |Failed to (create pod sandbox|prepare dynamic resources): |rpc error: code = \w+ desc = /g,
      "",
    )
    .replace(/ ?"?\b[0-9a-f]{64}\b"?/g, "")
    .replace(/^failed to setup network for sandbox: /, "")
    .replace(/cni-[0-9a-f-]{36}/g, "...");
  const line = cleanError(gist, 4000);
  const detail = line.length > 200 ? `...${line.slice(-197).toWellFormed()}` : line;
  const dependsOnNode = cause === "invalid-spec" && !INVALID_ON_ANY_NODE.test(nameless);
  return { cause, detail, ...(dependsOnNode && { dependsOnNode }) };
}

export function containerIn(fieldPath: string | undefined): string | undefined {
  return /\{([a-z0-9-]{1,63})\}$/.exec(fieldPath ?? "")?.[1];
}
