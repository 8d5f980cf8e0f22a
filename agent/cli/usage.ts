import { NotFoundError, UserError } from "../base/errors.ts";
import { checkNamespaceName } from "../base/names.ts";
import { clean } from "../base/text.ts";
import { formatDuration, parseDuration } from "../base/units.ts";
import { connect } from "../cluster/connect.ts";
import { readFromCluster, type UsageReading } from "../cluster/usage/from-cluster.ts";
import { readFromPrometheus } from "../cluster/usage/from-prometheus.ts";
import { Prometheus, TENANT_VARIABLE, TOKEN_VARIABLE } from "../cluster/usage/prometheus.ts";
import { loadConfig } from "../config/load.ts";
import { withBuiltIn } from "../engines/index.ts";
import { advise } from "../sizing/advice.ts";
import { command } from "./command.ts";
import { ALL_NAMESPACES, CLUSTER_FLAGS, JSON_OUTPUT, NO_HEADERS, SELECTOR, VERDICT_CONFIG } from "./flags.ts";
import { openCluster } from "./open-cluster.ts";
import { print, warn } from "./output.ts";
import { Terminal, toJson } from "./view/terminal.ts";
import { usageLines } from "./view/usage.ts";

const DEFAULT_SINCE = "14d";
const LONGEST_SINCE_MS = 3650 * 86_400_000;
const NO_CLUSTER = "The cluster was not read, so this advice knows nothing of its LimitRanges or its running pods.";

export default command({
  args: ["[name]"],
  takesRuns: true,
  flags: {
    ...CLUSTER_FLAGS,
    "all-namespaces": ALL_NAMESPACES,
    selector: { ...SELECTOR, help: "only the steps of the runs that have these labels, as in team=data" },
    limits: { help: "suggest tight memory limits too, which kill a step that outgrows its past runs" },
    prometheus: { value: "URL", help: "read the figures there, and not in the cluster" },
    since: { value: "DURATION", help: `how far back to read (all of history, or ${DEFAULT_SINCE} in Prometheus)` },
    config: { ...VERDICT_CONFIG, help: "the agent's configuration, for the engines that it declares" },
    "no-headers": NO_HEADERS,
    json: JSON_OUTPUT,
  },
  notes: [
    "The name is that of a template, a schedule, a step, a run or a pod. Prometheus knows only the first three.",
    `A bearer token for Prometheus goes in $${TOKEN_VARIABLE}, and a tenant's ID in $${TENANT_VARIABLE}.`,
    "Exits 3 if nothing by that name was measured, and 4 if the server will not say.",
  ].join("\n"),
  async run(flags, [name]): Promise<number> {
    const isEverywhere = flags["all-namespaces"];
    if (isEverywhere && flags.namespace !== undefined) throw new UserError("give -n or -A, not both");
    if (flags.selector && name !== undefined) throw new UserError("give a name or -l, not both");
    if (flags.selector && flags.prometheus !== undefined)
      throw new UserError("Prometheus does not have the runs' labels; give a template's name in place of -l");
    const engines = withBuiltIn((await loadConfig(flags.config)).engines);
    let namespace = flags.namespace;
    let found: UsageReading;
    let whyNone: string;
    if (flags.prometheus === undefined) {
      const periodMs = flags.since === undefined ? Infinity : sinceMsOf(flags.since);
      const cluster = await openCluster(flags, engines);
      namespace = cluster.namespace;
      found = await readFromCluster(cluster, name, Math.max(0, Date.now() - periodMs), flags.selector);
      if (found.allTotals.length === 0) await cluster.checkNamespace();
      whyNone = "a step is known from its end, and without the recorder only until its pod and its Event are gone";
    } else {
      const prometheus = new Prometheus(flags.prometheus, process.env[TOKEN_VARIABLE], process.env[TENANT_VARIABLE]);
      const sinceMs = sinceMsOf(flags.since ?? DEFAULT_SINCE);
      checkNamespaceName(namespace);
      // Only the default namespace cannot do without a kubeconfig.
      const cluster = await connect(flags, isEverywhere, engines).catch((error) => {
        if (error instanceof UserError && (isEverywhere || namespace) && !flags.kubeconfig && !flags.context)
          return undefined;
        throw error;
      });
      namespace ??= cluster?.namespace;
      found = await readFromPrometheus(prometheus, { namespace, name, sinceMs }, cluster);
      whyNone = `Prometheus was asked for templates and steps of the last ${formatDuration(sinceMs)}, which it has only with usage.metrics on`;
    }

    const { allTotals, warnings, bounds, withoutFigures, otherResources } = found;
    const place = namespace === undefined ? "any namespace" : `namespace ${namespace}`;
    warn(warnings);
    if (name !== undefined && allTotals.length === 0) {
      throw new NotFoundError(`nothing named "${clean(name)}" was measured in ${place}; ${whyNone}`);
    }
    if (flags.selector && allTotals.length === 0) {
      throw new NotFoundError(`no run in ${place} has the labels ${clean(flags.selector)} and a measured step`);
    }
    const steps = advise(allTotals, { tightLimits: flags.limits, bounds, withoutFigures, otherResources });
    const notes = bounds || steps.length === 0 ? [] : [NO_CLUSTER];
    const terminal = Terminal.of();
    if (flags.json) print([toJson({ namespace, steps, notes, warnings }, 2)]);
    else if (flags["no-headers"]) print(usageLines(steps, terminal, isEverywhere, false));
    else if (steps.length === 0) print(terminal.hang([], `No step was measured in ${place}; ${whyNone}.`));
    else print([...usageLines(steps, terminal, isEverywhere), ...notes.flatMap((note) => terminal.hang([], note))]);
    return 0;
  },
});

function sinceMsOf(text: string): number {
  const sinceMs = parseDuration(text) ?? 0;
  if (sinceMs >= 1000 && sinceMs <= LONGEST_SINCE_MS) return sinceMs;
  throw new UserError(`--since takes a duration from 1s to 3650d, such as 30d, not "${clean(text, 60)}"`);
}
