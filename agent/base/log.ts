import { writeSync } from "node:fs";
import pino from "pino";
import type { Config } from "../../proto/config.ts";
import type { PodSnapshot } from "../../proto/snapshot.ts";
import { Alarm, type Clock, MINUTE } from "./clock.ts";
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
  /** By topic, the latest line that was held back as a repeat and must still be printed. */
  private readonly owed = new Map<string, { key: string; print(): void }>();
  private readonly alarm: Alarm;

  constructor(
    private readonly clock: Clock,
    options: { node?: string; level: Level; output: pino.DestinationStream },
  ) {
    const { node, level, output } = options;
    this.alarm = new Alarm(clock, () => this.settle());
    const timestamp = (): string => `,"time":"${new Date(clock.wall()).toISOString()}"`;
    this.logger = pino(
      { level, base: { node }, timestamp, formatters: { level: (name) => ({ level: name }) } },
      output,
    );
  }

  /** `sameAs` says which lines are repeats, where that is not those with equal fields. */
  write(level: Level, fields: Fields, message: string, sameAs?: string): void {
    if (this.logger.isLevelEnabled(level)) this.fold(level, fields, message, keyOf(fields, message, sameAs));
  }

  /** For a line that never repeats, and so need not be remembered. */
  writeOnce(level: Level, fields: object, message: string): void {
    this.logger[level](fields, message);
  }

  /**
   * Logs a state that comes and goes. The latest line is always printed in the end, even if it is a repeat. Otherwise
   * the log could end at "recovered" while the fault is back.
   */
  writeState(topic: string, level: Level, fields: Fields, message: string, sameAs?: string): void {
    this.owed.delete(topic);
    const key = keyOf(fields, message, sameAs);
    if (!this.logger.isLevelEnabled(level) || this.fold(level, fields, message, key)) return;
    if (this.owed.size < MAX_FOLDED)
      this.owed.set(topic, { key, print: () => this.print(level, fields, message, key) });
    this.alarm.by(this.mutedUntil(key));
  }

  /** Returns whether the line was printed. */
  private fold(level: Level, fields: Fields, message: string, key: string): boolean {
    const before = this.folded.get(key);
    const isMuted = this.clock.now() < this.mutedUntil(key);
    if (before && isMuted) before.repeats += 1;
    else this.print(level, fields, message, key);
    return !isMuted;
  }

  private print(level: Level, fields: Fields, message: string, key: string): void {
    const at = this.clock.now();
    const before = this.folded.get(key);
    this.folded.delete(key);
    this.folded.set(key, { at, repeats: 0 });
    for (const [stalest, entry] of this.folded) {
      if (this.folded.size <= MAX_FOLDED && (entry.repeats > 0 || at - entry.at < FOLD_MS)) break;
      this.folded.delete(stalest);
    }
    this.logger[level]({ ...fields, repeats: before?.repeats || undefined }, message);
  }

  private settle(): void {
    for (const [topic, { key, print }] of this.owed) {
      if (this.clock.now() < this.mutedUntil(key)) {
        this.alarm.by(this.mutedUntil(key));
      } else {
        this.owed.delete(topic);
        print();
      }
    }
  }

  private mutedUntil(key: string): number {
    return (this.folded.get(key)?.at ?? -Infinity) + FOLD_MS;
  }
}

function keyOf(fields: Fields, message: string, sameAs: string | undefined): string {
  return `${message} ${sameAs ?? JSON.stringify(fields)}`;
}
