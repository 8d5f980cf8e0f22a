import { join } from "node:path";
import { readOrEmpty } from "./node/instance.ts";
import { nodeIp } from "./node/layout.ts";
import { tool } from "./node/tools.ts";
import type { Scene } from "./scene.ts";
import { eventually } from "./wait.ts";

export interface Registry {
  /** As an image's name starts with it. */
  host: string;
  /** Uploads busybox under that full name. The node does not know the name until it pulls it. Each `source` gives another digest, and is the variable IMAGE in it. */
  push(image: string, source?: string): Promise<void>;
}

const SOURCE = "test.invalid/pushed:1";

/** An empty image registry in the node's network, until the test ends. The cluster's CA signs its certificate. */
export async function startRegistry(t: Scene): Promise<Registry> {
  const { cluster, node, dir } = t;
  const pki = (name: string): string => join(cluster.dir, "pki", name);
  const [settings, log] = [join(dir, "registry.json"), join(dir, "registry.log")];
  const http = { addr: `${nodeIp}:0`, tls: { certificate: pki("api.crt"), key: pki("api.key") } };
  await Bun.write(settings, JSON.stringify({ version: "0.1", storage: { inmemory: {} }, http }));
  const server = node.spawn([
    "sh",
    "-c",
    'exec "$@" >"$0" 2>&1',
    log,
    await tool("docker-registry"),
    "serve",
    settings,
  ]);
  t.defer(() => server.kill("SIGKILL"));
  const host = await eventually(() => /listening on ([\d.:]+)/.exec(readOrEmpty(log))?.[1], { what: "the registry" });
  await Bun.write(join(cluster.dir, "registries", host, "ca.crt"), Bun.file(pki("ca.crt")));
  return {
    host,
    async push(image, source = SOURCE) {
      await cluster.loadBusyboxAs(source);
      await node.ctr("images", "push", `--tlscacert=${pki("ca.crt")}`, image, source);
    },
  };
}
