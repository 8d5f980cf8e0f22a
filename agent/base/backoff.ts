/** Exponential backoff: the delay after this many consecutive failures, from `firstMs` up to `maxMs`. */
export function doubling(failures: number, firstMs: number, maxMs: number): number {
  return Math.min(maxMs, firstMs * 2 ** Math.max(0, failures - 1));
}

/** Between half the delay and all of it, so that agents that failed together do not retry together. */
export function jitter(delayMs: number): number {
  return Math.round(delayMs * (0.5 + Math.random() / 2));
}
