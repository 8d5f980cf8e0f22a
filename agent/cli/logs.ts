import { UserError } from "../base/errors.ts";
import { MOST_LINES } from "../cluster/log-tail.ts";
import { readRunLogs } from "../cluster/logs/run-logs.ts";
import { loadConfig } from "../config/load.ts";
import { withBuiltIn } from "../engines/index.ts";
import { LATEST, parseTargets } from "../runs/target.ts";
import { command } from "./command.ts";
import { CLUSTER_FLAGS, JSON_OUTPUT, VERDICT_CONFIG } from "./flags.ts";
import { openCluster } from "./open-cluster.ts";
import { print, printEach, warn } from "./output.ts";
import { parseTail } from "./tail.ts";
import { logsLines } from "./view/logs.ts";
import { Terminal, toJson } from "./view/terminal.ts";

export default command({
  args: ["[kind]", "[name | kind/name]"],
  takesRuns: true,
  flags: {
    ...CLUSTER_FLAGS,
    step: { value: "NAME", help: "the step, as explain names it (those that failed, or else all)" },
    container: { short: "c", value: "NAME", help: "the container (the one that failed, or else the main ones)" },
    tail: { value: "N", default: `${MOST_LINES}`, help: "how many of each log's last lines to print, at most" },
    config: VERDICT_CONFIG,
    json: JSON_OUTPUT,
  },
  notes: [
    "It takes the names that explain takes. Where a pod's log is gone, it prints what the agent has kept of it.",
    "Exits 3 if there is no such run, step or log, and 4 if the API server will not say.",
  ].join("\n"),
  async run(flags, args): Promise<number> {
    const config = await loadConfig(flags.config);
    const engines = withBuiltIn(config.engines);
    const [target, other] = parseTargets(args, engines);
    if (!target || other) throw new UserError(`logs takes one name, or ${LATEST}; a step's name goes after --step`);
    const query = { step: flags.step, container: flags.container, tailLines: parseTail(flags.tail) };
    const cluster = await openCluster(flags, engines);
    const found = await readRunLogs(cluster, target, config, query);
    if (flags.json) print([toJson(found, 2)]);
    else await printEach(logsLines(found, Terminal.of(), cluster.api.serverTime));
    warn(found.warnings);
    return 0;
  },
});
