import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { issueCertificates, kubeconfig } from "../harness/node/pki.ts";

/** Serves `fetch` over TLS on loopback, and writes a kubeconfig for it into `dir`. */
export async function serveApi(dir, fetch, websocket) {
  await issueCertificates(dir);
  const tls = { cert: Bun.file(join(dir, "pki/api.crt")), key: Bun.file(join(dir, "pki/api.key")) };
  const server = Bun.serve({ hostname: "127.0.0.1", port: 0, idleTimeout: 0, tls, fetch, websocket });
  const path = join(dir, "kubeconfig");
  writeFileSync(path, kubeconfig(dir, { token: "t" }, `https://127.0.0.1:${server.port}`));
  return { kubeconfig: path, port: server.port, stop: () => server.stop(true) };
}

/** Just enough of an API server for one agent: objects by plural, no selectors, and a watch of the pods. */
export function objectStore(objects) {
  const writes = [];
  const watches = new Set();
  const line = (type, object) => `${JSON.stringify({ type, object })}\n`;
  const announce = (pod) => {
    for (const watch of watches) watch.enqueue(line("MODIFIED", pod));
  };
  const fetch = async (request) => {
    const { pathname, searchParams } = new URL(request.url);
    const path = pathname.replace(/^\/(api|apis\/[^/]+)\/[^/]+\/?(namespaces\/[^/]+\/)?/, "");
    const [plural, name, subresource] = path.split("/");
    if (!plural) return Response.json({ resources: [] });
    objects[plural] ??= [];
    const items = objects[plural];
    if (searchParams.has("watch")) {
      const start = (watch) => {
        watches.add(watch);
        request.signal.addEventListener("abort", () => watches.delete(watch));
        watch.enqueue(line("BOOKMARK", {}));
      };
      return new Response(new ReadableStream({ start }));
    }
    const found = items.find(({ metadata }) => metadata?.name === name);
    if (name && !found) return Response.json({ message: "not found", details: { name } }, { status: 404 });
    if (request.method === "GET") return Response.json(name ? found : { metadata: { resourceVersion: "1" }, items });
    const body = await request.json();
    writes.push({ resource: subresource ? `${plural}/${subresource}` : plural, body });
    if (!name) items.push(body);
    if (request.method !== "PATCH") return Response.json(body);
    const { annotations, finalizers = found.metadata.finalizers } = body.metadata;
    const merged = Object.entries({ ...found.metadata.annotations, ...annotations }).filter(
      ([, text]) => text !== null,
    );
    Object.assign(found.metadata, { annotations: Object.fromEntries(merged), finalizers });
    if (plural === "pods") announce(found);
    return Response.json(found);
  };
  return { fetch, writes, announce };
}
