import { formatSeconds } from "../../base/units.ts";

/** Stands for a figure that was not recorded, and for one that does not apply. */
export const UNKNOWN = "?";
export const NONE = "-";

/** Lost time adds up over runs, so it is given in hours, and never in days. */
export function formatLost(seconds: number): string {
  return seconds < 10 * 3600 ? formatSeconds(seconds) : `${formatAmount(seconds / 3600)}h`;
}

export function formatAmount(amount: number): string {
  if (amount > 0 && amount < 0.01) return "<0.01";
  const shown = amount >= 10 ? Math.round(amount) : Number(amount.toPrecision(2));
  return String(shown).replace(/(?<!\.\d*)\B(?=(\d{3})+$)/g, ",");
}

/** Only all is 100%, and only none is 0%. */
export function formatShare(share: number): string {
  if (share > 0.99 && share < 1) return `${Math.floor(share * 1000) / 10}%`;
  return share > 0 && share < 0.01 ? "<1%" : `${Math.round(share * 100)}%`;
}

/** To the minute, in UTC. */
export function formatMinute(time: string): string {
  return `${time.slice(0, 10)} ${time.slice(11, 16)}`;
}
