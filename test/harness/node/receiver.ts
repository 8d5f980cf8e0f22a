// Runs on the node. It prints its port, and then each request's JSON with its path, its host and when it came.
const server = Bun.serve({
  hostname: process.argv[2],
  port: 0,
  idleTimeout: 0,
  async fetch(request) {
    const { pathname: path, host } = new URL(request.url);
    console.log(JSON.stringify({ ...((await request.json()) as object), path, host, atMs: Date.now() }));
    return path === "/dead" ? new Promise<Response>(() => {}) : new Response("ok");
  },
});
console.log(server.port);
