import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { pipeline } from "node:stream";
import { SocksClient } from "socks";

/**
 * Bun's `fetch` takes only HTTP proxies. This starts one on loopback that leads through a SOCKS5 proxy to the API
 * server and nowhere else, and returns its URL. TLS runs from end to end.
 */
export async function bridgeToSocks(socks: URL, server: URL): Promise<string> {
  const addressOf = ({ hostname, port }: URL, defaultPort: number): { host: string; port: number } => ({
    host: hostname.replace(/^\[|\]$/g, ""),
    port: Number(port) || defaultPort,
  });
  const login = { userId: decodeURIComponent(socks.username), password: decodeURIComponent(socks.password) };
  const proxy = { type: 5, ...addressOf(socks, 1080), ...login } as const;
  // Other users of this machine must not borrow the proxy's password.
  const secret = `agent:${crypto.randomUUID()}`;
  const bridge = createServer((_request, response) => response.writeHead(405).end());
  bridge.on("connect", ({ headers }, client) => {
    client.on("error", () => {});
    if (headers["proxy-authorization"] !== `Basic ${btoa(secret)}`) return void client.destroy();
    SocksClient.createConnection({ command: "connect", proxy, destination: addressOf(server, 443) }).then(
      ({ socket }) => {
        client.write("HTTP/1.1 200 OK\r\n\r\n");
        pipeline(client, socket, client, () => socket.destroy());
      },
      () => client.end("HTTP/1.1 502 Bad Gateway\r\ncontent-length: 0\r\n\r\n"),
    );
  });
  await once(bridge.listen(0, "127.0.0.1").unref(), "listening");
  return `http://${secret}@127.0.0.1:${(bridge.address() as AddressInfo).port}`;
}
