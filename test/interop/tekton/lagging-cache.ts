import { join } from "node:path";
import type { Cluster } from "../../harness/cluster.ts";
import { kubeconfig } from "../../harness/node/pki.ts";

/** By how much the controller's watch of TaskRuns lags, as it does behind a busy API server. */
export const taskRunWatch = { lagMs: 0 };

/** Starts the proxy that causes that lag, and returns a kubeconfig that leads through it. */
export async function throughLaggingProxy(cluster: Cluster): Promise<string> {
  const pem = (name: string) => Bun.file(join(cluster.dir, "pki", name));
  const unix = join(cluster.dir, "tekton.sock");
  const server = Bun.serve({
    unix,
    tls: { cert: pem("api.crt"), key: pem("api.key") },
    async fetch(request, self) {
      self.timeout(request, 0);
      const { method, signal } = request;
      const { pathname, search, searchParams } = new URL(request.url);
      const headers = { accept: "application/json", "content-type": request.headers.get("content-type") ?? "" };
      const body = method === "GET" ? undefined : await request.bytes();
      const response = await cluster.api.fetch(pathname + search, { method, headers, body, signal });
      const init = { status: response.status, headers: { "content-type": "application/json" } };
      if (!response.ok || !searchParams.has("watch")) return new Response(await response.bytes(), init);
      return new Response(delayed(response, pathname.endsWith("/taskruns") ? taskRunWatch : { lagMs: 0 }), init);
    },
    error: () => new Response(null, { status: 502 }),
  });
  server.unref();
  const path = join(cluster.dir, "tekton.kubeconfig");
  await Bun.write(path, kubeconfig(cluster.dir, {}, `https://127.0.0.1:${(await cluster.node.expose(unix)).port}`));
  return path;
}

function delayed({ body }: Response, watch: { lagMs: number }) {
  return new ReadableStream({
    start(controller) {
      // The headers leave only with a first chunk.
      controller.enqueue(Buffer.from("\n"));
      let sent: Promise<unknown> = Promise.resolve();
      const copy = async () => {
        for await (const chunk of body) {
          sent = Promise.all([sent, Bun.sleep(watch.lagMs)]).then(() => controller.enqueue(chunk));
          sent.catch(() => {});
        }
        await sent;
        controller.close();
      };
      // Either side may hang up first.
      copy().catch(() => controller.error());
    },
  });
}
