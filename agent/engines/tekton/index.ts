import type { V1Container, V1Pod } from "@kubernetes/client-node";
import type { Owner, PodSnapshot } from "../../../proto/snapshot.ts";
import { clean } from "../../base/text.ts";
import type { AwaitedExit, Choice, Description, Situation } from "../../model/engine.ts";
import { isEnded, isRunning, withRole } from "../../model/pod.ts";
import { guessTemplate } from "../../model/step-key.ts";
import { failOrLeave } from "../choices.ts";
import type { Engine } from "../engine.ts";
import { hasRun } from "./attempt.ts";
import { LOG_NOISE, nameEntrypointError } from "./entrypoint-log.ts";
import { OWN_CONTAINERS, PIPELINE_RUN, TASK_RUN } from "./kinds.ts";
import { TASK_RUNS } from "./resources.ts";
import { supersededAttempt } from "./superseded-attempt.ts";

const BREAKPOINTS = ["-breakpoint_on_failure", "-debug_before_step"];

export const tekton: Engine = {
  name: "tekton",
  matches: { ownerKind: "tekton.dev/TaskRun" },

  describe(pod: V1Pod, owner: Owner | undefined): Description {
    const annotations = pod.metadata?.annotations ?? {};
    const hasBreakpoint = ({ args }: V1Container): boolean => !!args?.some((arg) => BREAKPOINTS.includes(arg));
    return {
      traits: {
        step: `tekton/${owner?.uid}`,
        parent: pipelineRunOf(pod),
        names: namesOf(pod, owner),
        paused: !!annotations["tekton.dev/cancel"] || !!pod.spec?.containers.some(hasBreakpoint),
        tekton: { ready: !!annotations["tekton.dev/ready"] },
      },
      roleOf({ name }) {
        if (name.startsWith("step-")) return "main";
        return name === "sidecar-tekton-log-results" ? "helper" : "sidecar";
      },
      isOwnVolume: (name) => name.startsWith("tekton-creds-init-home"),
      progressPath: () => "/tekton/results/progress",
    };
  },

  /** Tekton re-creates a current pod that vanishes, even beside its own retry, so that pod is never evicted. */
  choose(situation: Situation): Choice {
    const { pod, facts, prognosis } = situation;
    if (prognosis === "superseded") {
      return hasRun(pod)
        ? {
            remedy: "fail",
            why: `its TaskRun has ${facts.taskRun?.value.outlivesRun ? "failed" : "moved on"}, and failing it keeps its logs`,
          }
        : { remedy: "evict", why: "its TaskRun has moved on, and it never ran" };
    }
    if (prognosis !== "may-start") return failOrLeave(situation);
    if (!facts.taskRun) return { needs: "taskRun" };
    const { attempt, retriesLeft } = facts.taskRun.value;
    return attempt === "current" && retriesLeft > 0
      ? { remedy: "fail", why: "its TaskRun has a retry left", evidence: "taskRun" }
      : { refuse: "not-replaced", why: "it could still start, and its TaskRun shows no retry left for it" };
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

  withholdsStart: ({ tekton }) => tekton?.ready === false,
  runsContainersInTurn: true,
  logNoise: LOG_NOISE,
  nameLogError: nameEntrypointError,
  // Tekton adds /workspace and /tekton/home too, but for the step's files.
  ownVolumes: /^tekton-(creds-init-home|internal-(?!workspace$|home$))/,
  rules: [supersededAttempt],
  knowsRoles: true,
  ownContainers: { init: new RegExp(`^(${OWN_CONTAINERS.join("|")})$`) },
  kinds: [PIPELINE_RUN, TASK_RUN],
};

/** Tekton copies a TaskRun's labels to its pod. Older releases have no label for the UID. */
function pipelineRunOf({ metadata }: V1Pod): Owner | undefined {
  const { "tekton.dev/pipelineRun": name, "tekton.dev/pipelineRunUID": uid = "" } = metadata?.labels ?? {};
  return name
    ? { apiVersion: TASK_RUNS.apiVersion, kind: "PipelineRun", name: clean(name), uid: clean(uid) }
    : undefined;
}

/** Tekton may label an embedded pipeline or task with the name of its run. */
function namesOf({ metadata }: V1Pod, owner: Owner | undefined): PodSnapshot["names"] {
  const label = (name: string): string | undefined => metadata?.labels?.[`tekton.dev/${name}`];
  const run = label("pipelineRun") ?? owner?.name;
  const reference = label("pipeline") ?? (label("pipelineRun") ? undefined : label("task"));
  const isReferenced = !!reference && reference !== run;
  const template = isReferenced ? clean(reference) : guessTemplate(run);
  return { template, step: clean(label("pipelineTask") ?? template), ...(isReferenced && { source: "engine" }) };
}
