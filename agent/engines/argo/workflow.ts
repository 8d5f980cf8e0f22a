import type { RunObject } from "../../model/run.ts";

/** The parts of a Workflow that say how it stands. A "node" here is one of its graph, not a machine. */

export interface WorkflowNode {
  id: string;
  name: string;
  displayName?: string;
  type?: string;
  phase?: string;
  message?: string;
  templateName?: string;
  templateRef?: { name?: string; template?: string; clusterScope?: boolean };
  /** Where `templateName` is defined, as in `namespaced/NAME`. */
  templateScope?: string;
  /** The DAG or the steps that it is part of. */
  boundaryID?: string;
  /** What comes after it, or for a Retry node its attempts. */
  children?: string[];
  /** For a DAG or steps template, its last nodes. */
  outboundNodes?: string[];
  startedAt?: string;
  finishedAt?: string;
  progress?: string;
  daemoned?: boolean;
  nodeFlag?: { hooked?: boolean };
  hostNodeName?: string;
  inputs?: { parameters?: Parameter[]; artifacts?: Artifact[] };
  outputs?: { exitCode?: string };
  synchronizationStatus?: { waiting?: string };
}

/** The types of node that do the work, and group no others. */
export const WORK = ["Pod", "Suspend", "HTTP", "Plugin"];

export type Nodes = Record<string, WorkflowNode>;

export interface Parameter {
  name?: string;
  value?: string;
  valueFrom?: { path?: string };
}

type Bucket = { bucket?: string; key?: string; container?: string; blob?: string };

export interface Location extends Partial<Record<"s3" | "gcs" | "oss" | "azure", Bucket>> {
  http?: { url?: string };
  artifactory?: { url?: string };
  git?: { repo?: string; revision?: string };
  archiveLogs?: boolean;
}

export interface Artifact extends Location {
  name?: string;
  path?: string;
}

export interface Task {
  name?: string;
  depends?: string;
  dependencies?: string[];
  continueOn?: { failed?: boolean; error?: boolean };
}

export interface Template {
  name?: string;
  parallelism?: number;
  suspend?: { duration?: string };
  dag?: { tasks?: Task[] };
  steps?: Task[][];
  script?: object;
  data?: object;
  plugin?: object;
  daemon?: boolean;
  containerSet?: { containers?: { name?: string }[] };
  http?: { timeoutSeconds?: number };
  resource?: {
    manifest?: string;
    successCondition?: string;
    failureCondition?: string;
    setOwnerReference?: boolean;
  };
  outputs?: { parameters?: Parameter[]; artifacts?: Artifact[] };
  synchronization?: Synchronization;
  retryStrategy?: RetryStrategy;
}

interface RetryStrategy {
  backoff?: { duration?: string; factor?: number | string; cap?: string };
}

type Mutex = { name?: string };
type Semaphore = { configMapKeyRef?: { name?: string; key?: string }; database?: { key?: string } };

export interface Synchronization {
  mutex?: Mutex;
  mutexes?: Mutex[];
  semaphore?: Semaphore;
  semaphores?: Semaphore[];
}

interface WorkflowSpec {
  suspend?: boolean;
  shutdown?: string;
  parallelism?: number;
  activeDeadlineSeconds?: number;
  serviceAccountName?: string;
  podMetadata?: { labels?: Record<string, string> };
  arguments?: { parameters?: Parameter[] };
  templates?: Template[];
  templateDefaults?: Template;
  synchronization?: Synchronization;
  retryStrategy?: RetryStrategy;
}

export interface Lock {
  mutex?: string;
  holder?: string;
  semaphore?: string;
  holders?: string[];
}

export interface Workflow extends RunObject {
  spec?: WorkflowSpec;
  status?: {
    phase?: string;
    message?: string;
    startedAt?: string;
    finishedAt?: string;
    nodes?: Nodes;
    compressedNodes?: string;
    offloadNodeStatusVersion?: string;
    artifactRepositoryRef?: { artifactRepository?: Location };
    storedTemplates?: Record<string, Template>;
    storedWorkflowTemplateSpec?: WorkflowSpec;
    synchronization?: Partial<Record<"mutex" | "semaphore", { holding?: Lock[]; waiting?: Lock[] }>>;
  };
}

/** A Workflow made from a WorkflowTemplate has that one's spec under its own. */
export function specOf({ spec, status }: Workflow): WorkflowSpec {
  return { ...status?.storedWorkflowTemplateSpec, ...spec };
}

export function templateNameOf(node: WorkflowNode): string | undefined {
  return node.templateName || node.templateRef?.template;
}

export function templateOf(workflow: Workflow, node: WorkflowNode | undefined): Template | undefined {
  const name = node && templateNameOf(node);
  if (!name) return undefined;
  const own = node.templateRef ? [] : (specOf(workflow).templates ?? []);
  return [...own, ...Object.values(workflow.status?.storedTemplates ?? {})].find((template) => template.name === name);
}

export function templatesOf(workflow: Workflow): Template[] {
  return [...(specOf(workflow).templates ?? []), ...Object.values(workflow.status?.storedTemplates ?? {})];
}

export function isActive({ phase = "Pending" }: WorkflowNode): boolean {
  return phase === "Pending" || phase === "Running";
}
