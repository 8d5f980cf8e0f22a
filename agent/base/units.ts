const DURATION_UNITS: Record<string, number> = { d: 86_400_000, h: 3_600_000, m: 60_000, s: 1000, ms: 1 };
const DECIMAL_EXPONENTS: Record<string, number> = { n: -9, u: -6, m: -3, k: 3, M: 6, G: 9, T: 12, P: 15, E: 18 };
const BINARY_UNITS = ["Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];

export const DURATION = /^\s*(\d+(\.\d+)?\s?(ms|s|m|h|d)\s*){1,5}$/;
/** The configuration demands a unit, since a bare `64` would mean 64 bytes. */
export const SIZE = /^\s*(\d+(?:\.\d+)?)\s?(Ki|Mi|Gi|k|M|G)B?\s*$/;
/** A Kubernetes quantity that is not negative. A unit may also have a space before it, and a `B` after it. */
const QUANTITY = /^\s*\+?(\d+(?:\.\d*)?|\.\d+)(?:[eE]([-+]?\d{1,3})|([num])|\s?([KMGTPE]i|[kMGTPE])B?)?\s*$/;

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

/** For an age or an estimate: the largest unit and the one next to it, and at least a second. */
export function formatRoughly(ms: number): string {
  return /^(\d+d(\d+h)?|\d+h(\d+m)?|.*)/.exec(formatDuration(Math.max(1000, ms)))?.[0] ?? "";
}

/** The same for a measured time, which can be none. */
export function formatSeconds(seconds: number): string {
  return seconds > 0 ? formatRoughly(seconds * 1000) : "0s";
}

/** Reads a Kubernetes quantity, such as `500m`, `64Mi` or `129e6`. */
export function parseQuantity(text: string): number | undefined {
  const [, amount, exponent, fraction, multiple] = QUANTITY.exec(text) ?? [];
  if (amount === undefined) return undefined;
  const unit = fraction ?? multiple ?? "";
  // Multiplying would make 1.1k a little more than 1100.
  const decimal = Number(`${amount}e${exponent ?? DECIMAL_EXPONENTS[unit] ?? 0}`);
  const value = decimal * 1024 ** (BINARY_UNITS.indexOf(unit) + 1);
  return Number.isFinite(value) ? value : undefined;
}

/** Reads a quantity as bytes. As in Kubernetes, a fraction of a byte is rounded up. */
export function parseSize(text: string): number | undefined {
  const bytes = parseQuantity(text);
  return bytes === undefined ? undefined : Math.ceil(bytes);
}

export function formatSize(bytes: number): string {
  if (bytes >= 2 ** 40) return `${Number((bytes / 2 ** 40).toFixed(1))}Ti`;
  if (bytes >= 2 ** 30) return `${Number((bytes / 2 ** 30).toFixed(1))}Gi`;
  return bytes >= 2 ** 20 ? `${Math.round(bytes / 2 ** 20)}Mi` : `${Math.round(bytes / 2 ** 10)}Ki`;
}

/** Never less than `bytes`, since it may be copied into a spec. */
export function memoryQuantity(bytes: number): string {
  return bytes >= 2 ** 30 && bytes % 2 ** 28 === 0 ? `${bytes / 2 ** 30}Gi` : `${Math.ceil(bytes / 2 ** 20)}Mi`;
}
