import type { V1Container, V1Pod } from "@kubernetes/client-node";
import type { TaskRunFact } from "../../../proto/observation.ts";
import type { Owner, PodSnapshot } from "../../../proto/snapshot.ts";
import { clean } from "../../base/text.ts";
import {
  type AwaitedExit,
  type Choice,
  type Description,
  type Engine,
  isOwnedBy,
  type Situation,
} from "../../core/engine.ts";
import { isEnded, isRunning, withRole } from "../../core/pod.ts";
import { failOrLeave } from "../choices.ts";

const BREAKPOINTS = ["-breakpoint_on_failure", "-debug_before_step"];

export const tekton: Engine = {
  name: "tekton",
  claims: (_pod: V1Pod, owner: Owner | undefined): boolean => isOwnedBy(owner, "tekton.dev", "TaskRun"),

  describe(pod: V1Pod, owner: Owner | undefined): Description {
    const annotations = pod.metadata?.annotations ?? {};
    const hasBreakpoint = ({ args }: V1Container): boolean => !!args?.some((arg) => BREAKPOINTS.includes(arg));
    return {
      step: `tekton/${owner?.uid}`,
      paused: !!annotations["tekton.dev/cancel"] || !!pod.spec?.containers.some(hasBreakpoint),
      tekton: { ready: !!annotations["tekton.dev/ready"] },
      roleOf({ name }) {
        if (name.startsWith("step-")) return "main";
        return name === "sidecar-tekton-log-results" ? "helper" : "sidecar";
      },
      progressPath: () => "/tekton/results/progress",
    };
  },

  /** Tekton re-creates a current pod that vanishes, and can do so beside its own retry. So that one is never evicted. */
  choose(situation: Situation): Choice {
    const { pod, facts, prognosis } = situation;
    if (prognosis === "superseded") {
      return hasRun(pod)
        ? { remedy: "fail", why: "its TaskRun has moved on, and failing it keeps its logs" }
        : { remedy: "evict", why: "its TaskRun has moved on, and it never ran" };
    }
    if (prognosis !== "may-start") return failOrLeave(situation);
    if (!facts.taskRun) return { needs: "taskRun" };
    const { attempt, retriesLeft } = facts.taskRun.value;
    return attempt === "current" && retriesLeft > 0
      ? { remedy: "fail", why: "its TaskRun has a retry left", evidence: "taskRun" }
      : { refuse: "not-replaced", why: "it may heal, and its TaskRun shows no retry left for it" };
  },

  /** Each step waits for the file that the one before it leaves. */
  awaitedExits(pod: PodSnapshot): AwaitedExit[] {
    return withRole(pod, "main").flatMap((step, index, steps) => {
      const next = steps[index + 1];
      if (!isEnded(step) || !next || !isRunning(next)) return [];
      const files = ["out", "out.err"].map((name) => ({ volume: `tekton-internal-run-${index}`, path: [name] }));
      return { container: step.name, files };
    });
  },
};

export interface TaskRun {
  metadata?: { uid?: string; deletionTimestamp?: string };
  spec?: { managedBy?: string; retries?: number; status?: string };
  /** `retriesStatus` has no schema. */
  status?: { podName?: string; retriesStatus?: unknown; conditions?: { type?: string; status?: string }[] };
}

/** Where a pod stands with its TaskRun, from a live read. Any doubt gives `unknown`. */
export function attemptOf(pod: PodSnapshot, taskRun: TaskRun | undefined): TaskRunFact {
  const { metadata, spec, status } = taskRun ?? {};
  const isTektons = !spec?.managedBy || spec.managedBy === "tekton.dev/pipeline";
  if (!metadata || metadata.uid !== pod.owner?.uid || metadata.deletionTimestamp || !isTektons) {
    return { attempt: "unknown", retriesLeft: 0 };
  }
  const archive: ({ podName?: unknown } | null)[] = Array.isArray(status?.retriesStatus) ? status.retriesStatus : [];
  // A cancelled run is never retried.
  const retriesLeft = spec?.status ? 0 : Math.max(0, (spec?.retries ?? 0) - archive.length);
  if (status?.podName === pod.name) return { attempt: "current", retriesLeft };
  // The race can also orphan the retry. A later attempt could adopt that pod, but a finished run makes none.
  const isDone = status?.conditions?.some((c) => c.type === "Succeeded" && ["True", "False"].includes(c.status ?? ""));
  const isArchived = archive.some((entry) => entry?.podName === pod.name);
  if (!status?.podName || !(isArchived || (isDone && isIdleAttempt(pod))))
    return { attempt: "unrecorded", retriesLeft };
  const currentPod = clean(String(status.podName));
  return { attempt: "superseded", currentPod, retriesLeft, ...(!isArchived && { neverAdopted: true }) };
}

function hasRun(pod: PodSnapshot): boolean {
  return !!pod.tekton?.ready || withRole(pod, "main").some(isEnded);
}

/** A TaskRun can also own a person's copy of its pod, or a pod that one of its steps has started. */
function isIdleAttempt(pod: PodSnapshot): boolean {
  return /-pod(-retry\d+)?$/.test(pod.name) && withRole(pod, "main").length > 0 && !hasRun(pod);
}
