// Runs on the node, in the cluster's folder. It passes calls on to a registry, and holds back each look-up of a tag.
// It prints its own port.
import { readFileSync } from "node:fs";

const [host, delayMs] = process.argv.slice(2);
const pem = (name: string): string => readFileSync(`pki/${name}`, "utf8");

const server = Bun.serve({
  ...{ hostname: host?.split(":")[0], port: 0, idleTimeout: 0 },
  tls: { cert: pem("api.crt"), key: pem("api.key") },
  async fetch({ url, method, headers }) {
    const { pathname } = new URL(url);
    if (method === "HEAD" && /\/manifests\/[^:]+$/.test(pathname)) await Bun.sleep(Number(delayMs));
    return fetch(`https://${host}${pathname}`, {
      method,
      headers: { accept: headers.get("accept") ?? "*/*", "accept-encoding": "identity" },
      tls: { ca: pem("ca.crt") },
    });
  },
});
console.log(server.port);
