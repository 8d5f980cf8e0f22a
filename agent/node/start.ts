import { isatty } from "node:tty";
import { systemClock } from "../base/clock.ts";
import { Log, standardOutput } from "../base/log.ts";
import { loadConfig } from "../config/load.ts";
import { findAccess } from "../kube/access.ts";
import { checkFolders } from "./preflight.ts";
import { runAgent } from "./run-agent.ts";
import type { Settings } from "./settings.ts";

/** Runs the agent with this process's credentials, clock and output. */
export async function startAgent(
  flags: Omit<Settings, "config">,
  configFile: string | undefined,
  signal: AbortSignal,
): Promise<void> {
  const settings: Settings = { ...flags, config: await loadConfig(configFile) };
  checkFolders(settings);
  const output = standardOutput(isatty(1), !process.env.NO_COLOR);
  const log = new Log(systemClock, { node: settings.node, level: settings.config.logLevel, output });
  await runAgent(settings, { access: await findAccess(), clock: systemClock, log }, signal);
}
