export interface Figure {
  measure: string;
  value: number;
  unit: string;
  /** The most that the target allows. */
  target?: number;
  /** A peer's figure for the same measure, from the same run. */
  peer?: { name: string; value: number };
}

export const mean = (values: number[]) => values.reduce((sum, value) => sum + value, 0) / values.length;

/** By nearest rank, so that with fewer than 100 samples p99 is the slowest. */
export function percentile(values: number[], rank: number): number {
  if (values.length === 0) throw new Error("a percentile of no samples");
  return values.toSorted((a, b) => a - b)[Math.ceil((rank / 100) * values.length) - 1] as number;
}

/** The most of these times, in milliseconds, that fall in any one second. */
export function peakPerSecond(times: number[]): number {
  const sorted = times.toSorted((a, b) => a - b);
  let first = 0;
  return sorted.reduce((most, time, index) => {
    while (time - (sorted[first] as number) >= 1000) first += 1;
    return Math.max(most, index - first + 1);
  }, 0);
}

const round = (value: number) => (Math.abs(value) >= 100 ? Math.round(value) : Number(value.toPrecision(3)));

export function describeFigure({ measure, value, unit, target, peer }: Figure): string {
  const verdict = target === undefined ? "" : `  target ${round(target)}: ${value <= target ? "met" : "MISSED"}`;
  const beside = peer ? `  ${peer.name} ${round(peer.value)}, ratio ${round(value / peer.value)}` : "";
  return `  ${measure.padEnd(62)} ${String(round(value)).padStart(7)} ${unit.padEnd(10)}${verdict}${beside}`.trimEnd();
}
