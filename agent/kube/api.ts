import { COMPONENT } from "../../proto/names.ts";
import { type Cancel, type Clock, MINUTE, SECOND } from "../base/clock.ts";
import { codeOf, messageOf } from "../base/errors.ts";
import { cleanError } from "../base/text.ts";
import { VERSION } from "../base/version.ts";
import { type Call, pathOf } from "./call.ts";
import { type Failure, failureOf, type Reply } from "./reply.ts";

const TIMEOUT_MS = 15 * SECOND;
const CREDENTIALS_TTL_MS = MINUTE;
const METHODS = { get: "GET", list: "GET", watch: "GET", create: "POST", patch: "PATCH", delete: "DELETE" };
const partialMetadataType = ({ verb }: Call): string =>
  `application/json;as=PartialObjectMetadata${verb === "list" ? "List" : ""};g=meta.k8s.io;v=v1,application/json`;

export interface Credentials {
  headers: Record<string, string>;
  tls: Pick<Bun.TLSOptions, "ca" | "cert" | "key" | "serverName">;
}

export interface ApiRequest extends Credentials {
  method: string;
  body?: string;
  proxy?: { url: string; respectNoProxy: false } | false;
  redirect: "error";
  signal: AbortSignal;
  tls: Credentials["tls"] & { rejectUnauthorized: true };
}

/** Where the API server is, and how to authenticate to it. */
export interface Access {
  server: string;
  /** The context's namespace, or the pod's own. */
  namespace?: string;
  /** It is the pod's own service account. */
  isInCluster?: boolean;
  /** The URL of an HTTP proxy, or false for none. Without it, `HTTPS_PROXY` and `NO_PROXY` apply. */
  proxy?: string | false;
  /** Whether the credentials come from a plugin, which may keep files of its own. */
  runsPlugin?: boolean;
  /** Takes the place of Bun's `fetch` where a header must be repeated, as for several impersonated groups. */
  fetch?(url: string, request: ApiRequest): Promise<Response>;
  /** Reads the credentials again on each call, since tokens rotate. `wasRefused` follows a 401. */
  credentials(wasRefused?: boolean): Promise<Credentials>;
}

/** Requests to the API server, through Bun's own `fetch`. A failure is a reply, never an exception. */
export class Api {
  private cached: { credentials: Credentials; at: number } | undefined;
  private serverOffsetMs: number;

  constructor(
    readonly access: Access,
    private readonly clock: Clock,
    private readonly onReply: (call: Call, status: number) => void = () => {},
  ) {
    this.serverOffsetMs = clock.wall() - clock.now();
  }

  /** The API server's clock, to about a second, in milliseconds since 1970. */
  get serverTime(): number {
    return this.clock.now() + this.serverOffsetMs;
  }

  async send<T>(call: Call, read?: (response: Response) => Promise<T>): Promise<Reply<T>> {
    const timeoutMs = call.timeoutMs ?? TIMEOUT_MS;
    const abort = new AbortController();
    let cancel: Cancel | undefined;
    try {
      // A plugin may wait for its user to log in, which is no delay of the server's.
      await this.credentials();
      cancel = this.clock.after(timeoutMs, () => abort.abort(new Error(`no answer in ${timeoutMs / SECOND}s`)));
      const reply = await this.open(call, abort.signal);
      return reply.ok ? { ...reply, body: (await (read ? read(reply.body) : reply.body.json())) as T } : reply;
    } catch (error) {
      return noAnswer(error);
    } finally {
      cancel?.();
    }
  }

  /** As `send`, but the caller reads the body and enforces its own timeout. */
  async open(call: Call, signal: AbortSignal): Promise<Reply<Response>> {
    const used = await this.credentials().catch(noAnswer);
    if ("ok" in used) return used;
    const reply = await this.attempt(call, used, signal);
    if (reply.status !== 401) return reply;
    // Another call may have renewed them since.
    const current = await this.credentials(Bun.deepEquals(used, this.cached?.credentials)).catch(() => used);
    return Bun.deepEquals(current, used) ? reply : this.attempt(call, current, signal);
  }

  private async attempt(call: Call, credentials: Credentials, signal: AbortSignal): Promise<Reply<Response>> {
    const reply = await this.fetch(call, credentials, signal).catch(noAnswer);
    this.onReply(call, reply.status);
    return reply;
  }

  private async fetch(call: Call, { headers, tls }: Credentials, signal: AbortSignal): Promise<Reply<Response>> {
    const { server, proxy } = this.access;
    const patchType = call.strategic ? "application/strategic-merge-patch+json" : "application/merge-patch+json";
    const response = await (this.access.fetch ?? fetch)(server + pathOf(call), {
      method: METHODS[call.verb],
      headers: {
        ...headers,
        // The server takes the field manager's name from this.
        "user-agent": `${COMPONENT}/${VERSION}`,
        accept: call.metadataOnly ? partialMetadataType(call) : "application/json",
        "content-type": call.verb === "patch" ? patchType : "application/json",
      },
      body: JSON.stringify(call.body),
      tls: { ...tls, rejectUnauthorized: true },
      proxy: proxy ? { url: proxy, respectNoProxy: false } : proxy === false ? false : undefined,
      redirect: "error",
      signal,
    });
    const date = Date.parse(response.headers.get("date") ?? "");
    if (date > 0) this.serverOffsetMs = date + SECOND / 2 - this.clock.now();
    if (response.ok) return { ok: true, status: response.status, body: response };
    const body = await response.json().catch(() => undefined);
    return failureOf(response.status, body ?? undefined, response.headers.get("retry-after"));
  }

  private async credentials(wasRefused: boolean = false): Promise<Credentials> {
    const at = this.clock.now();
    if (!wasRefused && this.cached && at - this.cached.at < CREDENTIALS_TTL_MS) return this.cached.credentials;
    const credentials = await this.access.credentials(wasRefused);
    this.cached = { credentials, at };
    return credentials;
  }
}

export function noAnswer(error: unknown): Failure {
  const code = codeOf(error);
  // Bun appends advice to pass `verbose: true` to fetch, which a user cannot follow.
  const message = cleanError(messageOf(error).replace(/\.? For more information.*/, ""));
  return { ok: false, status: 0, message, causes: code ? [code] : [] };
}
