import { join } from "node:path";

export const MAIN = join(import.meta.dir, "../../../agent/main.ts");

/** With no credentials in reach, unless `env` gives some. */
export function spawnCli(args, { env = {}, ...options } = {}) {
  const bare = { HOME: import.meta.dir, PATH: process.env.PATH, BUN_RUNTIME_TRANSPILER_CACHE_PATH: "0" };
  return Bun.spawn([process.execPath, MAIN, ...args], { env: { ...bare, ...env }, stderr: "pipe", ...options });
}

export async function cli(args, options) {
  const child = spawnCli(args, options);
  const [bytes, stderr, code] = await Promise.all([child.stdout.bytes(), child.stderr.text(), child.exited]);
  return { bytes, stdout: Buffer.from(bytes).toString(), stderr, code };
}

/** What a command prints on a terminal of this width. */
export async function onTerminal(args, cols, env = {}) {
  const chunks = [];
  const closed = Promise.withResolvers();
  const terminal = { cols, rows: 40, data: (_, data) => chunks.push(Buffer.from(data)), exit: closed.resolve };
  await spawnCli(args, { env: { TERM: "xterm", ...env }, terminal }).exited;
  await closed.promise;
  return Buffer.concat(chunks).toString().replaceAll("\r\n", "\n");
}
