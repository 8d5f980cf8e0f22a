import { expect } from "bun:test";

expect.extend({
  toLieWithin: (actual, low, high) => ({
    pass: typeof actual === "number" && actual >= low && actual <= high,
    message: () => `expected ${actual} to lie between ${low} and ${high}`,
  }),
});

/** Matches a number in a range, as a field of `toMatchObject` or `toEqual`. */
export const within = (low: number, high: number) => expect.toLieWithin(low, high);
export const near = (value: number) => within(0.9 * value, 1.1 * value);
