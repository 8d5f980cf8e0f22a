import { Readable } from "node:stream";
import type { V1Status } from "@kubernetes/client-node";
import { COMPONENT } from "../../../proto/names.ts";
import { SECOND } from "../../base/clock.ts";
import { NoAnswerError, orUndefined, UserError } from "../../base/errors.ts";
import { PODS } from "../../base/resources.ts";
import { cleanError } from "../../base/text.ts";
import { VERSION } from "../../base/version.ts";
import type { Api } from "../../kube/api.ts";
import { type Call, pathOf } from "../../kube/call.ts";

/** Every supported release speaks it. Each message begins with a byte that names its channel. */
const PROTOCOL = "v4.channel.k8s.io";
const [STDOUT, STDERR, STATUS] = [1, 2, 3];
const CHECK_MS = 15 * SECOND;
const KILLED = 128;

type Client = Pick<Api, "send" | "access">;

export interface Container {
  namespace: string;
  pod: string;
  container: string;
}

export interface Execution {
  /** The connection is read no faster than this is, and is closed with it. */
  stdout: Readable;
  stderr: Readable;
  /** Rejects if the command could not be run, or was cut off. The two streams have ended by then. */
  exitCode: Promise<number>;
}

/** Runs a command in a container, with no shell and no terminal. Its standard input closes with the connection. */
export async function exec(api: Client, target: Container, command: string[], checkMs = CHECK_MS): Promise<Execution> {
  const { namespace, pod, container } = target;
  const query = { container, stdin: "true", stdout: "true", stderr: "true" };
  const call: Call = { verb: "get", resource: PODS, namespace, name: pod, subresource: "exec", query };
  const words = new URLSearchParams(command.map((word): [string, string] => ["command", word]));
  const socket = await openSocket(api, `${pathOf(call)}&${words}`);
  const stdout = new Readable({ read: () => void socket.resume() }).on("close", () => socket.terminate());
  const stderr = new Readable({ read: () => {} });
  const status: Buffer[] = [];
  let isOpen = false;
  socket.addEventListener("open", () => {
    isOpen = true;
  });
  socket.addEventListener("message", ({ data }) => {
    const [channel, bytes] = [data[0], data.subarray(1)];
    if (bytes.length === 0) return;
    if (channel === STDOUT && !stdout.push(bytes)) socket.pause();
    if (channel === STDERR) stderr.push(bytes);
    if (channel === STATUS) status.push(bytes);
  });
  const exitCode = closeOf(socket, checkMs).then(async (why) => {
    stdout.push(null);
    stderr.push(null);
    const outcome = isOpen ? outcomeOf(Buffer.concat(status).toString()) : await describeRefusal(api, call, why);
    if (typeof outcome === "number") return outcome;
    throw new NoAnswerError(`exec in pod ${namespace}/${pod} ${outcome}`);
  });
  // The caller reads the output first.
  exitCode.catch(() => {});
  return { stdout, stderr, exitCode };
}

async function openSocket({ access }: Client, path: string): Promise<Bun.WebSocket> {
  // Bun's WebSocket cannot repeat a header.
  if (access.fetch) throw new UserError("an agent cannot be reached while impersonating several groups; name only one");
  const { headers, tls } = await access.credentials();
  const { env } = process;
  const { proxy } = access;
  // Unlike `fetch`, a WebSocket takes no proxy from the environment, and lets NO_PROXY overrule the kubeconfig's.
  const hidden = Object.entries(env).filter(([name]) => proxy && name.toUpperCase() === "NO_PROXY");
  for (const [name] of hidden) env[name] = "";
  try {
    const socket = new WebSocket(access.server.replace(/^https/i, "wss") + path, {
      protocols: [PROTOCOL],
      headers: { ...headers, "user-agent": `${COMPONENT}/${VERSION}` },
      tls: { ...tls, rejectUnauthorized: true },
      proxy: proxy || env.https_proxy || env.HTTPS_PROXY || env.all_proxy || env.ALL_PROXY || undefined,
    });
    return Object.assign(socket as unknown as Bun.WebSocket, { binaryType: "nodebuffer" });
  } finally {
    Object.assign(env, Object.fromEntries(hidden));
  }
}

/**
 * Resolves to the reason, once the socket has closed or gone dead. Pings keep a load balancer from dropping it. Only an
 * idle socket is pinged: a server that has written all and closed would answer with a reset, which discards the unread.
 */
function closeOf(socket: Bun.WebSocket, checkMs: number): Promise<string> {
  const { promise, resolve } = Promise.withResolvers<string>();
  let silentChecks = 0;
  for (const type of ["open", "message", "pong"]) {
    socket.addEventListener(type, () => {
      silentChecks = 0;
    });
  }
  const timer = setInterval(() => {
    silentChecks = socket.isPaused ? 0 : silentChecks + 1;
    const isOpen = socket.readyState === WebSocket.OPEN;
    if (isOpen && silentChecks === 2) socket.ping();
    if (silentChecks < (isOpen ? 3 : 1)) return;
    resolve(`no answer in ${checkMs / SECOND}s`);
    socket.terminate();
  }, checkMs);
  socket.addEventListener("close", ({ reason }) => resolve(reason || "the connection was closed"));
  return promise.finally(() => clearInterval(timer));
}

/** The exit code, or else what went wrong. The status comes last, so without it the output is not whole. */
function outcomeOf(text: string): number | string {
  const status = orUndefined((): V1Status => JSON.parse(text));
  if (!status) return "was cut off before the command ended";
  if (status.status === "Success") return 0;
  const code = Number(status.details?.causes?.find(({ reason }) => reason === "ExitCode")?.message);
  if (code > KILLED) return `was killed (exit code ${code}); the agent has stopped, or its pod ran out of memory`;
  return code > 0 ? code : `failed: ${cleanError(String(status.message))}`;
}

/** A WebSocket hides the reply to its handshake. The same request with no upgrade gets the same refusal, or a 400. */
async function describeRefusal(api: Client, call: Call, why: string): Promise<string> {
  const reply = await api.send(call);
  if (reply.ok || reply.status === 400) {
    return `failed: ${cleanError(why)}; the node may be down, or a proxy may not pass WebSockets`;
  }
  const hint = reply.status === 403 ? "; it takes both get and create on pods/exec" : "";
  return `${reply.status === 0 ? "failed" : "was refused"}: ${reply.message}${hint}`;
}
