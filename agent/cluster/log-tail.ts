import { SECOND } from "../base/clock.ts";
import { PODS } from "../base/resources.ts";
import { UNPRINTABLE } from "../base/text.ts";
import type { Api } from "../kube/api.ts";
import type { Reply } from "../kube/reply.ts";

const LINES = 10;
/** More are read than shown, since some may be blank or the engine's own. */
const LINES_READ = 20;
const MOST_BYTES = 2 ** 20;
const LONGEST_LINE = 400;
/** The API server must reach the node for a log, and the node may be down. */
const TIMEOUT_MS = 5 * SECOND;

export interface LogSource {
  namespace: string;
  pod: string;
  container: string;
}

export function readLogTail(api: Pick<Api, "send">, source: LogSource, noise?: RegExp): Promise<Reply<string[]>> {
  const { namespace, pod, container } = source;
  const query = { container, tailLines: `${LINES_READ}`, limitBytes: `${MOST_BYTES}` };
  const call = { verb: "get", resource: PODS, namespace, name: pod, subresource: "log", query } as const;
  return api.send({ ...call, timeoutMs: TIMEOUT_MS }, async (response) => tailOf(await response.text(), noise));
}

/** Each line as a terminal would have left it: without colours, and a progress bar in its last state. */
export function tailOf(text: string, noise?: RegExp): string[] {
  return text
    .split("\n")
    .map((line) => line.trimEnd().split("\r").at(-1) ?? "")
    .map((line) =>
      Bun.stripANSI(line.slice(0, LONGEST_LINE * 4))
        .replaceAll("\t", "    ")
        .replace(UNPRINTABLE, " ")
        .trimEnd(),
    )
    .filter((line) => line && !noise?.test(line))
    .slice(-LINES)
    .map((line) => (line.length > LONGEST_LINE ? `${line.slice(0, LONGEST_LINE).toWellFormed()}…` : line));
}
