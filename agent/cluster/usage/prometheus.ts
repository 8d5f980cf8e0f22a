import * as v from "valibot";
import { NoAnswerError, UserError } from "../../base/errors.ts";
import { cleanError } from "../../base/text.ts";
import { noAnswer } from "../../kube/api.ts";

export const TOKEN_VARIABLE = "STEPWARDEN_PROMETHEUS_TOKEN";
export const TENANT_VARIABLE = "STEPWARDEN_PROMETHEUS_TENANT";
const TENANT_HEADER = "X-Scope-OrgID";
/** A little over Prometheus' own limit for a query, whose error says more. */
const TIMEOUT_MS = 130_000;

const sample = v.object({ metric: v.record(v.string(), v.string()), value: v.tuple([v.number(), v.string()]) });
const success = v.object({
  data: v.object({ result: v.array(sample) }),
  warnings: v.optional(v.array(v.string()), []),
});
const failure = v.object({ error: v.string() });

export type Sample = v.InferOutput<typeof sample>;

/** Instant queries to the HTTP API of Prometheus, or of a server that is compatible with it. */
export class Prometheus {
  /** The server's own, such as that a part of its storage did not answer. */
  readonly warnings = new Set<string>();
  private readonly url: URL;
  private readonly headers: Record<string, string>;

  constructor(address: string, token?: string, tenant?: string) {
    const url = URL.parse(address);
    if (!url || !["http:", "https:"].includes(url.protocol)) {
      throw new UserError(`--prometheus takes a URL such as http://localhost:9090, not "${cleanError(address, 80)}"`);
    }
    if (url.username || url.password) {
      throw new UserError(`--prometheus takes no user or password; put a bearer token in ${TOKEN_VARIABLE}`);
    }
    const bearer = readWord(token, TOKEN_VARIABLE, "token");
    const orgId = readWord(tenant, TENANT_VARIABLE, "tenant's ID");
    url.pathname = `${url.pathname.replace(/\/$/, "")}/api/v1/query`;
    this.url = url;
    this.headers = { ...(bearer && { authorization: `Bearer ${bearer}` }), ...(orgId && { [TENANT_HEADER]: orgId }) };
  }

  /** `timeSeconds` is the server's present time unless it is given. */
  async query(query: string, timeSeconds?: number): Promise<Sample[]> {
    const url = new URL(this.url);
    url.searchParams.set("query", query);
    if (timeSeconds !== undefined) url.searchParams.set("time", String(timeSeconds));
    const response = await fetch(url, {
      headers: this.headers,
      tls: { rejectUnauthorized: true },
      redirect: "manual",
      signal: AbortSignal.timeout(TIMEOUT_MS),
    }).catch((error) => this.fail(`does not answer: ${noAnswer(error).message}`));
    const text = await response.text().catch(() => "");
    const body: unknown = await Promise.try(JSON.parse, text).catch(() => undefined);
    const answer = v.safeParse(success, body);
    if (response.ok && answer.success) {
      for (const warning of answer.output.warnings) this.warnings.add(`Prometheus warns: ${cleanError(warning)}`);
      return answer.output.data.result;
    }
    const { status } = response;
    // The answer of Mimir, Cortex and their gateways to a request that names no tenant.
    if (/no org id/i.test(text)) this.fail(`needs a tenant; put its ID in ${TENANT_VARIABLE}, for ${TENANT_HEADER}`);
    if (status === 401 || status === 403) this.fail(`refuses access (${status}); check ${TOKEN_VARIABLE}`);
    if (v.is(failure, body)) this.fail(`could not run a query: ${cleanError(body.error)}`);
    return this.fail(`gave no query result (status ${status}); is this the URL of its API, without /api/v1?`);
  }

  private fail(what: string): never {
    throw new NoAnswerError(`Prometheus at ${this.url.origin} ${what}`);
  }
}

/** For a header, which a line break would end. */
function readWord(text: string | undefined, variable: string, what: string): string | undefined {
  const word = text?.trim();
  if (!word || /^[!-~]+$/.test(word)) return word;
  throw new UserError(`${variable} must hold the ${what} alone, in ASCII and with no space or line break`);
}
