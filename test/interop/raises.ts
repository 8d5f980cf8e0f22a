import { take } from "../cluster/raise/steps.ts";

export const SIZES = { requests: { memory: "64Mi" }, limits: { memory: "128Mi" } };
export const ENOUGH = { requests: { memory: "64Mi" }, limits: { memory: "512Mi" } };

/** Climbs to 180 MiB in nine seconds, and then writes a result to `file`. */
export const climbsAndGives = (file: string) =>
  `sleep 3; for n in $(seq 9); do ${take(20)}; done; printf whole >${file}`;
