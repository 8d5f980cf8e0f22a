import { readFileSync } from "node:fs";
import { join } from "node:path";
import * as fc from "fast-check";

export const FIXTURES = join(import.meta.dir, "../../fixtures");

export const listFixtures = (pattern: string) => [...new Bun.Glob(pattern).scanSync(FIXTURES)].sort();
export const readFixtures = (pattern: string) =>
  listFixtures(pattern).map((path) => readFileSync(join(FIXTURES, path), "utf8"));

export const pick = <T>(values: T[]) => fc.noBias(fc.nat(values.length - 1)).map((at) => values[at]);

const CONTROLS = [
  "\r",
  "\n",
  "\r\n",
  "\t",
  "\0",
  "\b",
  "\x07",
  "\x1b",
  "\x1b[",
  "\x1b[31m",
  "\x1b[A",
  "\x1b]0;x\x07",
  "\x9b",
];
const UNICODE = ["\u202e", "\u2028", "\ufeff", "\u200b", "\ud83d", "😀", "é", "━", "٣"];
const NUMBERS = ["0", "1", "-1", "100", "101", "1e999", "0.5", "1,000", "9".repeat(13), "9".repeat(400)];
const WORDS = ["__proto__", "constructor", "$&", "$1", "a", "A", ": ", '\\"', "://", ...` "'\\/%()[]{}=:,.-@#|<>`];
export const oddity = pick([...CONTROLS, ...UNICODE, ...NUMBERS, ...WORDS]);

const place = fc.noBias(fc.nat(1000));
const toIndex = (text: string, permille: number) => Math.round((text.length * permille) / 1000);

/**
 * Real samples, cut, spliced and given odd characters. One in eight has a piece repeated up to `longest` characters,
 * where a pattern that is not linear would take minutes.
 */
export function mutated(samples: string[], longest: number): fc.Arbitrary<string> {
  const sample = pick([...new Set(samples)]);
  const piece = fc.tuple(sample, place, fc.nat(60)).map(([text, at, length]) => text.substr(toIndex(text, at), length));
  const edit = fc.tuple(place, pick([0, 0, 1, 5, 40, Infinity]), fc.oneof(oddity, oddity, piece, fc.constant("")));
  const edited = fc.tuple(sample, fc.array(edit, { maxLength: 4 })).map(([original, edits]) =>
    edits.reduce((text, [at, cut, insert]) => {
      const index = toIndex(text, at);
      return text.slice(0, index) + insert + text.slice(index + cut);
    }, original),
  );
  const pumped = fc
    .tuple(edited, place, pick([1, 1, 2, 4, 12, 40, Infinity]), fc.boolean(), fc.noBias(fc.boolean()))
    .map(([text, at, length, fromStart, keepsEnd]) => {
      const index = toIndex(text, at);
      const unit = text.slice(fromStart && length === Infinity ? 0 : Math.max(0, index - length), index) || " ";
      return text.slice(0, index) + unit.repeat(longest / unit.length) + (keepsEnd ? text.slice(index) : "");
    });
  return fc.oneof({ arbitrary: edited, weight: 7 }, { arbitrary: pumped, weight: 1 });
}

/** Each string or number in a JSON value, with what holds it. */
export function listLeaves(value: object): { holder: object; key: string; value: string | number }[] {
  return Object.entries(value ?? {}).flatMap(([key, each]) =>
    typeof each === "object" ? listLeaves(each) : { holder: value, key, value: each },
  );
}
