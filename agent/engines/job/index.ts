import type { V1Pod } from "@kubernetes/client-node";
import type { Owner } from "../../../proto/snapshot.ts";
import { clean } from "../../base/text.ts";
import type { Choice, Description, Situation } from "../../model/engine.ts";
import type { Kind } from "../../model/kinds.ts";
import { guessTemplate } from "../../model/step-key.ts";
import { evictWithinBudget, failOrLeave } from "../choices.ts";
import type { Engine } from "../engine.ts";
import { roleByName } from "../sidecars.ts";
import { COMPLETION_INDEX, JOBS } from "./resources.ts";

const JOB: Kind = {
  name: "Job",
  resource: JOBS,
  aliases: ["job"],
  podLabel: "job-name",
};

export const job: Engine = {
  name: "job",
  matches: { ownerKind: "batch/Job" },
  describe: (pod: V1Pod, owner: Owner | undefined): Description => ({
    traits: {
      step: `job/${owner?.uid}/${clean(pod.metadata?.annotations?.[COMPLETION_INDEX] ?? "", 12)}`,
      names: { template: guessTemplate(owner?.name), step: guessTemplate(owner?.name) },
      paused: false,
    },
    roleOf: (container) => roleByName(container, pod.spec?.containers ?? []),
  }),
  choose(situation: Situation): Choice {
    if (situation.prognosis === "running" || situation.prognosis === "blocked") return failOrLeave(situation);
    const policy = situation.facts.job?.value;
    if (!policy) return { needs: "job" };
    const choice = policy.ignoresDisruption ? evictWithinBudget(situation, "its Job") : failOrLeave(situation);
    const isUncounted = "refuse" in choice && choice.refuse === "budget-unknown";
    if (isUncounted && situation.prognosis === "dead" && policy.hasRetryLeft)
      return { remedy: "fail", why: `its Job has a retry left, and ${choice.why}`, evidence: "job" };
    return { ...choice, evidence: "job" };
  },
  rules: [],
  kinds: [
    JOB,
    {
      name: "CronJob",
      resource: { ...JOBS, plural: "cronjobs" },
      aliases: ["cronjob", "cj"],
      starts: { kind: JOB },
    },
  ],
};
