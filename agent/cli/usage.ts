import { NotFoundError, UserError } from "../base/errors.ts";
import { clean } from "../base/text.ts";
import type { UsageReading } from "../cluster/usage/from-cluster.ts";
import { TENANT_VARIABLE, TOKEN_VARIABLE } from "../cluster/usage/prometheus.ts";
import { loadConfig } from "../config/load.ts";
import { withBuiltIn } from "../engines/index.ts";
import { advise } from "../sizing/advice.ts";
import { command } from "./command.ts";
import { ALL_NAMESPACES, CLUSTER_FLAGS, JSON_OUTPUT, NO_HEADERS, SELECTOR, VERDICT_CONFIG } from "./flags.ts";
import { print, warn } from "./output.ts";
import { DEFAULT_SINCE, NO_CLUSTER, type UsageSource, useCluster, usePrometheus } from "./usage-source.ts";
import { Terminal, toJson } from "./view/terminal.ts";
import { usageLines } from "./view/usage.ts";
import { describePlace } from "./view/verdict.ts";

export default command({
  args: ["[name]"],
  takesRuns: true,
  flags: {
    ...CLUSTER_FLAGS,
    "all-namespaces": ALL_NAMESPACES,
    selector: { ...SELECTOR, help: "only the steps of the runs that have these labels, as in team=data" },
    limits: { help: "suggest tight memory limits too, which kill a step that outgrows its past runs" },
    file: {
      short: "f",
      value: "PATH",
      repeats: true,
      help: "print the advice as a diff of the manifests in this file or folder, or with - in standard input",
    },
    write: { help: "apply that diff" },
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
    if (flags.write && flags.file.length === 0) throw new UserError("--write needs -f, the manifests to change");
    const engines = withBuiltIn((await loadConfig(flags.config)).engines);
    const open = (): Promise<UsageSource> =>
      flags.prometheus === undefined ? useCluster(flags, engines) : usePrometheus(flags.prometheus, flags, engines);
    const readPicked = async ({ cluster, namespace, read, whyNone }: UsageSource): Promise<UsageReading> => {
      const found = await read(cluster, namespace, name, flags.selector);
      if (found.allTotals.length > 0) return found;
      if (flags.prometheus === undefined) await cluster?.checkNamespace();
      const place = describePlace(namespace);
      if (name === undefined && !flags.selector) return found;
      warn(found.warnings);
      throw new NotFoundError(
        flags.selector
          ? `no run in ${place} has the labels ${clean(flags.selector)} and a measured step`
          : `nothing named "${clean(name ?? "")}" was measured in ${place}; ${whyNone}`,
      );
    };
    if (flags.file.length > 0) {
      const { adviseFiles } = await import("./usage-files.ts");
      return adviseFiles(flags, open, name !== undefined || flags.selector ? readPicked : undefined);
    }

    const source = await open();
    const { namespace, whyNone } = source;
    const found = await readPicked(source);
    const { allTotals, warnings, bounds, withoutFigures, otherResources } = found;
    const place = describePlace(namespace);
    warn(warnings);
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
