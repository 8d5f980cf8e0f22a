// biome-ignore lint/style/noRestrictedImports: a hash is as pure as the rest of this folder.
import { createHash } from "node:crypto";
import type { NamedRun } from "../../../proto/engines.ts";

const LONGEST_LABEL = 63;
const HASH_DIGITS = 9;

/** Whether a user's words mean this run: its whole name, or its first or last parts, such as a DAG's id or a run's. */
export function isRunNamed(run: NamedRun, text: string): boolean {
  const given = text.replace(/\/$/, "");
  return [given, given.split("/").map(asAirflowLabel).join("/")].some(
    (part) => run.name === part || run.name.startsWith(`${part}/`) || run.name.endsWith(`/${part}`),
  );
}

/** Airflow drops what a label may not hold, such as the colons of a run id, and then adds a hash of the original. */
function asAirflowLabel(text: string): string {
  const kept = text.replace(/^[^a-z0-9]+|[^\w.-]|[^a-z0-9]+$/gi, "");
  if (kept === text && text.length <= LONGEST_LABEL) return text;
  const hash = createHash("md5").update(text).digest("hex").slice(0, HASH_DIGITS);
  return `${kept.slice(0, LONGEST_LABEL - HASH_DIGITS - 1)}-${hash}`;
}
