/** The delay after so many failures in a row: it doubles from `firstMs` up to `mostMs`. */
export function doubling(failures: number, firstMs: number, mostMs: number): number {
  return Math.min(mostMs, firstMs * 2 ** Math.max(0, failures - 1));
}

/** Between half the delay and all of it, so that a fleet that failed together does not return together. */
export function jitter(delayMs: number): number {
  return Math.round(delayMs * (0.5 + Math.random() / 2));
}
