import { survey } from "../cluster/stuck.ts";
import { loadConfig } from "../config/load.ts";
import { withBuiltIn } from "../engines/index.ts";
import { command } from "./command.ts";
import { NO_ANSWER, TROUBLE } from "./exit-codes.ts";
import { ALL_NAMESPACES, CLUSTER_FLAGS, JSON_OUTPUT, NO_HEADERS, SELECTOR, VERDICT_CONFIG } from "./flags.ts";
import { openCluster } from "./open-cluster.ts";
import { finishWithoutReader, print, warn } from "./output.ts";
import { stuckLines } from "./view/stuck.ts";
import { Terminal, toJson } from "./view/terminal.ts";

export default command({
  flags: {
    ...CLUSTER_FLAGS,
    "all-namespaces": ALL_NAMESPACES,
    selector: SELECTOR,
    config: VERDICT_CONFIG,
    "exit-code": { help: "exit 1 if a run is stuck, or else 4 if some could not be read" },
    "no-headers": NO_HEADERS,
    json: JSON_OUTPUT,
  },
  notes: "Exits 3 if the namespace does not exist, and 4 if the API server will not say.",
  async run(flags): Promise<number> {
    const config = await loadConfig(flags.config);
    const cluster = await openCluster(flags, withBuiltIn(config.engines));
    const answer = await survey(cluster, config, flags.selector);
    warn(answer.warnings);
    if (flags["exit-code"]) finishWithoutReader();
    print(
      flags.json
        ? [toJson(answer, 2)]
        : stuckLines(answer, Terminal.of(), cluster.api.serverTime, !flags["no-headers"]),
    );
    if (!flags["exit-code"]) return 0;
    return answer.runs.some(({ verdict }) => verdict === "stuck") ? TROUBLE : answer.partial ? NO_ANSWER : 0;
  },
});
