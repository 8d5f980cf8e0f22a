import { codeOf, messageOf, orUndefined, UserError } from "./errors.ts";
import { clean } from "./text.ts";

export interface Probes {
  isReady(): boolean;
  metrics(): Promise<Response>;
}

export interface Listener {
  address: string;
  stop(): void;
}

export const LIMITS = { maxRequestBodySize: 1024, development: false };

/** The network port serves counts and health, and nothing about any pod. */
export function listen(address: string, served: Probes): Listener {
  const [, host, port] = /^(?:(\[[\da-f:.]+\]|[\w.-]*):)?(\d{1,5})$/i.exec(address) ?? [];
  if (port === undefined || Number(port) > 65535) {
    throw new UserError(`--listen takes [HOST]:PORT, such as :9753, not "${clean(address, 60)}"`);
  }
  const fetch = (request: Request): Response | Promise<Response> => {
    const path = URL.parse(request.url, "http://agent")?.pathname;
    if (path === "/metrics") return served.metrics();
    // A restart mends no outage of the API server, so the liveness probe passes as long as the process answers.
    if (path === "/healthz") return new Response("ok\n");
    if (path !== "/readyz") return new Response("not found\n", { status: 404 });
    return served.isReady() ? new Response("ok\n") : new Response("the watch is down\n", { status: 503 });
  };
  const open = (hostname: string): Listener => {
    const server = Bun.serve({ ...LIMITS, hostname, port: Number(port), fetch });
    return { address: `${host ?? ""}:${server.port}`, stop: () => void server.stop(true) };
  };
  try {
    // `::` takes IPv4 too, but a node may have IPv6 switched off.
    return host ? open(host.replace(/^\[|\]$/g, "")) : (orUndefined(() => open("::")) ?? open("0.0.0.0"));
  } catch (error) {
    const cause = codeOf(error) === "EADDRINUSE" ? "the address is in use, or is not this machine's" : messageOf(error);
    throw new UserError(`cannot listen on ${address}: ${cause}; choose another with --listen`);
  }
}
