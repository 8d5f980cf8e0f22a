import { writeSync } from "node:fs";
import pino from "pino";
import type { Config } from "../../proto/config.ts";
import type { PodSnapshot } from "../../proto/snapshot.ts";
import { type Clock, MINUTE } from "../base/clock.ts";
import { readableLine } from "./readable-line.ts";

export type Level = Config["logLevel"];
export type Fields = Record<string, string | number | boolean | undefined>;

const FOLD_MS = 5 * MINUTE;
const MAX_FOLDED = 500;

export function podFields({ namespace, name, uid, owner }: PodSnapshot): Fields {
  return { namespace, pod: name, uid, owner: owner && `${owner.kind}/${owner.name}` };
}

/** JSON for a collector, or plain lines for a person at a terminal. */
export function standardOutput(isTerminal: boolean, colour: boolean): pino.DestinationStream {
  if (!isTerminal) return pino.destination({ fd: 1, sync: true });
  return { write: (line) => void writeSync(1, `${readableLine(JSON.parse(line), colour)}\n`) };
}

/** Fields first, then a fixed message. A line that repeats is held back, and its next printing says how often. */
export class Log {
  private readonly logger: pino.Logger;
  private readonly folded = new Map<string, { at: number; repeats: number }>();

  constructor(
    private readonly clock: Clock,
    options: { node: string; level: Level; output: pino.DestinationStream },
  ) {
    const { node, level, output } = options;
    const timestamp = (): string => `,"time":"${new Date(clock.wall()).toISOString()}"`;
    this.logger = pino(
      { level, base: { node }, timestamp, formatters: { level: (name) => ({ level: name }) } },
      output,
    );
  }

  /** `sameAs` says which lines are repeats, where that is not those with equal fields. */
  write(level: Level, fields: Fields, message: string, sameAs?: string): void {
    if (!this.logger.isLevelEnabled(level)) return;
    const key = `${message} ${sameAs ?? JSON.stringify(fields)}`;
    const at = this.clock.now();
    const before = this.folded.get(key);
    if (before && at - before.at < FOLD_MS) {
      before.repeats += 1;
      return;
    }
    this.folded.delete(key);
    this.folded.set(key, { at, repeats: 0 });
    for (const [stalest, entry] of this.folded) {
      if (this.folded.size <= MAX_FOLDED && (entry.repeats > 0 || at - entry.at < FOLD_MS)) break;
      this.folded.delete(stalest);
    }
    this.logger[level]({ ...fields, repeats: before?.repeats || undefined }, message);
  }
}
