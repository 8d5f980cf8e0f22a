import { readdirSync } from "node:fs";
import { orUndefined } from "../../../base/errors.ts";

const stacked = new Map<string, boolean>();

/** Whether the device with this `major:minor` passes its requests on to others, as LVM, dm-crypt and RAID do. */
function isStackedDevice(device: string): boolean {
  return stacked.getOrInsertComputed(
    device,
    () => !!orUndefined(() => readdirSync(`/sys/dev/block/${device}/slaves`))?.length,
  );
}

/**
 * Adds up a cgroup's bytes over its devices. `pattern` captures a device and its bytes. A request counts on each layer
 * of a stack, but some layers hide from the disks below whose it was.
 */
export function addTraffic(
  text: string | undefined,
  pattern: RegExp,
  isStacked: (device: string) => boolean = isStackedDevice,
): number {
  let [onDisks, onLayer] = [0, 0];
  for (const [, device = "", bytes] of (text ?? "").matchAll(pattern)) {
    if (isStacked(device)) onLayer = Math.max(onLayer, Number(bytes));
    else onDisks += Number(bytes);
  }
  return Math.max(onDisks, onLayer);
}
