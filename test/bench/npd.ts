import { existsSync } from "node:fs";
import { join, resolve } from "node:path";
import { UserError } from "../../agent/base/errors.ts";
import { eventually, nodeName, type Scene } from "../harness/index.ts";

export const NPD = "node-problem-detector";

const KERNEL_MONITOR = {
  plugin: "kmsg",
  logPath: "/dev/kmsg",
  lookback: "0s",
  source: "kernel-monitor",
  rules: [{ type: "temporary", reason: "OOMKilling", pattern: "Killed process \\d+ .*" }],
};

export function npdBinary(): string | undefined {
  const { NPD_BIN } = process.env;
  if (NPD_BIN && !existsSync(NPD_BIN)) throw new UserError(`NPD_BIN names ${NPD_BIN}, which does not exist`);
  return NPD_BIN && resolve(NPD_BIN);
}

/** Starts the program that NPD_BIN names, with a kernel monitor alone, and gives its process id. */
export async function startNpd(t: Scene): Promise<number | undefined> {
  const binary = npdBinary();
  if (!binary) return void console.log(`  NPD_BIN is not set, so ${NPD} is not measured`);
  const config = join(t.dir, "kernel-monitor.json");
  await Bun.write(config, JSON.stringify(KERNEL_MONITOR));
  const server = `https://127.0.0.1?inClusterConfig=false&auth=${join(t.cluster.dir, "admin.kubeconfig")}`;
  const flags = [`--config.system-log-monitor=${config}`, `--apiserver-override=${server}`];
  const child = t.node.spawn([binary, ...flags, `--hostname-override=${nodeName}`]);
  t.defer(() => child.kill("SIGKILL"));
  void new Response(child.stderr).text();
  await eventually(async () => (await t.node.fetch(20256, "/healthz")).ok, { what: `${NPD} to start` });
  return child.pid();
}
