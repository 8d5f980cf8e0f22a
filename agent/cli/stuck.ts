import { UserError } from "../base/errors.ts";
import { connect } from "../cluster/connect.ts";
import { survey } from "../cluster/stuck.ts";
import { loadConfig } from "../config/load.ts";
import { withBuiltIn } from "../engines/index.ts";
import { command } from "./command.ts";
import { CLUSTER_FLAGS, JSON_OUTPUT, VERDICT_CONFIG } from "./flags.ts";
import { stuckLines } from "./view/stuck.ts";
import { print, Terminal, toJson, warn } from "./view/terminal.ts";

export default command({
  flags: {
    ...CLUSTER_FLAGS,
    "all-namespaces": { short: "A", help: "look in every namespace" },
    config: VERDICT_CONFIG,
    json: JSON_OUTPUT,
  },
  notes: "Exits 4 if the API server will not say.",
  async run(flags): Promise<number> {
    const isEverywhere = flags["all-namespaces"];
    if (isEverywhere && flags.namespace !== undefined) throw new UserError("give -n or -A, not both");
    const config = await loadConfig(flags.config);
    const cluster = await connect(flags, isEverywhere, withBuiltIn(config.engines));
    const answer = await survey(cluster, config);
    warn(answer.warnings);
    print(flags.json ? [toJson(answer, 2)] : stuckLines(answer, Terminal.of(), cluster.api.serverTime));
    return 0;
  },
});
