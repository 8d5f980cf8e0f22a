/** A type of object that the API server serves. */
export interface Resource {
  apiVersion: string;
  plural: string;
}

export const PODS: Resource = { apiVersion: "v1", plural: "pods" };
export const NODES: Resource = { apiVersion: "v1", plural: "nodes" };
export const NAMESPACES: Resource = { apiVersion: "v1", plural: "namespaces" };
export const RESOURCE_QUOTAS: Resource = { apiVersion: "v1", plural: "resourcequotas" };
export const SECRETS: Resource = { apiVersion: "v1", plural: "secrets" };
export const EVENTS: Resource = { apiVersion: "v1", plural: "events" };

/** A Node has no namespace, and kubectl looks for its Events in this one. */
export const NODE_EVENTS_NAMESPACE = "default";
