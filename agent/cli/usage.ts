import { NotFoundError, UserError } from "../base/errors.ts";
import { NAMESPACE_NAME } from "../base/names.ts";
import { clean } from "../base/text.ts";
import { formatDuration, parseDuration } from "../base/units.ts";
import { connect } from "../cluster/connect.ts";
import { readFromCluster, type UsageReading } from "../cluster/usage/from-cluster.ts";
import { readFromPrometheus } from "../cluster/usage/from-prometheus.ts";
import { Prometheus, TOKEN_VARIABLE } from "../cluster/usage/prometheus.ts";
import { advise } from "../sizing/advice.ts";
import { command } from "./command.ts";
import { CLUSTER_FLAGS, JSON_OUTPUT } from "./flags.ts";
import { print, Terminal, toJson, warn } from "./view/terminal.ts";
import { usageLines } from "./view/usage.ts";

const DEFAULT_SINCE = "14d";
const LONGEST_SINCE_MS = 3650 * 86_400_000;

export default command({
  args: ["[name]"],
  flags: {
    ...CLUSTER_FLAGS,
    "all-namespaces": { short: "A", help: "look in every namespace" },
    prometheus: { value: "URL", help: "read the history there, and not from pods and Events" },
    since: { value: "DURATION", help: `how far back to read in Prometheus (${DEFAULT_SINCE})` },
    json: JSON_OUTPUT,
  },
  notes: [
    "The name is that of a template, a step, a run or a pod. Prometheus knows only the first two.",
    `A bearer token for Prometheus goes in $${TOKEN_VARIABLE}.`,
    "Exits 3 if nothing by that name was measured, and 4 if the server will not say.",
  ].join("\n"),
  async run(flags, [name]): Promise<number> {
    const isEverywhere = flags["all-namespaces"];
    if (isEverywhere && flags.namespace !== undefined) throw new UserError("give -n or -A, not both");
    let namespace = flags.namespace;
    let found: UsageReading;
    let whyNone: string;
    if (flags.prometheus === undefined) {
      if (flags.since !== undefined) throw new UserError("--since needs --prometheus");
      const cluster = await connect(flags, isEverywhere);
      namespace = cluster.namespace;
      found = await readFromCluster(cluster, name);
      whyNone = "a step is known from its end until its pod and its Event are gone";
    } else {
      const prometheus = new Prometheus(flags.prometheus, process.env[TOKEN_VARIABLE]);
      const sinceMs = sinceMsOf(flags.since ?? DEFAULT_SINCE);
      // Only the default namespace takes a kubeconfig.
      if (!isEverywhere) namespace ??= (await connect(flags)).namespace;
      if (namespace !== undefined && !NAMESPACE_NAME.test(namespace)) {
        throw new UserError(`"${namespace}" is not a namespace's name`);
      }
      found = await readFromPrometheus(prometheus, { namespace, name, sinceMs });
      whyNone = `Prometheus was asked for templates and steps of the last ${formatDuration(sinceMs)}, which it has only with usage.metrics on`;
    }

    const { allTotals, warnings } = found;
    const place = namespace === undefined ? "any namespace" : `namespace ${namespace}`;
    warn(warnings);
    if (name !== undefined && allTotals.length === 0) {
      throw new NotFoundError(`nothing named "${clean(name)}" was measured in ${place}; ${whyNone}`);
    }
    const steps = advise(allTotals);
    const terminal = Terminal.of();
    if (flags.json) print([toJson({ namespace, steps, warnings }, 2)]);
    else if (steps.length === 0) print(terminal.hang([], `No step was measured in ${place}; ${whyNone}.`));
    else print(usageLines(steps, terminal, isEverywhere));
    return 0;
  },
});

function sinceMsOf(text: string): number {
  const sinceMs = parseDuration(text) ?? 0;
  if (sinceMs >= 1000 && sinceMs <= LONGEST_SINCE_MS) return sinceMs;
  throw new UserError(`--since takes a duration from 1s to 3650d, such as 30d, not "${clean(text, 60)}"`);
}
