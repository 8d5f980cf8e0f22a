import { once } from "node:events";
import type { IncomingMessage } from "node:http";
import { Agent, type AgentOptions, request } from "node:https";
import { Readable } from "node:stream";
import type { ApiRequest } from "./api.ts";

/** `fetch` joins a header's values with commas, which the API server takes for one name. This sends a line for each. */
export async function httpsFetch(url: string, init: ApiRequest, repeated: Record<string, string[]>): Promise<Response> {
  const { method, headers, body, signal, tls, proxy } = init;
  const proxyEnv = proxy ? { HTTPS_PROXY: proxy.url } : proxy === false ? {} : process.env;
  const { serverName: servername, ...trust } = tls;
  const agent = new Agent({ ...trust, servername, proxyEnv } as AgentOptions);
  const sent = request(url, { method, headers: { ...headers, ...repeated }, agent, signal });
  // With a string as the body, the headers would be encoded as UTF-8 a second time.
  sent.end(body && Buffer.from(body));
  const [reply] = (await once(sent, "response")) as [IncomingMessage];
  return new Response(Readable.toWeb(reply) as unknown as ReadableStream, {
    status: reply.statusCode,
    headers: reply.headers as Record<string, string>,
  });
}
