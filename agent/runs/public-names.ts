import { cleanImage } from "../base/text.ts";
import type { Finding } from "../model/finding.ts";
import type { RunObject } from "../model/run.ts";

/** The names that may leave the cluster, each with a field that holds it, such as `image` or `secretKeyRef.name`. */
export type PublicNames = [field: string, name: string][];

const NAME_FIELDS = new Set([
  ...["name", "secretName", "claimName", "serviceAccountName", "storageClassName", "configMap", "key", "image"],
  ...["template", "entrypoint", "dependencies", "runAfter", "pipelineTaskName", "path", "command"],
]);
const NAME = /^[\w./][\w./:@+-]{0,252}$/;
/** Where engines keep the definitions that a run refers to. */
const STORED = ["storedTemplates", "storedWorkflowTemplateSpec", "pipelineSpec", "taskSpec"];
const PARAMETER_LISTS = ["parameters", "params", "results"];
const PARAMETER_VALUES = ["value", "default", "enum"];
const OTHER_VALUES = ["withItems", "result"];

interface Defined {
  spec?: { taskSpec?: unknown };
  status?: Record<string, unknown>;
}

/**
 * The names in a cause that are written out in the run's definition, and so came from no log or termination message.
 * Engines fill parameters into their stored definitions, so a name that contains any parameter's value is left out.
 */
export function findPublicNames(
  cause: Finding | undefined,
  run: RunObject | undefined,
  objects: RunObject[],
): PublicNames {
  if (!cause || !run) return [];
  const said = `${cause.summary} ${cause.fix}`;
  const stored = ({ status }: Defined): unknown[] => STORED.map((field) => status?.[field]);
  // A child's own spec was made by its parent, perhaps from a result that is no longer at hand.
  const referred = (objects as Defined[]).filter(({ spec }) => !spec?.taskSpec).map(stored);
  const names = new Map<string, PublicNames[number]>();
  visitTexts([(run as Defined).spec, stored(run as Defined), referred], [], (text, path) => {
    if (!NAME_FIELDS.has(path.at(-1) ?? "") || !NAME.test(text) || !said.includes(text)) return;
    const field = path.slice(path.at(-1) === "name" ? -2 : -1).join(".");
    if (cleanImage(text) === text) names.set(`${field} ${text}`, [field, text]);
  });
  if (names.size === 0) return [];
  visitTexts([run, objects], [], (text, path) => {
    if (text && isValue(path)) for (const [key, [, name]] of names) if (name.includes(text)) names.delete(key);
  });
  return [...names.values()];
}

function isValue(path: string[]): boolean {
  const has = (keys: string[]): boolean => path.some((key) => keys.includes(key));
  return has(OTHER_VALUES) || (has(PARAMETER_LISTS) && has(PARAMETER_VALUES));
}

/** A path has no indexes of lists. */
function visitTexts(value: unknown, path: string[], visit: (text: string, path: string[]) => void): void {
  if (Array.isArray(value)) for (const each of value) visitTexts(each, path, visit);
  else if (value && typeof value === "object")
    for (const [key, each] of Object.entries(value)) visitTexts(each, [...path, key], visit);
  else if (typeof value === "string" || typeof value === "number") visit(String(value), path);
}
