import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { keepPacked } from "../../agent/base/packed.ts";

test("what is kept packed comes back whole, in any order and between further writes", async () => {
  const values = await fc.sample(fc.record({ text: fc.string({ unit: "binary" }), list: fc.array(fc.integer()) }), {
    seed: 1,
    numRuns: 300,
  });
  const keep = keepPacked();
  const kept = [];
  for (const [place, value] of values.entries()) {
    // Enough for many more blocks than stay open.
    kept.push(keep({ ...value, bulk: `${place}\n`.repeat(place % 50 === 0 ? 60_000 : 2000) }));
    const earlier = (place * 7919) % kept.length;
    expect(kept[earlier]()).toMatchObject(values[earlier]);
  }
  expect(kept.toReversed().map((read) => read().bulk.split("\n")[0])).toEqual(
    values.map((_, place) => `${place}`).reverse(),
  );
});
