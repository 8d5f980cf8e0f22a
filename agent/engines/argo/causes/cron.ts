import { cause, discloseAll } from "../../../model/causes/cause.ts";

/** Why Argo starts no run of a CronWorkflow. */

const NEVER = "so Argo starts no run";
const LINT = "argo cron lint finds any further error.";

export const badCronField = cause(
  "InvalidDefinition/cron-field",
  "definition",
  (field: string, demand: string) => ({
    summary: `its ${field} must ${demand}, ${NEVER}.`,
    fix: `Correct ${field}. ${LINT}`,
    isStuck: true,
  }),
  discloseAll,
);

export const badSchedule = cause(
  "InvalidDefinition/cron-schedule",
  "definition",
  (schedule: string, why: string) => ({
    summary: `its schedule "${schedule}" is malformed, ${NEVER}: ${why}.`,
    fix: `Correct the schedule. ${LINT}`,
    isStuck: true,
  }),
  ([schedule, why], hide) => [hide(schedule), why],
);

export const cronLacksTemplate = cause("InvalidDefinition/cron-template", "definition", (name: string) => ({
  summary: `it has no template named "${name}", ${NEVER}.`,
  fix: `Correct the field that names it, or add it to spec.workflowSpec.templates. ${LINT}`,
  isStuck: true,
}));

export const cronLacksReferent = cause("DefinitionMissing/cron", "definition", (name: string, isGlobal: boolean) => ({
  summary: `the ${isGlobal ? "Cluster" : ""}WorkflowTemplate "${name}" does not exist, ${NEVER}.`,
  fix: "Correct workflowTemplateRef or templateRef, and its clusterScope. Or create the template, and then annotate the CronWorkflow, so that Argo checks it again.",
  isStuck: true,
}));

export const cronUnreadable = cause("InvalidDefinition/cron-malformed", "definition", () => ({
  summary: `a field has the wrong type, ${NEVER}.`,
  fix: `Correct the field that Argo names. ${LINT}`,
  isStuck: true,
}));

export const cronNeverTried = cause("ScheduleMissed/never-tried", "definition", () => ({
  summary:
    "it is overdue, and Argo has never tried to start it. Either Argo rejects its spec, which it only logs, or no controller serves it.",
  fix: "Run argo cron lint on its manifest. If that passes, check that Argo's controller runs, and watches this namespace and instance ID.",
  isStuck: true,
}));

export const scheduleSkipped = cause("ScheduleSkipped", "definition", () => ({
  summary:
    "its latest starts were left out. Either spec.when was false or its controller is down, and Argo records neither.",
  fix: "If it should have run, check spec.when, and then that Argo's controller runs.",
}));
