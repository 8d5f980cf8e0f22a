// Runs on the node and passes HTTP from a Unix socket to the node's loopback, which no other network reaches.
// The URL's port picks the server. With none, that is the API server, as the admin unless a token is given.
import { readFileSync } from "node:fs";

const pem = (name: string): string => readFileSync(`pki/${name}`, "utf8");
const anonymous = { ca: pem("ca.crt") };
const admin = { ...anonymous, cert: pem("admin.crt"), key: pem("admin.key") };

Bun.serve({
  unix: "relay.sock",
  async fetch(request, server) {
    server.timeout(request, 0);
    const { port, pathname, search } = new URL(request.url);
    const headers = new Headers(request.headers);
    for (const name of ["host", "connection"]) headers.delete(name);
    headers.set("accept-encoding", "identity");
    try {
      const body = request.body && (await request.bytes());
      const pass = () =>
        fetch(`${port ? `http://127.0.0.1:${port}` : "https://127.0.0.1"}${pathname}${search}`, {
          method: request.method,
          headers,
          body,
          signal: request.signal,
          tls: headers.has("authorization") ? anonymous : admin,
          timeout: false,
        });
      // The server may close an idle connection just as it is used again, and then has not seen the request.
      return await pass().catch((error) => (error.code === "ECONNRESET" ? pass() : Promise.reject(error)));
    } catch (error) {
      return Response.json({ message: `nothing answers on the node: ${error}` }, { status: 502 });
    }
  },
});
