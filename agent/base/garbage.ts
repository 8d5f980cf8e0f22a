import { edenGC } from "bun:jsc";

const CALLS_PER_FULL_COLLECTION = 20;
let calls = 0;

/**
 * To call after each few MiB of garbage, of which the collector would let several times as much pile up as is kept.
 * Young objects are cheap to collect. A full collection visits all that is kept, so it is rare.
 */
export function collectGarbage(): void {
  if (++calls % CALLS_PER_FULL_COLLECTION === 0) Bun.gc(true);
  else edenGC();
}
