import { join } from "node:path";
import type { Json } from "./api.ts";
import { nodeIp } from "./node/layout.ts";
import type { Node } from "./node/node.ts";
import { linesOf } from "./process.ts";
import { eventually } from "./wait.ts";

/**
 * A webhook in the node's network, which pods reach too. It never answers on `/dead`, and also serves as an HTTP proxy.
 * `tls` has the paths of a certificate and its key.
 */
export async function startReceiver(node: Node, tls: string[] = []) {
  const server = node.spawn([process.execPath, join(import.meta.dir, "node/receiver.ts"), nodeIp, ...tls]);
  const lines = linesOf(server.stdout);
  const url = `${tls.length > 0 ? "https" : "http"}://${nodeIp}:${(await lines.next()).value}`;
  const posts: Json[] = [];
  void Array.fromAsync(lines, (line) => posts.push(JSON.parse(line)));
  const at = (path: string): Json[] => posts.filter((post) => post.path === path);
  return {
    url,
    at,
    /** Waits for a message on that path. */
    next: (path: string, isIt: (message: Json) => unknown): Promise<Json> =>
      eventually(() => at(path).find(isIt), { what: `a message on ${path}` }),
    stop: () => server.kill("SIGKILL"),
  };
}
