import { readdirSync } from "node:fs";
import { join } from "node:path";

export const LANES = ["notable", "routine"] as const;
export type LaneName = (typeof LANES)[number];

const SEGMENT_NAME = /^(notable|routine)-(\d{10})\.swj$/;

export function journalDir(stateDir: string): string {
  return join(stateDir, "journal");
}

export function isSegmentName(name: string): boolean {
  return SEGMENT_NAME.test(name);
}

export function segmentPath(dir: string, lane: LaneName, number: number): string {
  return join(dir, `${lane}-${String(number).padStart(10, "0")}.swj`);
}

/** The numbers of a lane's files, oldest first. */
export function listSegments(dir: string, lane: LaneName): number[] {
  return readdirSync(dir)
    .map((name) => SEGMENT_NAME.exec(name))
    .flatMap((match) => (match?.[1] === lane ? Number(match[2]) : []))
    .sort((a, b) => a - b);
}
