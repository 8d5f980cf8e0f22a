import { PODS, type Resource } from "../base/resources.ts";

/** One request to the API server. */
export interface Call {
  verb: "get" | "list" | "watch" | "create" | "patch" | "delete";
  resource: Resource;
  namespace?: string;
  name?: string;
  subresource?: string;
  query?: Record<string, string>;
  body?: unknown;
  /** A patch is a JSON merge patch unless this says otherwise. */
  strategic?: boolean;
  /** Asks for the object's metadata alone. */
  metadataOnly?: boolean;
  timeoutMs?: number;
}

/** The `namespace` of each call that it takes to cover these. None means all, which takes one call. */
export function scopesOf(namespaces: readonly string[]): readonly (string | undefined)[] {
  return namespaces.length > 0 ? namespaces : [undefined];
}

export function pathOf({ resource, namespace, name, subresource, query }: Call): string {
  const root = resource.apiVersion === "v1" ? "api" : "apis";
  const parts = [...(namespace ? ["namespaces", namespace] : []), resource.plural, name, subresource];
  const path = parts.flatMap((part) => (part ? encodeURIComponent(part) : [])).join("/");
  return `/${root}/${resource.apiVersion}/${path}${query ? `?${new URLSearchParams(query)}` : ""}`;
}

/** Names are reused, and the server refuses a patch that would change the UID. */
export function patchPod(
  pod: { namespace: string; name: string; uid: string },
  patch: { metadata?: object; spec?: object; status?: object },
): Call {
  const { namespace, name, uid } = pod;
  const body = { ...patch, metadata: { ...patch.metadata, uid } };
  const subresource = patch.status && "status";
  return { verb: "patch", resource: PODS, namespace, name, subresource, body, metadataOnly: true };
}
