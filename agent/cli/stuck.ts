import { UserError } from "../base/errors.ts";
import { connect } from "../cluster/connect.ts";
import { survey } from "../cluster/stuck/survey.ts";
import { command } from "./command.ts";
import { CLUSTER_FLAGS, ENGINES_FLAG, JSON_OUTPUT, loadEngines } from "./flags.ts";
import { stuckLines } from "./view/stuck.ts";
import { print, Terminal, toJson, warn } from "./view/terminal.ts";

export default command({
  flags: {
    ...CLUSTER_FLAGS,
    "all-namespaces": { short: "A", help: "look in every namespace" },
    config: ENGINES_FLAG,
    json: JSON_OUTPUT,
  },
  notes: "Exits 4 if the API server will not say.",
  async run(flags): Promise<number> {
    const isEverywhere = flags["all-namespaces"];
    if (isEverywhere && flags.namespace !== undefined) throw new UserError("give -n or -A, not both");
    const cluster = await connect(flags, isEverywhere, await loadEngines(flags.config));
    const answer = await survey(cluster);
    warn(answer.warnings);
    print(flags.json ? [toJson(answer, 2)] : stuckLines(answer, Terminal.of(), cluster.api.serverTime));
    return 0;
  },
});
