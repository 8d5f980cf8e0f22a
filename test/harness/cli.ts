import { Cluster } from "./cluster.ts";
import { messageOf } from "./process.ts";

const usage = "usage: bun test/harness/cli.ts up NAME [VERSION] | exec NAME COMMAND... | down NAME";

async function main([verb, name, ...rest]: string[]): Promise<number> {
  if (!name) throw new Error(usage);
  const cluster = new Cluster(name);
  if (verb === "up") {
    for (const signal of ["SIGINT", "SIGTERM"]) {
      process.once(signal, () => cluster.down().finally(() => process.exit(130)));
    }
    await cluster.up({ version: rest[0], detached: true });
    console.log(`Kubernetes ${cluster.version} is up, with its logs in ${cluster.dir}/logs.`);
    console.log(`Tests use it with STEPWARDEN_CLUSTER=${name}.`);
    return 0;
  }
  if (verb === "down") {
    await cluster.down();
    return 0;
  }
  if (verb !== "exec" || rest.length === 0) throw new Error(usage);
  if (!cluster.running) throw new Error(`no cluster "${name}" is running`);
  const command = cluster.node.command(rest, { env: { TERM: process.env.TERM ?? "dumb" } });
  return Bun.spawn(command, { stdio: ["inherit", "inherit", "inherit"] }).exited;
}

try {
  process.exit(await main(process.argv.slice(2)));
} catch (error) {
  console.error(messageOf(error));
  process.exit(1);
}
