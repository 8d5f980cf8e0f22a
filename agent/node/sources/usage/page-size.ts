import { readFileSync } from "node:fs";

const AT_PAGESZ = 6n;

/** The kernel's page size, from the auxiliary vector that it gives each process. An arm64 kernel has 4, 16 or 64 KiB. */
export function readPageBytes(file: string = "/proc/self/auxv"): number {
  try {
    const vector = readFileSync(file);
    for (let at = 0; at + 16 <= vector.length; at += 16) {
      if (vector.readBigUInt64LE(at) === AT_PAGESZ) return Number(vector.readBigUInt64LE(at + 8));
    }
  } catch {
    // Page faults serve as an upper bound, so the largest size is the safe one.
  }
  return process.arch === "x64" ? 2 ** 12 : 2 ** 16;
}
