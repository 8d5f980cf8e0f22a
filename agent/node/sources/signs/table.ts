import { closeSync, openSync, readSync } from "node:fs";
import { orUndefined } from "../../../base/errors.ts";

/** Some hundreds of sockets, or two thousand locks. */
const MOST_BYTES = 128 * 1024;

/** The first rows of a table in `/proc`, which a workload can make as long as it likes. */
export function readTable(file: string): string[] {
  const fd = orUndefined(() => openSync(file, "r"));
  if (fd === undefined) return [];
  const buffer = Buffer.allocUnsafe(MOST_BYTES);
  let length = 0;
  for (let read = 1; read > 0 && length < buffer.length; length += read)
    read = orUndefined(() => readSync(fd, buffer, length, buffer.length - length, null)) ?? 0;
  closeSync(fd);
  return buffer.toString("latin1", 0, length).split("\n").slice(0, -1);
}
