import { UserError } from "../../agent/base/errors.ts";

/** The names that cases had in 0.1.0, which `--case` still takes. */
const FORMER_NAMES: Record<string, string> = {
  "set-deleted": "A-deleted",
  "set-deleted-exits-0": "A-deleted-exits-0",
  "set-failed-exits-0": "A-exits-0",
  "set-never-started": "A-never-started",
  "stalled-step-failed": "A-own-remedy",
  "executor-skew": "B-skew",
  "progress-fallback": "C-fallback",
  "progress-lag": "C-lag",
  "init-oom-finalizer": "D-finalizer",
  "init-oom-once": "D-one-off",
  "init-oom-always": "D-permanent",
  "init-oom-message": "D-true-cause",
  "retry-evicted": "E-evicted",
  "retry-ended-by-agent": "E-own-remedy",
  "retry-sidecar": "E-sidecar",
};

/** Those whose name, or former name, starts with one of `prefixes`; with no prefixes, all. */
export function select<T>(flag: string, all: T[], nameOf: (item: T) => string, prefixes?: string[]): T[] {
  const matches = (item: T, prefix: string) =>
    [nameOf(item), FORMER_NAMES[nameOf(item)]].some((name) => name?.startsWith(prefix));
  const stray = prefixes?.find((prefix) => !all.some((item) => matches(item, prefix)));
  const names = [...new Set(all.map(nameOf))].join(", ");
  if (stray !== undefined) throw new UserError(`--${flag} ${stray} matches none of ${names}`);
  return all.filter((item) => prefixes?.some((prefix) => matches(item, prefix)) ?? true);
}
