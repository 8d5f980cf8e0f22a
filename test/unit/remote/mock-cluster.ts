import { spawnCli } from "../journal/cli.ts";
import { serveApi } from "../mock-api.ts";

export function agentPod(node, { namespace = "stepwarden", release = "stepwarden", state = { running: {} } } = {}) {
  const labels = { "app.kubernetes.io/component": "agent", "app.kubernetes.io/instance": release };
  return {
    metadata: { name: `${release}-${node}`, namespace, labels },
    spec: { nodeName: node, containers: [{ name: "agent", env: [{ name: "STEPWARDEN_CONFIG" }] }] },
    status: { containerStatuses: [{ name: "agent", state }] },
  };
}

export const send = (socket, channel, data) => socket.send(Buffer.concat([Buffer.of(channel), Buffer.from(data)]));

export function exit(socket, code) {
  const failure = { status: "Failure", details: { causes: [{ reason: "ExitCode", message: String(code) }] } };
  send(socket, 3, JSON.stringify(code === 0 ? { status: "Success" } : failure));
  socket.close();
}

/** Serves an exec with the real command, on this state folder. */
export const agentOn = (stateDir) => async (socket) => {
  const args = socket.data.command.slice(1).map((arg) => arg.replace(/^(--state-dir=).*/, `$1${stateDir}`));
  const child = spawnCli(args, { stdin: "pipe" });
  socket.data.onClose = () => child.stdin.end();
  const pump = async (stream, channel) => {
    for await (const chunk of stream) send(socket, channel, chunk);
  };
  await Promise.all([pump(child.stdout, 1), pump(child.stderr, 2)]);
  exit(socket, await child.exited);
};

/**
 * An API server with several nodes, which the test cluster cannot have. `execs` serve an exec by the pod's name, and
 * `namespaces`, if given, are the only ones that may be read.
 */
export async function mockCluster(dir, { objects, execs = {}, namespaces }) {
  const refuse = (status, message) => Response.json({ message }, { status });
  const fetch = (request, server) => {
    const { pathname, searchParams } = new URL(request.url);
    if (pathname.endsWith("/")) return Response.json({ resources: [] });
    if (/namespaces\/[^/]+$/.test(pathname)) return Response.json({});
    const [, namespace, plural, name, subresource] = /\/v1\w*\/(?:namespaces\/([^/]+)\/)?(\w+)\/?([^/]*)\/?(\w*)/.exec(
      pathname,
    );
    if (namespaces && !namespaces.includes(namespace)) return refuse(403, `${plural} is forbidden`);
    if (subresource === "exec") {
      const data = { serve: execs[name], command: searchParams.getAll("command") };
      return data.serve && server.upgrade(request, { data }) ? undefined : refuse(400, "Upgrade request required");
    }
    const labels = searchParams.get("labelSelector");
    const hasLabel = ({ metadata }, [key, value]) =>
      metadata.labels?.[key] && (!value || metadata.labels[key] === value);
    const items = (objects[plural] ?? []).filter(
      (item) => (!namespace || item.metadata.namespace === namespace) && (!labels || hasLabel(item, labels.split("="))),
    );
    if (!name) return Response.json({ items });
    const found = items.find(({ metadata }) => metadata.name === name);
    return found ? Response.json(found) : refuse(404, "not found");
  };
  const websocket = {
    open: (socket) => socket.data.serve(socket),
    message() {},
    close: ({ data }) => data.onClose?.(),
  };
  const api = await serveApi(dir, fetch, websocket);
  return { ...api, env: { KUBECONFIG: api.kubeconfig }, [Symbol.dispose]: api.stop };
}
