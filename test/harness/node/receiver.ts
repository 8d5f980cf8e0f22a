// Runs on the node. It prints its port, and then each request's JSON with its path, its host and when it came.
const [hostname, cert, key = ""] = process.argv.slice(2);
const server = Bun.serve({
  hostname,
  tls: cert ? { cert: Bun.file(cert), key: Bun.file(key) } : undefined,
  port: 0,
  idleTimeout: 0,
  async fetch(request) {
    const { pathname: path, host } = new URL(request.url);
    console.log(JSON.stringify({ ...((await request.json()) as object), path, host, atMs: Date.now() }));
    return path === "/dead" ? new Promise<Response>(() => {}) : new Response("ok");
  },
});
console.log(server.port);
