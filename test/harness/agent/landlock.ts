import { dlopen } from "bun:ffi";
import { join } from "node:path";

export const TRIAL_WRITES = join(import.meta.dir, "trial-writes.js");

const libc = () => dlopen("libc.so.6", { syscall: { args: ["i64", "i64", "i64", "i64"], returns: "i32" } }).symbols;

/** Asked of the kernel, so that a fault of the agent's cannot make a test skip. */
export const hasLandlock = process.platform === "linux" && libc().syscall(444, 0, 0, 1) > 0;

/** For each folder in a "tried" log record, the distinct outcomes of its writes. */
export const distinctOutcomes = ({ outcomes }) => outcomes.map((outcome) => [...new Set(Object.values(outcome))]);
