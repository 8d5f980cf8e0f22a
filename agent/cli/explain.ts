import { connect } from "../cluster/connect.ts";
import { explain } from "../cluster/explain.ts";
import { loadConfig } from "../config/load.ts";
import { KINDS } from "../engines/catalog.ts";
import { withBuiltIn } from "../engines/index.ts";
import { parseTarget } from "../runs/target.ts";
import { command } from "./command.ts";
import { TROUBLE } from "./exit-codes.ts";
import { CLUSTER_FLAGS, JSON_OUTPUT, VERDICT_CONFIG } from "./flags.ts";
import { explainLines } from "./view/explain.ts";
import { finishWithoutReader, print, Terminal, toJson, warn } from "./view/terminal.ts";

const ENGINE_NAMES = withBuiltIn([])
  .map(({ name }) => name)
  .join(", ");

export default command({
  args: ["<name | kind/name | kind>", "[name]"],
  flags: {
    ...CLUSTER_FLAGS,
    config: VERDICT_CONFIG,
    "exit-code": { help: "exit 1 if the run is stuck or has failed, or some of its work was killed" },
    json: JSON_OUTPUT,
  },
  notes: [
    `The kinds are ${KINDS.map(({ name }) => name.toLowerCase()).join(", ")}.`,
    `An engine may stand for the kind: ${ENGINE_NAMES}.`,
    "Exits 3 if nothing has that name, and 4 if the API server will not say.",
  ].join("\n"),
  async run(flags, args): Promise<number> {
    const config = await loadConfig(flags.config);
    const engines = withBuiltIn(config.engines);
    const target = parseTarget(args, engines);
    const cluster = await connect(flags, false, engines);
    const answer = await explain(cluster, target, config);
    warn(answer.warnings);
    if (flags["exit-code"]) finishWithoutReader();
    print(flags.json ? [toJson(answer, 2)] : explainLines(answer, Terminal.of(), cluster.api.serverTime));
    return flags["exit-code"] && answer.trouble ? TROUBLE : 0;
  },
});
