import type { V1Secret } from "@kubernetes/client-node";
import { COMPONENT } from "../../../proto/names.ts";
import type { Message, Receiver } from "../../../proto/notify.ts";
import { type Clock, MINUTE, SECOND } from "../../base/clock.ts";
import { codeOf } from "../../base/errors.ts";
import { isHttpUrl } from "../../base/names.ts";
import { SECRETS } from "../../base/resources.ts";
import { VERSION } from "../../base/version.ts";
import type { Client } from "../../cluster/retrying.ts";
import { toSlackBody } from "./slack.ts";

const URL_KEY = "url";
const CA_KEY = "ca.crt";
const TIMEOUT_MS = 10 * SECOND;
const LONGEST_RETRY_AFTER_MS = 60 * MINUTE;
/** These are about the message. Any other refusal may end when someone mends the receiver or its Secret. */
const REJECTIONS = [400, 413, 422];

export type Fetch = (url: string, request: BunFetchRequestInit) => Promise<Response>;

/** Why a message was not delivered. `problem` is made of our own words and codes, so it never holds a URL. */
export interface Miss {
  problem: string;
  isRejected?: boolean;
  retryAfterMs?: number;
}

export interface Address {
  url: string;
  ca?: string;
}

/** A Secret is read for each message, so a new URL needs no restart. */
export async function findAddress(api: Client, namespace: string, receiver: Receiver): Promise<Address | Miss> {
  const { url = "", secret: name } = receiver;
  if (!name) return { url };
  const reply = await api.send<V1Secret>({ verb: "get", resource: SECRETS, namespace, name });
  const secret = `Secret ${namespace}/${name}`;
  if (reply.status === 404) return { problem: `${secret} does not exist` };
  if (!reply.ok) return { problem: `${secret} cannot be read: ${reply.message}` };
  const { [CA_KEY]: ca, ...others } = reply.body.data ?? {};
  const [only, second] = Object.values(others);
  const encoded = others[URL_KEY] ?? (second === undefined ? only : undefined);
  if (encoded === undefined) return { problem: `${secret} has no key "${URL_KEY}"` };
  const decode = (text: string): string => Buffer.from(text, "base64").toString().trim();
  if (!isHttpUrl(decode(encoded))) return { problem: `${secret} holds no URL that starts with https:// or http://` };
  return { url: decode(encoded), ca: ca && decode(ca) };
}

/** Resolves to nothing if the message was delivered. Bun's `fetch` honours the proxy variables. */
export async function post(
  { fetch, clock }: { fetch: Fetch; clock: Clock },
  { url, ca, format }: Address & Pick<Receiver, "format">,
  message: Message,
): Promise<Miss | undefined> {
  const abort = new AbortController();
  const cancel = clock.after(TIMEOUT_MS, () => abort.abort());
  try {
    const { ok, status, headers } = await fetch(url, {
      method: "POST",
      headers: {
        "content-type": "application/json",
        "user-agent": `${COMPONENT}/${VERSION}`,
        "idempotency-key": message.id,
      },
      body: JSON.stringify(format === "slack" ? toSlackBody(message) : message),
      ...{ redirect: "manual", decompress: false, signal: abort.signal },
      tls: { ca, rejectUnauthorized: true },
    });
    if (ok) return undefined;
    return {
      problem: `it answers ${status}${status >= 300 && status < 400 ? ", and no redirect is followed" : ""}`,
      isRejected: REJECTIONS.includes(status),
      retryAfterMs: readRetryAfter(headers.get("retry-after") ?? "", clock.wall()),
    };
  } catch (error) {
    if (abort.signal.aborted) return { problem: `it gives no answer in ${TIMEOUT_MS / SECOND}s` };
    return { problem: `it cannot be reached (${/^\w{1,60}$/.exec(codeOf(error) ?? "")?.[0] ?? "unknown error"})` };
  } finally {
    cancel();
    // The answer's body is never read. It could be endless, or repeat the URL.
    abort.abort();
  }
}

function readRetryAfter(header: string, nowMs: number): number | undefined {
  const delayMs = /^\d+$/.test(header) ? Number(header) * SECOND : Date.parse(header) - nowMs;
  return delayMs > 0 ? Math.min(delayMs, LONGEST_RETRY_AFTER_MS) : undefined;
}
