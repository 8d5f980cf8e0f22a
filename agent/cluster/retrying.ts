import { type Clock, SECOND, sleep } from "../base/clock.ts";
import type { Api } from "../kube/api.ts";
import type { Call } from "../kube/call.ts";
import type { Failure, Reply } from "../kube/reply.ts";

export type Client = Pick<Api, "send" | "open" | "access" | "serverTime">;

const MOST_RETRIES = 10;
const BROKEN_CONNECTION = /^(ECONNRESET|EPIPE|ConnectionClosed)$/;

/** As client-go does, this tries a read again after a 429, a `Retry-After` or a broken connection. */
export function retrying(api: Client, clock: Clock): Client {
  return {
    access: api.access,
    get serverTime(): number {
      return api.serverTime;
    },
    open: (call, signal) => api.open(call, signal),
    async send<T>(call: Call, read?: (response: Response) => Promise<T>): Promise<Reply<T>> {
      for (let retries = 0; ; retries++) {
        const reply = await api.send(call, read);
        if (reply.ok || retries === MOST_RETRIES || !isWorthRetrying(reply)) return reply;
        await sleep(clock, reply.retryAfterMs ?? SECOND);
      }
    },
  };
}

/** A server that refuses the connection, or has timed out, would only keep the user waiting. */
function isWorthRetrying({ status, retryAfterMs, causes }: Failure): boolean {
  if (status === 0) return causes.some((code) => BROKEN_CONNECTION.test(code));
  return status === 429 || (status >= 500 && retryAfterMs !== undefined);
}
