import { expect, test } from "bun:test";
import { doubling, jitter } from "../../agent/base/backoff.ts";

test("a delay doubles up to its cap, however many failures there are", () => {
  const delays = [0, 1, 2, 3, 6, 5000].map((failures) => doubling(failures, 1000, 30_000));
  expect(delays).toEqual([1000, 1000, 2000, 4000, 30_000, 30_000]);
});

test("agents that fail together return spread over the second half of the delay", () => {
  const seconds = Array.from({ length: 2000 }, () => Math.round(jitter(10_000) / 1000));
  expect([...new Set(seconds)].sort((a, b) => a - b)).toEqual([5, 6, 7, 8, 9, 10]);
});
