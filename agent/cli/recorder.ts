import { hostname } from "node:os";
import { isatty } from "node:tty";
import { systemClock } from "../base/clock.ts";
import { UserError } from "../base/errors.ts";
import { Log, standardOutput } from "../base/log.ts";
import { NAMESPACE_NAME, OBJECT_NAME } from "../base/names.ts";
import { clean } from "../base/text.ts";
import { loadRoutedConfig } from "../config/load.ts";
import { bypassProxy, findAccess } from "../kube/access.ts";
import { runRecorder } from "../recorder/run-recorder.ts";
import { command } from "./command.ts";
import { CONFIG } from "./flags.ts";

export default command({
  flags: {
    config: CONFIG,
    lease: {
      value: "[NAMESPACE/]NAME",
      default: "stepwarden-recorder",
      help: "the Lease that elects the copy that writes",
    },
    listen: { value: "[HOST]:PORT", default: ":9753", help: "for /metrics, /healthz, /readyz" },
  },
  notes:
    "It uses the pod's service account, or $KUBECONFIG. The chart runs it as a Deployment.\n" +
    "Exit codes: 0 stopped by a signal, 1 refused by the API server, 2 bad usage.",
  async run(flags): Promise<number> {
    const stop = new AbortController();
    for (const signal of ["SIGTERM", "SIGINT"]) process.on(signal, () => stop.abort());
    const { config, routes } = await loadRoutedConfig(flags.config);
    if (!config.history.enabled) throw new UserError("history.enabled is false, so there is nothing to record");
    const [, given, name = ""] = /^(?:(.*)\/)?(.*)$/s.exec(flags.lease) ?? [];
    if (!OBJECT_NAME.test(name) || !NAMESPACE_NAME.test(given ?? "default"))
      throw new UserError(`--lease takes [NAMESPACE/]NAME, not "${clean(flags.lease, 80)}"`);
    const access = await findAccess();
    const identity = process.env.POD_NAME || `${hostname()}-${process.pid}`;
    const lease = { namespace: given ?? access.namespace ?? "default", name, identity };
    // The line for each run is the recorder's product, so no level hides it.
    const level = config.logLevel === "debug" ? "debug" : "info";
    const log = new Log(systemClock, { level, output: standardOutput(isatty(1), !process.env.NO_COLOR) });
    await runRecorder(
      { config, routes, lease, listen: flags.listen },
      { access: routes.length > 0 ? bypassProxy(access) : access, clock: systemClock, log, fetch },
      stop.signal,
    );
    return 0;
  },
});
