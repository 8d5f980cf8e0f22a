import { UserError } from "../base/errors.ts";
import { clean } from "../base/text.ts";
import { MOST_LINES } from "../cluster/log-tail.ts";

export function parseTail(text: string): number {
  if (/^[1-9]\d*$/.test(text) && Number(text) <= MOST_LINES) return Number(text);
  throw new UserError(
    `--tail takes a number from 1 to ${MOST_LINES}, not "${clean(text)}"; kubectl logs has the whole log`,
  );
}
