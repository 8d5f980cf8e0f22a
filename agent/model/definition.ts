import type { V1Container } from "@kubernetes/client-node";

/** What a run's objects ask for. It holds values, so it is never stored. */
export interface Definition {
  parameters: Parameter[];
  deadlineSeconds?: number;
  steps: StepDefinition[];
}

export interface Parameter {
  name?: string;
  value?: unknown;
}

export interface StepDefinition {
  /** As in its `Step`. */
  name: string;
  /** The name of its own object, which its engine may have put into its commands. */
  objectName?: string;
  deadlineSeconds?: number;
  parameters?: Parameter[];
  /** By the names that they have in the pod. */
  containers: ContainerDefinition[];
}

export type ContainerDefinition = Pick<V1Container, "name" | "command" | "args" | "env" | "envFrom"> & {
  script?: string;
};
