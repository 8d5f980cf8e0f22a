import { expect, test } from "bun:test";
import { findRise, findSlowBound } from "../../../agent/runs/compare/statistics.ts";

const TRIALS = 4000;

function seeded(seed) {
  let drawn = 0;
  const uniform = () => (Bun.hash.xxHash32(`${seed} ${drawn++}`) + 0.5) / 2 ** 32;
  return { uniform, normal: () => Math.sqrt(-2 * Math.log(uniform())) * Math.cos(2 * Math.PI * uniform()) };
}

const tens = (seconds) => Math.ceil(seconds / 10) * 10;
/** Each with the factor by which a run must be slower to be caught nine times in ten, after five runs and after thirty. */
const STEADY = {
  "normal, by 3%": [({ normal }) => 3600 * (1 + 0.03 * normal()), 1.3, 1.3],
  "normal, by 10%": [({ normal }) => 600 * (1 + 0.1 * normal()), 2, 1.5],
  "normal, by 20%": [({ normal }) => 600 * Math.max(0.1, 1 + 0.2 * normal()), 4, 2.5],
  "log-normal, narrow": [({ normal }) => 300 * Math.exp(0.15 * normal()), 3, 2],
  "log-normal, wide": [({ normal }) => 300 * Math.exp(0.6 * normal()), 50, 12],
  "with an exponential tail": [({ uniform }) => 300 - 60 * Math.log(uniform()), 3, 2],
  "a few whole seconds": [({ normal }) => Math.max(1, 4 + normal()), 8, 7],
  "mostly the same 10 s": [({ normal }) => tens(27 + 3 * normal()), 2.5, 2],
  "in steps of 10 s": [({ normal }) => tens(90 + 10 * normal()), 2, 1.6],
  "in steps of 10 s, give or take one": [({ normal, uniform }) => tens(37 + 3 * normal()) + 2 * uniform() - 1, 2.5, 2],
};

function shareCalledSlow(draw, count, factor) {
  const random = seeded(count);
  const next = (scale = 1) => Math.round(draw(random) * scale);
  const trials = Array.from(
    { length: TRIALS },
    () => next(factor) > findSlowBound(Array.from({ length: count }, () => next())),
  );
  return trials.filter(Boolean).length / TRIALS;
}

test.each(Object.entries(STEADY))(
  "%s: at most 1 in 20 is called slow, and real slowness is",
  (_, [draw, five, thirty]) => {
    for (const count of [5, 6, 10, 30]) expect(shareCalledSlow(draw, count, 1)).toBeLessThanOrEqual(0.05);
    expect(shareCalledSlow(draw, 5, five)).toBeGreaterThan(0.9);
    expect(shareCalledSlow(draw, 30, thirty)).toBeGreaterThan(0.9);
  },
);

test("one run with a cold pull does not hide a slow one", () => {
  expect(findSlowBound([95, 30, 31, 30, 32])).toBeLessThan(60);
});

test("scatter is seldom taken for a rise, and one step up is not", () => {
  const { normal } = seeded(1);
  const share = (count, level) =>
    Array.from({ length: TRIALS }, () =>
      findRise(Array.from({ length: count }, (_, n) => level(n) + 2 * normal())),
    ).filter(Boolean).length / TRIALS;
  for (const count of [5, 10]) {
    expect(share(count, () => 100)).toBeLessThan(0.02);
    expect(share(count, (n) => (n < count / 2 ? 100 : 200))).toBeLessThan(0.02);
    expect(share(count, (n) => 100 + 10 * n)).toBeGreaterThan(0.95);
  }
});
