// Runs on the node: `meter.ts PLAN`. It times each contender in turn, round after round, and prints their samples.
import { readFileSync, writeFileSync } from "node:fs";
import { connect, createServer, type Socket } from "node:net";
import { join } from "node:path";

export interface Plan {
  /** Each contender's commands, which run one after another. `says` must be in what they print. */
  contenders: Record<string, { commands: string[][]; says: string }>;
  rounds: number;
  /** Added to each round trip to the API server. */
  delayMs: number;
  /** A first round fills caches, such as kubectl's of discovery, and is not counted. */
  warmsUp: boolean;
  dir: string;
}

export type Samples = Record<string, { ms: number; maxRss: number }[]>;

/** Holds all bytes for half the delay each way, and a new connection for the whole of it, as TCP's handshake would. */
async function delayApi(dir: string, delayMs: number): Promise<string> {
  const config = readFileSync(process.env.KUBECONFIG as string, "utf8");
  const [address = ""] = /https:\/\/127\.0\.0\.1[:\d]*/.exec(config) ?? [];
  const carry = (from: Socket, to: Socket) => {
    from.setNoDelay().on("data", (bytes) => setTimeout(() => to.write(bytes), delayMs / 2));
    from.on("close", () => setTimeout(() => to.end(), delayMs / 2)).on("error", () => {});
  };
  const server = createServer({ pauseOnConnect: true }, async (client) => {
    const api = connect(Number(new URL(address).port || 443), "127.0.0.1");
    carry(api, client);
    await Bun.sleep(delayMs);
    carry(client, api);
    client.resume();
  });
  await new Promise((resolve) => server.listen(0, "127.0.0.1", () => resolve(undefined)));
  const path = join(dir, "delayed.kubeconfig");
  writeFileSync(path, config.replace(address, `https://127.0.0.1:${(server.address() as { port: number }).port}`));
  return path;
}

if (import.meta.main) {
  const { contenders, rounds, delayMs, warmsUp, dir }: Plan = JSON.parse(process.argv[2] as string);
  const env = { ...process.env, ...(delayMs > 0 && { KUBECONFIG: await delayApi(dir, delayMs) }) };
  const samples: Samples = {};
  for (let round = warmsUp ? 0 : 1; round <= rounds; round++) {
    for (const [name, { commands, says }] of Object.entries(contenders)) {
      const start = performance.now();
      let [printed, maxRss] = ["", 0];
      for (const command of commands) {
        const child = Bun.spawn(command, { env, stdout: "pipe", stderr: "pipe" });
        const [stdout, stderr, code] = await Promise.all([child.stdout.text(), child.stderr.text(), child.exited]);
        if (code !== 0) throw new Error(`${command.join(" ")} exited ${code}: ${stderr}`);
        printed += stdout;
        maxRss = Math.max(maxRss, child.resourceUsage()?.maxRSS ?? 0);
      }
      const ms = performance.now() - start;
      if (!printed.includes(says)) throw new Error(`${name} does not say "${says}":\n${printed.slice(0, 2000)}`);
      if (round > 0) samples[name] = [...(samples[name] ?? []), { ms, maxRss }];
    }
  }
  console.log(JSON.stringify(samples));
  process.exit(0);
}
