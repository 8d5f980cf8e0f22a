import { messageOf } from "./process.ts";

export interface WaitOptions {
  timeoutMs?: number;
  /** Names the wait in its failure. The default is the source of the check. */
  what?: string;
}

export const defaultTimeoutMs = Number(process.env.STEPWARDEN_WAIT_MS ?? 180_000);
const slowestPollMs = 1000;

export const show = (value: unknown): string => Bun.inspect(value, { depth: 8, compact: true }).slice(0, 4000);
export const sourceOf = (check: unknown): string => String(check).replace(/\s+/g, " ").slice(0, 300);

/** Repeats `check` until it returns something truthy, and returns that. A throw counts as "not yet". */
export async function eventually<T>(
  check: () => T | Promise<T>,
  { timeoutMs = defaultTimeoutMs, what = sourceOf(check) }: WaitOptions = {},
): Promise<NonNullable<Exclude<T, false>>> {
  // Made before the first await, so that its stack points at the test.
  const failure = new Error();
  const deadline = performance.now() + timeoutMs;
  for (let pauseMs = 25; ; pauseMs = Math.min(pauseMs * 1.4, slowestPollMs)) {
    let last: string;
    try {
      const value = await check();
      if (value) return value as NonNullable<Exclude<T, false>>;
      last = `last value: ${show(value)}`;
    } catch (error) {
      last = `last error: ${messageOf(error)}`;
    }
    if (performance.now() >= deadline) {
      failure.message = `waited ${timeoutMs} ms for ${what}\n${last}`;
      throw failure;
    }
    await Bun.sleep(pauseMs);
  }
}

/** Repeats `assertions` until they stop throwing. */
export async function eventuallyPasses(assertions: () => unknown, options: WaitOptions = {}): Promise<void> {
  const passes = async (): Promise<boolean> => {
    await assertions();
    return true;
  };
  await eventually(passes, { what: sourceOf(assertions), ...options });
}

/** Fails as soon as `check` throws or returns false within `forMs`. */
export async function consistently(check: () => unknown, forMs: number): Promise<void> {
  const start = performance.now();
  for (;;) {
    const elapsedMs = Math.round(performance.now() - start);
    if ((await check()) === false) throw new Error(`no longer true after ${elapsedMs} ms: ${sourceOf(check)}`);
    if (elapsedMs >= forMs) return;
    await Bun.sleep(Math.min(slowestPollMs / 2, forMs - elapsedMs));
  }
}
