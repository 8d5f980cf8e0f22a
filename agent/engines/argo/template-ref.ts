import type { RunObject } from "../../model/run.ts";

interface Spec {
  workflowTemplateRef?: { name?: string };
  workflowSpec?: Spec;
}

/** For a Workflow or a CronWorkflow. Whether Argo sets the labels depends on how the Workflow was submitted. */
export function findWorkflowTemplate({ metadata, spec }: RunObject & { spec?: Spec }): string | undefined {
  const label = (name: string): string | undefined => metadata?.labels?.[`workflows.argoproj.io/${name}`];
  const { name } = (spec?.workflowSpec ?? spec)?.workflowTemplateRef ?? {};
  return typeof name === "string" ? name : (label("workflow-template") ?? label("cluster-workflow-template"));
}
