import { memoryQuantity } from "../base/units.ts";
import type { ResourceName } from "./formula.ts";

/** Exact, since a size that is rounded may pass the bound of a LimitRange. */
export function toQuantity(resource: ResourceName, amount: number): string {
  if (resource === "cpu") {
    const millis = Math.max(1, Math.round(amount * 1000));
    return millis < 1000 ? `${millis}m` : String(millis / 1000);
  }
  if (amount % 2 ** 20 === 0) return memoryQuantity(amount);
  const units = Object.entries({ G: 1e9, M: 1e6, Ki: 2 ** 10, k: 1e3 });
  const [unit, bytes] = units.find(([, size]) => amount % size === 0) ?? ["", 1];
  return `${Math.ceil(amount / bytes)}${unit}`;
}
