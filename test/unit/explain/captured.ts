import { join } from "node:path";
import type { Json } from "../../harness/api.ts";
import { CAPTURED_RUNS } from "../../harness/capture.ts";

/** Loads a real run, such as `argo/output-not-written`, for `ask` and `show`. They ask `laterMs` after its capture. */
export async function captured(fixture, laterMs = 0) {
  const [{ nowMs, logs }, ...objects] = await Bun.file(join(CAPTURED_RUNS, `${fixture}.json`)).json();
  const byResource = Object.groupBy(objects, ({ kind }) => `${kind.toLowerCase()}s`);
  return { ...byResource, logs, nowMs: nowMs + laterMs } as Json;
}
