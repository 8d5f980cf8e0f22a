import { isatty } from "node:tty";
import { systemClock } from "../base/clock.ts";
import { UserError } from "../base/errors.ts";
import { Log, standardOutput } from "../base/log.ts";
import { OBJECT_NAME } from "../base/names.ts";
import { clean } from "../base/text.ts";
import { loadConfig } from "../config/load.ts";
import { findAccess } from "../kube/access.ts";
import { checkFolders } from "../node/preflight.ts";
import { runAgent } from "../node/run-agent.ts";
import type { Settings } from "../node/settings.ts";
import { command } from "./command.ts";
import { CGROUP_DIR, CONFIG, KUBELET_DIR, STATE_DIR } from "./flags.ts";

export default command({
  flags: {
    "node-name": { value: "NAME", help: "this node's name in the cluster ($NODE_NAME)" },
    "kubelet-dir": KUBELET_DIR,
    "cgroup-dir": CGROUP_DIR,
    "state-dir": STATE_DIR,
    config: CONFIG,
    listen: { value: "[HOST]:PORT", default: ":9753", help: "for /metrics, /healthz, /readyz" },
    "dry-run": { help: "report, but end, resize and hold no pod, and wake no controller" },
  },
  notes:
    "It uses the pod's service account, or $KUBECONFIG.\n" +
    "Exit codes: 0 stopped by a signal, 1 refused by the API server, 2 bad usage.",
  async run(flags): Promise<number> {
    const stop = new AbortController();
    for (const signal of ["SIGTERM", "SIGINT"]) process.on(signal, () => stop.abort());
    const settings: Settings = {
      config: await loadConfig(flags.config),
      node: checkedName(flags["node-name"] ?? process.env.NODE_NAME),
      kubeletDir: flags["kubelet-dir"],
      cgroupDir: flags["cgroup-dir"],
      stateDir: flags["state-dir"],
      listen: flags.listen,
      dryRun: flags["dry-run"],
    };
    checkFolders(settings);
    const output = standardOutput(isatty(1), !process.env.NO_COLOR);
    const log = new Log(systemClock, { node: settings.node, level: settings.config.logLevel, output });
    await runAgent(settings, { access: await findAccess(), clock: systemClock, log }, stop.signal);
    return 0;
  },
});

function checkedName(name: string | undefined): string {
  if (!name) throw new UserError("the node's name is missing; give --node-name, or set NODE_NAME");
  if (OBJECT_NAME.test(name)) return name;
  throw new UserError(`"${clean(name, 80)}" cannot be a node's name; give --node-name as kubectl get nodes shows it`);
}
