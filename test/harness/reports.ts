import type { Reason, StoredFinding } from "../../proto/findings.ts";
import {
  COMPONENT,
  EVENT_KIND_ANNOTATION,
  FINDING_ANNOTATION,
  POD_REPORT_PREFIX,
  USAGE_ANNOTATION,
  USAGE_REASON,
  WORKFLOW_LABEL,
} from "../../proto/names.ts";
import type { PodReport } from "../../proto/report.ts";
import { type Api, ignoring, type Json } from "./api.ts";
import { eventually, show, type WaitOptions } from "./wait.ts";

export type FoundReport = PodReport & { via: "task-result" | "annotation" };

/** What agents have written to the API. */
export class Reports {
  constructor(readonly api: Api) {}

  /** The pod's report: on our task result, which outlives the pod, or else in its annotation. */
  async report(pod: Json): Promise<FoundReport | undefined> {
    const { uid, namespace, labels } = pod.metadata;
    const workflow = labels?.["workflows.argoproj.io/workflow"];
    const query = { labelSelector: `${WORKFLOW_LABEL}=${workflow}` };
    const results = workflow && (await this.api.in(namespace).list("WorkflowTaskResult", query).catch(ignoring(404)));
    const kept = results?.map(({ metadata }: Json) => metadata.annotations?.[POD_REPORT_PREFIX + uid]).find(Boolean);
    if (kept) return { ...JSON.parse(kept), via: "task-result" };
    const current = await this.api.find(pod);
    const annotated = current?.metadata.uid === uid && current.metadata.annotations?.[FINDING_ANNOTATION];
    return annotated ? { ...JSON.parse(annotated), via: "annotation" } : undefined;
  }

  /** The reasons that stand against the pod now. */
  async reasons(pod: Json): Promise<Reason[]> {
    return (await this.report(pod))?.findings.map(({ reason }) => reason) ?? [];
  }

  /** Waits for a standing finding, with that reason or passing that check. */
  waitForFinding(
    pod: Json,
    wanted: Reason | ((finding: StoredFinding) => unknown),
    options?: WaitOptions,
  ): Promise<StoredFinding> {
    const check = typeof wanted === "string" ? ({ reason }: StoredFinding) => reason === wanted : wanted;
    const find = async (): Promise<StoredFinding> => {
      const report = await this.report(pod);
      const finding = report?.findings.find(check);
      if (!finding) throw new Error(`the report is ${show(report)}`);
      return finding;
    };
    return eventually(find, { what: `a finding on ${pod.metadata.name}: ${wanted}`, ...options });
  }

  /** Waits for the report to say how the pod was ended, which is written only afterwards. */
  waitForEnding(pod: Json, options?: WaitOptions): Promise<FoundReport> {
    const find = async (): Promise<FoundReport | undefined> => {
      const report = await this.report(pod);
      return report?.ended && report;
    };
    return eventually(find, { what: `the report of how ${pod.metadata.name} was ended`, ...options });
  }

  /** Waits for a finished step's usage, and gives that of one container. */
  async usageOf(pod: Json, container = "main"): Promise<Json> {
    return (await this.podUsageOf(pod)).containers.find(({ name }: Json) => name === container);
  }

  async podUsageOf(pod: Json): Promise<Json> {
    const { metadata } = await this.api.waitFor(pod, ({ metadata }) => metadata.annotations?.[USAGE_ANNOTATION]);
    return JSON.parse(metadata.annotations[USAGE_ANNOTATION]);
  }

  /** The agent's Events of findings and decisions on an object, by its UID where it has one. `component` picks another source, as `kubelet`. */
  async events(object: Json, component = COMPONENT): Promise<Json[]> {
    const { name, uid, namespace = this.api.namespace } = object.metadata;
    const isNode = object.kind === "Node";
    const fieldSelector = `involvedObject.name=${name},involvedObject.kind=${object.kind}`;
    const events = await this.api.in(isNode ? "default" : namespace).list("Event", { fieldSelector });
    return events
      .filter(({ source, reportingComponent }) => (source?.component ?? reportingComponent) === component)
      .filter(({ reason }) => reason !== USAGE_REASON)
      .filter(({ involvedObject }) => isNode || !uid || involvedObject.uid === uid);
  }

  /** Of the agent's Events with a reason, the one that announces the finding. */
  waitForEvent(object: Json, reason: string, options: WaitOptions & { component?: string } = {}): Promise<Json> {
    const find = async (): Promise<Json> =>
      (await this.events(object, options.component)).find(
        ({ reason: given, metadata }) =>
          given === reason && (metadata.annotations?.[EVENT_KIND_ANNOTATION] ?? "found") === "found",
      );
    return eventually(find, { what: `a ${reason} Event on ${object.metadata.name}`, ...options });
  }
}
