import assert from "node:assert/strict";
import * as fc from "fast-check";
import { excerptLog } from "../../../agent/model/log/excerpt.ts";
import { keepText } from "../../../agent/model/log/kept-text.ts";
import { findLatestOutput } from "../../../agent/model/log/latest-output.ts";
import { LogProgress } from "../../../agent/model/progress/log-progress.ts";
import { parseRecords } from "../../../agent/node/sources/logs/log-file.ts";
import { parseProgress } from "../../../agent/node/sources/progress/parse.ts";
import { toGist } from "../../../agent/node/sources/signs/gist.ts";
import { LOG_TEXT_BYTES } from "../../../proto/history.ts";
import { assertFraction, assertPrintable, target } from "./target.ts";
import { mutated, pick, readFixtures } from "./texts.ts";

/** What the agent reads of a log. */
const LONGEST = 256 * 1024;
const TIME = "2030-01-01T00:00:00.123456789Z";

const splitUp = (texts: string[]) => texts.flatMap((text) => text.split(/[\r\n]+/));
const [errors, bars] = [readFixtures("logs/*.txt"), readFixtures("progress/**/*.txt")];
const errorLog = fc.oneof(mutated(errors, LONGEST), mutated(splitUp(errors), LONGEST));
const barLog = fc.oneof(mutated(bars, LONGEST), mutated(splitUp(bars), LONGEST));
const progressFile = fc.oneof(
  barLog,
  mutated(["3/10\n", "42.5 %", "1e3 / 2e3\r\n", "7,5/10", "12\n", "3/10 (30%)"], LONGEST),
);

const written = fc.record({
  stream: pick(["stdout", "stderr"]),
  text: mutated(splitUp(errors), 2000).map((text) => text.replaceAll("\n", "")),
  tag: pick(["F", "F", "P"]),
});

/** What each stream's program wrote, as lines. */
function joinParts(records) {
  const streams = Object.values(Object.groupBy(records, ({ stream }) => stream));
  const texts = streams.map((parts) => parts.map(({ text, tag }) => (tag === "F" ? `${text}\n` : text)).join(""));
  return texts.flatMap((text) => text.split("\n"));
}

export const LOG_TARGETS = {
  "the runtime's log records": target(
    fc.tuple(fc.array(written, { maxLength: 12 }), fc.nat(), errorLog),
    ([records, cut, junk]) => {
      const file = records.map(({ stream, tag, text }) => `${TIME} ${stream} ${tag} ${text}\n`).join("");
      const lines = joinParts(records).filter(Boolean);
      assert.deepEqual(parseRecords(file, false).filter(Boolean).sort(), lines.sort());
      // A line's end without its start could be a secret without its name.
      for (const line of parseRecords(file.slice(cut % (file.length + 1)), true).filter(Boolean))
        assert.ok(
          lines.some((whole) => whole === line || (line.startsWith("\r") && whole.endsWith(line))),
          line,
        );
      parseRecords(junk, false);
    },
  ),

  "error lines": target(errorLog, (log) => {
    const { tail, errorsAbove, complaint } = excerptLog(log);
    assertPrintable([...tail, ...errorsAbove, complaint?.path], 402);
    assert.ok(tail.length <= 10 && errorsAbove.length <= 30);
    const { text, errorLines = 0 } = keepText(log.split("\n"), false);
    assertPrintable(text.split("\n"), 1600);
    assert.ok(Buffer.byteLength(text) <= LOG_TEXT_BYTES && errorLines <= text.split("\n").length);
  }),

  "progress in a log": target(fc.array(barLog, { minLength: 1, maxLength: 3 }), (logs) => {
    const progress = new LogProgress();
    for (const log of logs) {
      progress.add(log.split("\n"));
      for (const value of [progress.value, progress.lastValue]) assertFraction(value);
    }
    const latest = findLatestOutput("main", logs[0].replace(/^/gm, `${TIME} `));
    assertFraction(latest.progress);
    assertPrintable([latest.line], 401);
    toGist(logs[0], Date.parse(TIME));
  }),

  "a progress file": target(
    fc.tuple(progressFile, pick(["utf8", "utf8", "utf16le", "latin1"] as const), fc.boolean()),
    ([text, encoding, cut]) => {
      const bytes = Buffer.from(encoding === "utf16le" ? `\ufeff${text}` : text, encoding);
      assertFraction(parseProgress({ bytes, cut }).progress);
    },
  ),
};
