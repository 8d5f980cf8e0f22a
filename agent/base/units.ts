const DURATION_UNITS: Record<string, number> = { d: 86_400_000, h: 3_600_000, m: 60_000, s: 1000, ms: 1 };
const SIZE_UNITS: Record<string, number> = { Ki: 2 ** 10, Mi: 2 ** 20, Gi: 2 ** 30, k: 1e3, M: 1e6, G: 1e9 };

export const DURATION = /^\s*(\d+(\.\d+)?\s?(ms|s|m|h|d)\s*){1,5}$/;
export const SIZE = /^\s*(\d+(?:\.\d+)?)\s?(Ki|Mi|Gi|k|M|G)B?\s*$/;

/** Reads `10m`, `600s` or `1h30m` as milliseconds. */
export function parseDuration(text: string): number | undefined {
  if (text.length > 64 || !DURATION.test(text)) return undefined;
  let totalMs = 0;
  for (const [, amount, unit = ""] of text.matchAll(/([\d.]+)\s?([a-z]+)/g)) {
    totalMs += Number(amount) * (DURATION_UNITS[unit] ?? 0);
  }
  return Math.round(totalMs);
}

/** The inverse of `parseDuration`, to the second from one second up. */
export function formatDuration(ms: number): string {
  if (ms > 0 && ms < 1000) return `${Math.round(ms)}ms`;
  let restMs = Math.round(ms / 1000) * 1000;
  let text = "";
  for (const [unit, unitMs] of Object.entries(DURATION_UNITS)) {
    if (restMs >= unitMs) text += `${Math.floor(restMs / unitMs)}${unit}`;
    restMs %= unitMs;
  }
  return text || "0s";
}

/** For an age or an estimate: the two largest units, and at least a second. */
export function formatRoughly(ms: number): string {
  return /^(\d+[a-z]){1,2}/.exec(formatDuration(Math.max(1000, ms)))?.[0] ?? "";
}

/** Reads `64Mi` or `1G` as bytes. */
export function parseSize(text: string): number | undefined {
  const [, amount, unit] = SIZE.exec(text) ?? [];
  return unit ? Math.round(Number(amount) * (SIZE_UNITS[unit] ?? 0)) : undefined;
}

export function formatSize(bytes: number): string {
  if (bytes >= 2 ** 30) return `${Number((bytes / 2 ** 30).toFixed(1))}Gi`;
  return bytes >= 2 ** 20 ? `${Math.round(bytes / 2 ** 20)}Mi` : `${Math.round(bytes / 2 ** 10)}Ki`;
}
