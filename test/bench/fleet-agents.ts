// Many whole agents in one process, each with its own node, watch, queue and journal: `fleet-agents.ts DIR NAME...`.
import { join } from "node:path";
import { systemClock as clock } from "../../agent/base/clock.ts";
import { Log } from "../../agent/base/log.ts";
import { loadConfig } from "../../agent/config/load.ts";
import { findAccess } from "../../agent/kube/access.ts";
import { runAgent } from "../../agent/node/run-agent.ts";

const [dir = "", ...nodes] = process.argv.slice(2);
const [access, config] = await Promise.all([findAccess(), loadConfig(undefined)]);

await Promise.all(
  nodes.map((node) => {
    const root = join(dir, node);
    const folders = { kubeletDir: root, cgroupDir: join(root, "cgroup"), stateDir: join(root, "state") };
    const log = new Log(clock, { node, level: "error", output: process.stderr });
    const settings = { node, ...folders, listen: "127.0.0.1:0", dryRun: false, config };
    return runAgent(settings, { access, clock, log }, new AbortController().signal);
  }),
);
