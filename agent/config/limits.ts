import { UserError } from "../base/errors.ts";

export const MAX_BYTES = 64 * 1024;
export const MAX_ALIASES = 50;
const MAX_DEPTH = 8;

export function checkDepth(depth: number): void {
  if (depth > MAX_DEPTH) throw new UserError(`it is nested more than ${MAX_DEPTH} levels deep`);
}
