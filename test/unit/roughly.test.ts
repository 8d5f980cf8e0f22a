import { expect, test } from "bun:test";
import { formatSeconds } from "../../agent/base/units.ts";

test.each([
  [0, "0s"],
  [0.2, "1s"],
  [61, "1m1s"],
  [3605, "1h"],
  [3725, "1h2m"],
  [86_410, "1d"],
  [87_000, "1d"],
  [90_061, "1d1h"],
])("%d seconds are %s: the largest unit, and the one next to it", (seconds, text) => {
  expect(formatSeconds(seconds)).toBe(text);
});
