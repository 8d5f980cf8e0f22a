import { UserError } from "../base/errors.ts";
import { listRecentRuns, MOST_RUNS } from "../cluster/recent-runs.ts";
import { loadConfig } from "../config/load.ts";
import { withBuiltIn } from "../engines/index.ts";
import { parseReference } from "../runs/target.ts";
import { command } from "./command.ts";
import { ALL_NAMESPACES, CLUSTER_FLAGS, JSON_OUTPUT, NO_HEADERS, SELECTOR, VERDICT_CONFIG } from "./flags.ts";
import { openCluster } from "./open-cluster.ts";
import { print, warn } from "./output.ts";
import { parseSince } from "./since.ts";
import { runsFooter, runsLines } from "./view/runs.ts";
import { Terminal, toJson } from "./view/terminal.ts";

export default command({
  args: ["[template]"],
  flags: {
    ...CLUSTER_FLAGS,
    "all-namespaces": ALL_NAMESPACES,
    selector: { ...SELECTOR, help: "only the runs that still exist and have these labels, as in team=data" },
    failed: { help: "only the runs that failed" },
    since: { value: "WHEN", help: `every run since then, as in 12h or 2030-01-31 (the last ${MOST_RUNS})` },
    config: VERDICT_CONFIG,
    "no-headers": NO_HEADERS,
    json: JSON_OUTPUT,
  },
  notes: [
    "A schedule's name may stand for its template's.",
    "Exits 3 if the namespace or the template is unknown, and 4 if the API server will not say.",
  ].join("\n"),
  async run(flags, [given]): Promise<number> {
    const config = await loadConfig(flags.config);
    const sinceMs = flags.since === undefined ? undefined : parseSince(flags.since, Date.now());
    const reference = given === undefined ? undefined : parseReference(given);
    const template = reference?.kind ? reference.name : given?.trim();
    if (template === "") throw new UserError("the template's name is empty");
    const cluster = await openCluster(flags, withBuiltIn(config.engines));
    const list = await listRecentRuns(cluster, config, {
      template,
      sinceMs,
      failedOnly: flags.failed,
      labelSelector: flags.selector,
    });
    const [terminal, nowMs] = [Terminal.of(), cluster.api.serverTime];
    warn(list.warnings);
    if (flags.json) print([toJson(list, 2)]);
    else if (flags["no-headers"]) print(runsLines(list, terminal, nowMs).slice(1));
    else print([...runsLines(list, terminal, nowMs), ...runsFooter(list, terminal, nowMs, flags.failed)]);
    return 0;
  },
});
