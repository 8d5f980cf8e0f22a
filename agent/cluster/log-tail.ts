import { SECOND } from "../base/clock.ts";
import { PODS } from "../base/resources.ts";
import type { Api } from "../kube/api.ts";
import type { Reply } from "../kube/reply.ts";
import { type ExcerptOptions, excerptLog, type LogExcerpt } from "../model/log/excerpt.ts";

export const MOST_LINES = 5000;
const MOST_BYTES = 4 * 2 ** 20;
/** A runtime splits lines at 16Ki, so this many fit in `MOST_BYTES`. */
const FEW_LINES = 200;
/** The API server must reach the node for a log, and the node may be down. */
const TIMEOUT_MS = 5 * SECOND;
/** The kubelet has sent its 200 by the time that it opens the log, so it appends its error to the body. */
const KUBELET_ERROR =
  /(?:unable to retrieve container logs for \S{0,200}\n?|failed to (?:try resolving symlinks in path|(?:open|read|seek in|tail \d{1,9} lines of) log file) "\/.{0,1000}|failed to get parse function: .{0,1000})$/;
const LONGEST_KUBELET_ERROR = 1200;

export interface LogSource {
  namespace: string;
  pod: string;
  container: string;
}

/** A log that breaks off has both. */
export interface LogReading {
  log?: LogExcerpt;
  problem?: string;
}

export async function readLogTail(
  api: Pick<Api, "send">,
  source: LogSource,
  options: ExcerptOptions = {},
): Promise<LogReading> {
  const { text, problem } = await readLogText(api, source, MOST_LINES);
  if (text === undefined) return { problem };
  const log = excerptLog(text, options);
  if (!problem) return { log };
  // It is not the log's end, so its last complaint proves nothing.
  return { log: log.tail.length > 0 ? { ...log, complaint: undefined } : undefined, problem };
}

export async function readLogText(
  api: Pick<Api, "send">,
  { namespace, pod, container }: LogSource,
  tailLines: number,
  { timestamps = false, timeoutMs = TIMEOUT_MS }: { timestamps?: boolean; timeoutMs?: number } = {},
): Promise<{ text?: string; problem?: string }> {
  const read = (lines: number): Promise<Reply<Buffer>> => {
    const query = {
      container,
      tailLines: `${lines}`,
      limitBytes: `${MOST_BYTES}`,
      ...(timestamps && { timestamps: "true" }),
    };
    const call = { verb: "get", resource: PODS, namespace, name: pod, subresource: "log", query } as const;
    return api.send({ ...call, timeoutMs }, readBounded);
  };
  let reply = await read(tailLines);
  // `limitBytes` cuts off the end, which is the part that matters.
  if (reply.ok && reply.body.length >= MOST_BYTES) reply = await read(Math.min(tailLines, FEW_LINES));
  if (!reply.ok) return { problem: reply.message };
  if (reply.body.length >= MOST_BYTES) return { problem: "its last lines are too long" };
  const text = reply.body.toString();
  const [error] = KUBELET_ERROR.exec(text.slice(-LONGEST_KUBELET_ERROR)) ?? [];
  return error
    ? { text: text.slice(0, -error.length), problem: "its node has lost the file, or cannot open it" }
    : { text };
}

/** `limitBytes` is only a request. */
async function readBounded({ body }: Response): Promise<Buffer> {
  const chunks: Uint8Array[] = [];
  let bytes = 0;
  for await (const chunk of body ?? []) {
    chunks.push(chunk);
    bytes += chunk.length;
    if (bytes >= MOST_BYTES) break;
  }
  return Buffer.concat(chunks);
}
