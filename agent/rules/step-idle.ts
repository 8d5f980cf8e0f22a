import type { ContainerSigns } from "../../proto/observation.ts";
import type { ContainerSnapshot } from "../../proto/snapshot.ts";
import { MINUTE } from "../base/clock.ts";
import { quoted } from "../base/text.ts";
import { formatDuration } from "../base/units.ts";
import { hasSucceeded, isEnded, withRole } from "../model/pod.ts";
import type { Diagnosis, Rule, RuleInput } from "../model/rule.ts";
import { expectedAtWork } from "./shared/at-work.ts";
import { describeWait } from "./shared/describe-wait.ts";
import { lastProgressAt, type ProgressFacts } from "./shared/last-progress.ts";
import { pacesOf } from "./shared/pace.ts";

/** Main containers may wait for each other, so a step is idle only while all of them are. */
export const stepIdle: Rule<"pace" | "signs" | ProgressFacts> = {
  reason: "StepIdle",
  severity: 42,
  effect: "advice",
  class: "step",
  defaultAction: "report",
  afterMs: { report: 15 * MINUTE },
  needs: { pace: "watched", signs: "watched", progress: "watched", progressLineAgeMs: "watched" },
  endsWithContainer: true,
  mayPass: true,
  findsStall: true,
  check(input, _node, config): Diagnosis {
    const { pod, facts } = input;
    const expected = expectedAtWork(input);
    const [first] = expected;
    if (!first) return undefined;
    const isInit = first.role === "init";
    // Its author says that it writes progress, which the agent may not read.
    if (!isInit && !config.readKubeletDir && pod.stallAfterMs !== undefined) return undefined;
    const paces = pacesOf(input);
    if (paces === "unknown") return paces;
    const signs = facts.signs?.value;
    const signsOf = ({ id = "" }: ContainerSnapshot): ContainerSigns | undefined => signs?.containers[id];
    // Starting a client for each try can cost a waiting loop more CPU than an idle step uses.
    const isQuiet = (container: ContainerSnapshot): boolean =>
      facts.pace?.value[container.id ?? ""]?.activity === "idle" || !!signsOf(container)?.isRetrying;
    // A sidecar may be doing the work, as a Docker daemon does for a build.
    if (!expected.every(isQuiet) || paces.some(({ pace }) => pace.activity === "busy")) return undefined;
    const own = signsOf(first);
    if (own && signs?.isPartial) return "unknown";
    if (isInit && !own) return undefined;

    const repeats = own?.output === "repeats";
    const idle = describeQuiet(own, !!signs?.seesNetwork, !isInit && config.progress.enabled);
    const wait = formatDuration(config.rules[stepIdle.reason]?.reportAfterMs ?? 0);
    const ended = findOutlived(input);
    const role = isInit
      ? " Until it ends, the step cannot start."
      : ended.length > 0
        ? ` It keeps the pod running, although ${quoted(ended)} ${ended.length > 1 ? "have" : "has"} ended.`
        : "";
    // A loop's repeated line says more than that it wakes.
    const processWait = repeats && own.wait?.kind === "polling" ? undefined : own?.wait;
    const detail = processWait && describeWait(processWait);
    const progressedAt = Math.max(lastProgressAt(input) ?? -Infinity, signs?.aliveAt ?? -Infinity);
    return {
      container: first.name,
      cause: ended.length > 0 ? "outlives-main" : (processWait?.kind ?? (repeats ? "repeats" : undefined)),
      ...(own && { evidence: "signs" }),
      ...(progressedAt > -Infinity && { progressedAt }),
      summary: `${isInit ? "init " : ""}container "${first.name}" ${idle} for ${wait}.${role}${detail ? ` ${detail.summary}` : ""}`,
      fix: ended.length > 0 ? OUTLIVES_FIX : (detail?.fix ?? (repeats ? REPEATS_FIX : FIX)),
    };
  },
};

const FIX = "It may be waiting by design, as for a remote job. If not, its last line may say what it waits for.";
const REPEATS_FIX = "It may be waiting by design. If not, see to what its line asks for, and limit the loop's tries.";
const OUTLIVES_FIX =
  "If it only serves the step, make it a native sidecar, which the kubelet stops with the step. " +
  "If it has work of its own, it may be waiting by design.";

/** The main containers that are done. Where the engine does not say which do the work, the others may be sidecars. */
function findOutlived({ pod, engine }: RuleInput): string[] {
  const done = withRole(pod, "main").filter(pod.restartPolicy === "Never" ? isEnded : hasSucceeded);
  return engine.knowsRoles || pod.restartPolicy === "Always" ? [] : done.map(({ name }) => name);
}

/** Names only what has been measured. */
function describeQuiet(signs: ContainerSigns | undefined, seesNetwork: boolean, seesProgress: boolean): string {
  if (signs?.output === "repeats") return "has used little CPU or disk, and only repeated itself in its log,";
  const used = `has used next to no ${signs && seesNetwork ? "CPU, disk or network" : "CPU or disk"}`;
  if (signs?.output) return `${used}, and logged nothing new,`;
  return seesProgress ? `${used}, and shown no progress,` : used;
}
