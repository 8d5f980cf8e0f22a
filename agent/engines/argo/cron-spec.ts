import type { Resource } from "../../base/resources.ts";
import type { Finding } from "../../model/finding.ts";
import type { Requirement } from "../../model/run.ts";
import { findScheduleError, isTimeZone } from "../cron-syntax.ts";
import type { Schedule } from "../schedule.ts";
import { badCronField, badSchedule, cronLacksTemplate } from "./causes/cron.ts";

/** Argo only logs why it rejects a new CronWorkflow. These are those of its checks that can be repeated from outside. */

interface TemplateRef {
  name?: string;
  clusterScope?: boolean;
}

interface Call {
  template?: string;
  templateRef?: TemplateRef;
}

interface WorkflowSpec {
  entrypoint?: string;
  onExit?: string;
  workflowTemplateRef?: TemplateRef;
  templates?: { name?: string; steps?: Call[][]; dag?: { tasks?: Call[] } }[];
}

export type CronSpec = Schedule["spec"] & {
  schedule?: string;
  schedules?: string[];
  timezone?: string;
  when?: string;
  workflowSpec?: WorkflowSpec;
};

/** A Workflow's name adds a timestamp to it, and must fit in a label. */
const LONGEST_NAME = 52;
const POLICIES = ["Allow", "Forbid", "Replace"];
const TEMPLATES: Resource = { apiVersion: "argoproj.io/v1alpha1", plural: "workflowtemplates" };
const CLUSTER_TEMPLATES: Resource = { ...TEMPLATES, plural: "clusterworkflowtemplates" };

export function listSchedules({ schedule = "", schedules }: CronSpec): string[] {
  return schedules?.length ? schedules : [schedule];
}

export function findSpecError(name: string, spec: CronSpec): Finding | undefined {
  const { timezone, concurrencyPolicy, startingDeadlineSeconds = 0, workflowSpec = {} } = spec;
  if (name.length > LONGEST_NAME) return badCronField("metadata.name", `have at most ${LONGEST_NAME} characters`);
  for (const schedule of listSchedules(spec)) {
    const error = findScheduleError(schedule);
    if (error) return badSchedule(schedule, error);
  }
  if (spec.schedule && spec.schedules?.length) return badCronField("spec.schedule", "not be set beside spec.schedules");
  if (timezone && !isTimeZone(timezone)) return badCronField("spec.timezone", "name a zone, such as Europe/Berlin");
  if (concurrencyPolicy && !POLICIES.includes(concurrencyPolicy))
    return badCronField("spec.concurrencyPolicy", `be one of ${POLICIES.join(", ")}`);
  if (startingDeadlineSeconds < 0) return badCronField("spec.startingDeadlineSeconds", "not be negative");
  const { entrypoint, onExit, templates = [], workflowTemplateRef } = workflowSpec;
  if (workflowTemplateRef) return undefined;
  if (!entrypoint) return badCronField("spec.workflowSpec.entrypoint", "be set");
  const called = [entrypoint, onExit, ...listCalls(workflowSpec).map(({ template }) => template)];
  const missing = called.find((each) => isLiteral(each) && !templates.some(({ name }) => name === each));
  return missing ? cronLacksTemplate(missing) : undefined;
}

export function listTemplateRefs({ workflowSpec = {} }: CronSpec): Requirement[] {
  const refs = [workflowSpec.workflowTemplateRef, ...listCalls(workflowSpec).map(({ templateRef }) => templateRef)];
  return refs.flatMap((ref) =>
    isLiteral(ref?.name)
      ? { resource: ref.clusterScope ? CLUSTER_TEMPLATES : TEMPLATES, name: ref.name, isGlobal: ref.clusterScope }
      : [],
  );
}

function listCalls({ templates = [] }: WorkflowSpec): Call[] {
  return templates.flatMap(({ steps, dag }) => steps?.flat() ?? dag?.tasks ?? []);
}

function isLiteral(name: string | undefined): name is string {
  return !!name && !name.includes("{{");
}
