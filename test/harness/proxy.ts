import { readFileSync } from "node:fs";
import { join } from "node:path";
import type { Json } from "./api.ts";
import type { Scene } from "./scene.ts";

export interface Passing {
  method: string;
  /** A hook may change it. */
  url: URL;
  body?: Json;
  /** On the test's monotonic clock. */
  atMs: number;
  /** The real server's answer, once it has given one. */
  status?: number;
}

/** The network between an agent and the real API server, for tests that make it slow, lossy or overloaded. */
export class ApiProxy {
  readonly calls: Passing[] = [];
  /** For an agent's `server` option. */
  url = "";
  /** Sees each call first. It may delay it, change its URL, or answer in the server's place. */
  hook: (call: Passing) => unknown = () => {};
  private readonly watches = new Set<{ silent: boolean; end(): void }>();

  static async start(t: Scene): Promise<ApiProxy> {
    const proxy = new ApiProxy();
    const pem = (name: string): string => readFileSync(join(t.cluster.dir, "pki", name), "utf8");
    // A socket's path holds about 100 bytes, which rules out the test's own folder.
    const unix = join(t.cluster.dir, `${crypto.randomUUID().slice(0, 8)}.sock`);
    const server = Bun.serve({
      unix,
      tls: { cert: pem("api.crt"), key: pem("api.key") },
      fetch(request, self) {
        self.timeout(request, 0);
        return proxy.pass(t, request);
      },
    });
    const inlet = await t.node.expose(unix);
    t.defer(() => inlet.close().then(() => server.stop(true)));
    proxy.url = `https://127.0.0.1:${inlet.port}`;
    return proxy;
  }

  /** The open watches stay open and deliver nothing more, as behind a firewall that has forgotten them. */
  silenceWatches(): void {
    for (const watch of this.watches) watch.silent = true;
  }

  /** What the server says to a watch from a version that it has forgotten. A young cluster has forgotten none. */
  expired(): Response {
    const object = {
      kind: "Status",
      status: "Failure",
      reason: "Expired",
      code: 410,
      message: "too old resource version",
    };
    return new Response(`${JSON.stringify({ type: "ERROR", object })}\n`);
  }

  endWatches(): void {
    for (const watch of this.watches) watch.end();
    this.watches.clear();
  }

  private async pass(t: Scene, request: Request): Promise<Response> {
    const { method, signal } = request;
    const text = (await request.text()) || undefined;
    const call: Passing = {
      method,
      url: new URL(request.url),
      body: text && JSON.parse(text),
      atMs: performance.now(),
    };
    this.calls.push(call);
    const answer = await this.hook(call);
    if (answer instanceof Response) return answer;
    const headers = new Headers(request.headers);
    // With no token, the relay would speak as the admin.
    if (!headers.has("authorization")) return new Response(null, { status: 401 });
    headers.delete("host");
    try {
      const response = await t.cluster.api.fetch(call.url.pathname + call.url.search, {
        method,
        headers,
        body: text,
        signal,
      });
      call.status = response.status;
      return response.ok && call.url.searchParams.has("watch") ? this.tap(response) : response;
    } catch (error) {
      return Response.json({ message: String(error) }, { status: 502 });
    }
  }

  private tap(response: Response): Response {
    const body = new ReadableStream({
      start: (controller) => {
        const watch = {
          silent: false,
          end(): void {
            watch.silent = true;
            try {
              controller.close();
            } catch {
              // The agent has hung up first.
            }
          },
        };
        this.watches.add(watch);
        // The headers leave only with a first chunk.
        controller.enqueue(Buffer.from("\n"));
        const copy = async (): Promise<void> => {
          for await (const chunk of response.body ?? []) if (!watch.silent) controller.enqueue(chunk);
        };
        copy().then(watch.end, watch.end);
      },
    });
    return new Response(body, { headers: response.headers });
  }
}
