import { UserError } from "../base/errors.ts";
import { OBJECT_NAME } from "../base/names.ts";
import { clean } from "../base/text.ts";
import { findAccess } from "../kube/access.ts";
import { confine } from "../node/landlock/confine.ts";
import { command } from "./command.ts";
import { CGROUP_DIR, CONFIG, KUBELET_DIR, POD_LOGS_DIR, STATE_DIR } from "./flags.ts";

export default command({
  flags: {
    "node-name": { value: "NAME", help: "this node's name in the cluster ($NODE_NAME)" },
    "kubelet-dir": KUBELET_DIR,
    "cgroup-dir": CGROUP_DIR,
    "pod-logs-dir": POD_LOGS_DIR,
    "proc-dir": { value: "DIR", help: "the node's /proc, to say what idle steps wait for (none)" },
    "state-dir": STATE_DIR,
    config: CONFIG,
    listen: { value: "[HOST]:PORT", default: ":9753", help: "for /metrics, /healthz, /readyz" },
    "dry-run": { help: "report, but end, resize and hold no pod, and wake no controller" },
  },
  notes:
    "It uses the pod's service account, or $KUBECONFIG.\n" +
    "Exit codes: 0 stopped by a signal, 1 refused by the API server, 2 bad usage.",
  async run(flags): Promise<number> {
    const node = checkedName(flags["node-name"] ?? process.env.NODE_NAME);
    // All that comes before this happens twice, so the agent itself is loaded afterwards.
    const landlock = await confine(flags["state-dir"], runsPlugin);
    const stop = new AbortController();
    for (const signal of ["SIGTERM", "SIGINT"]) process.on(signal, () => stop.abort());
    const { startAgent } = await import("../node/run-agent.ts");
    const settings = {
      node,
      kubeletDir: flags["kubelet-dir"],
      cgroupDir: flags["cgroup-dir"],
      podLogsDir: flags["pod-logs-dir"],
      procDir: flags["proc-dir"],
      recorderLease: process.env.STEPWARDEN_RECORDER_LEASE,
      stateDir: flags["state-dir"],
      listen: flags.listen,
      dryRun: flags["dry-run"],
      landlock,
    };
    await startAgent(settings, flags.config, stop.signal);
    return 0;
  },
});

/** Bad credentials are reported later, after the flags and the configuration have been checked. */
async function runsPlugin(): Promise<boolean> {
  return (await findAccess().catch(() => undefined))?.runsPlugin ?? false;
}

function checkedName(name: string | undefined): string {
  if (!name) throw new UserError("the node's name is missing; give --node-name, or set NODE_NAME");
  if (OBJECT_NAME.test(name)) return name;
  throw new UserError(`"${clean(name, 80)}" cannot be a node's name; give --node-name as kubectl get nodes shows it`);
}
