import { HOLD_FINALIZER } from "../../proto/names.ts";
import { systemClock } from "../base/clock.ts";
import { UserError } from "../base/errors.ts";
import { NAMESPACE_NAME } from "../base/names.ts";
import { clean, plural } from "../base/text.ts";
import { parseDuration } from "../base/units.ts";
import { findAccess } from "../kube/access.ts";
import { Api } from "../kube/api.ts";
import { sweep } from "../node/actions/sweep.ts";
import { sweepLogs } from "../node/actions/sweep-logs.ts";
import { command } from "./command.ts";
import { ACCESS_FLAGS, JSON_OUTPUT } from "./flags.ts";

function parseNamespaces(flag: string, list: string | undefined): string[] {
  const names = list?.split(",").map((name) => name.trim()) ?? [];
  const wrong = names.find((name) => !NAMESPACE_NAME.test(name));
  if (wrong !== undefined) throw new UserError(`${flag} takes names and commas; "${clean(wrong, 70)}" is no name`);
  return [...new Set(names)];
}

export default command({
  flags: {
    all: { help: "remove it from every pod, even one that still runs" },
    logs: {
      value: "NAMESPACE/LEASE",
      help: "delete the logs kept for this recorder; pods are then released only with --all",
    },
    "keep-logs-in": { value: "A,B", help: "with --logs, leave those of these namespaces" },
    after: { value: "DURATION", default: "1m", help: "how long past its deletion deadline a pod is overdue" },
    namespace: { short: "n", value: "A,B", help: "only these namespaces (all)" },
    ...ACCESS_FLAGS,
    kubeconfig: { value: "FILE", help: "the kubeconfig ($KUBECONFIG, the pod's account, or ~/.kube/config)" },
    "dry-run": { help: "list what would be released" },
    json: JSON_OUTPUT,
  },
  notes: `It removes the finalizer ${HOLD_FINALIZER} and no other.\nExit code: 0 done, 1 some pods could not be listed or released, 2 bad input.`,
  async run(flags): Promise<number> {
    const afterMs = parseDuration(flags.after);
    if (afterMs === undefined) {
      throw new UserError(`--after takes a duration with a unit, such as 90s or 10m, not "${clean(flags.after, 60)}"`);
    }
    const dryRun = flags["dry-run"];
    const scope = {
      namespaces: parseNamespaces("--namespace", flags.namespace),
      afterMs: flags.all ? undefined : afterMs,
      dryRun,
    };
    if (flags.logs !== undefined && !/^[^/]+\/[^/]+$/.test(flags.logs))
      throw new UserError(`--logs takes NAMESPACE/LEASE, not "${clean(flags.logs, 80)}"`);
    const spared = parseNamespaces("--keep-logs-in", flags["keep-logs-in"]);
    const api = new Api(await findAccess(flags), systemClock);
    const pods =
      flags.logs && !flags.all ? { released: [], kept: 0, errors: [] } : await sweep(api, systemClock, scope);
    const logs = flags.logs ? await sweepLogs(api, flags.logs, scope, spared) : undefined;
    const swept = { ...pods, ...logs, errors: [...pods.errors, ...(logs?.errors ?? [])] };
    for (const error of swept.errors) console.error(`stepwarden: ${error}`);
    const verb = dryRun ? "would release" : "released";
    const deleted = logs ? `; ${dryRun ? "would delete" : "deleted"} ${plural(logs.deletedLogs, "log")}` : "";
    const total = `${verb} ${plural(swept.released.length, "pod")}; ${swept.kept} held and not yet overdue${deleted}`;
    console.log(
      flags.json ? JSON.stringify(swept) : [...swept.released.map((pod) => `${verb} ${pod}`), total].join("\n"),
    );
    return swept.errors.length > 0 ? 1 : 0;
  },
});
