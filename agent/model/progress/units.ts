export interface Units {
  done: number;
  total: number;
}

/** Reads `N/M`, the form in which steps, engines and annotations give progress. */
export function parseUnits(text: string | undefined): Units | undefined {
  const [, done, total] = /^(\d+)\/(\d+)$/.exec(text ?? "") ?? [];
  return done ? { done: Number(done), total: Number(total) } : undefined;
}
