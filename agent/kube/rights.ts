import type { Resource } from "../base/resources.ts";
import type { Call } from "./call.ts";

/** An RBAC permission that a part of the agent needs. `doctor` checks it, and a test holds the chart to it. */
export interface Right {
  verbs: Call["verb"][];
  resource: Resource;
  subresource?: string;
  /** What the user loses without it. */
  lost: string;
  /** Without it the agent cannot do what its configuration asks. */
  vital?: boolean;
  /** Where it is needed, if not in the watched namespaces. `undefined` is the whole cluster. */
  scopes?: (string | undefined)[];
}
