import { describe, expect, test } from "bun:test";
import { simulate } from "./raised-node.ts";

const DECLARED = { limit: 256, request: 256 };
/** An interpreter starts, and after three seconds grows to `peak`. */
const climbs = (peak, perSecond) => (ms) => Math.min(peak, 8 + (Math.max(0, ms - 3000) / 1000) * perSecond);
const stairs = (size, pauseMs, count) => (ms) => 8 + size * Math.min(count, Math.floor(ms / pauseMs));
const returnsIn = (resizes) => resizes.filter(({ request }) => request === 256).length;

describe("a step that needs more than its limit is saved, and keeps its raise", () => {
  test.each([0.2, 1, 3, 20, 100, 200, 400])("at %p MiB a second", (rate) => {
    const { diedAtMs, resizes } = simulate(climbs(300, rate), { seconds: 20 + 300 / rate });
    expect([diedAtMs, returnsIn(resizes)]).toEqual([undefined, 0]);
  });

  const cases = [5, 20, 40, 70, 110].flatMap((size) => [1, 5, 30].map((pause) => [size, pause]));
  test.each(cases)("in stairs of %d MiB, %d s apart", (size, pause) => {
    const count = Math.ceil(300 / size);
    const { diedAtMs, resizes } = simulate(stairs(size, pause * 1000, count), { seconds: pause * count + 10 });
    expect([diedAtMs, returnsIn(resizes)]).toEqual([undefined, 0]);
  });

  test("in stairs, although the agent restarts in the last pause", () => {
    expect(simulate(stairs(70, 10_000, 4), { restartsAtMs: 32_000 }).diedAtMs).toBeUndefined();
  });

  test("after it has given an earlier raise back", () => {
    const { diedAtMs, resizes } = simulate((ms) =>
      ms < 20_000 ? climbs(200, 200)(ms) : 192 + climbs(200, 50)(ms - 20_000),
    );
    expect([diedAtMs, returnsIn(resizes)]).toEqual([undefined, 1]);
  });

  test("when it passes its limit in waves", () => {
    const { diedAtMs, resizes } = simulate((ms) => climbs(350, 100)(ms % 15_000) * Number(ms % 15_000 < 8000), {
      seconds: 120,
    });
    expect([diedAtMs, returnsIn(resizes)]).toEqual([undefined, 1]);
  });
});

describe("a step that stays within its limit ends up with what it declared", () => {
  test.each([
    [115, 1000],
    [215, 1000],
    [215, 20],
    [245, 50],
  ])("within 5 s of reaching %d MiB at %d MiB a second", (peak, rate) => {
    const { resizes, spec, rig } = simulate(climbs(peak, rate * (peak < 128 ? 0.4 : 1)));
    expect([resizes.length, spec]).toEqual([2, DECLARED]);
    expect(resizes[1].ms).toBeLessThan(3000 + (peak / rate) * 1000 + 5000);
    expect(rig.findings("a")[0].cause).toBe("returned");
  });

  test("once it has missed a stair", () => {
    const { resizes, spec } = simulate(stairs(70, 4000, 3));
    expect([resizes.map(({ ms }) => Math.round(ms / 1000)), spec]).toEqual([[8, 19], DECLARED]);
  });

  test("although the agent restarts meanwhile", () => {
    const { resizes, spec } = simulate(climbs(215, 1000), { restartsAtMs: 4000 });
    expect([resizes.length, spec]).toEqual([2, DECLARED]);
  });

  test.each([1000, 4000, 12_000])("though its garbage collector makes a wave every %d ms", (periodMs) => {
    const { resizes, spec } = simulate((ms) => 60 + Math.min(160, (ms % periodMs) / 5), { seconds: 300 });
    expect([resizes.length <= 4, spec]).toEqual([true, DECLARED]);
  });

  test.each([
    ["that is already near its limit when the agent starts", () => 240, { restartsAtMs: 0 }],
    ["that creeps to 85%", climbs(218, 0.5), { seconds: 500 }],
    ["that takes 70% at once", (ms) => (ms < 3000 ? 8 : 180), {}],
    ["that climbs in stairs to under half", stairs(38, 2000, 3), {}],
  ])("and one %s is never raised", (_, heldAt, options) => {
    expect(simulate(heldAt, options).resizes).toEqual([]);
  });
});

describe("page cache above the declared limit", () => {
  const cache = (ms) => (ms > 4000 && ms < 30_000 ? 200 : 0);
  const sizes = ({ resizes }) => resizes.slice(1).map(({ request, limit }) => [request, limit]);

  test("keeps the limit up while it lasts, but not the request", () => {
    expect(sizes(simulate(climbs(215, 20), { cache: (ms) => cache(ms - 10_000) }))).toEqual([
      [256, 512],
      [256, 256],
    ]);
  });

  test("keeps both up in a Guaranteed pod, whose class may not change", () => {
    const result = simulate(climbs(215, 1000), { cache, ofPod: { isGuaranteed: true } });
    expect([sizes(result), result.resizes[1].ms >= 30_000]).toEqual([[[256, 256]], true]);
  });

  test("that comes just as the limit is lowered leaves no resize waiting at the kubelet", () => {
    const returnedAt = simulate(climbs(215, 20)).resizes[1].ms;
    expect(sizes(simulate(climbs(215, 20), { cache: (ms) => (ms > returnedAt ? 200 : 0) }))).toEqual([
      [256, 256],
      [256, 512],
    ]);
  });
});

test.each([
  [
    "a cache that fills 85% of any limit",
    "filled-its-raise",
    () => {
      let held = 8;
      return (_, limit) => (held += Number(held < 0.85 * limit));
    },
  ],
  [
    "a step that pauses near its first raised limit",
    "raised",
    () => (ms) => (ms < 30_000 ? Math.min(203, ms / 50) : Math.min(300, 203 + (ms - 30_000) / 50)),
  ],
  ["a step that needs three times its limit", "raised", () => climbs(385, 20)],
])("%s is reported as %s", (_, cause, program) => {
  expect(simulate(program(), { limit: 128 }).rig.findings("a")[0].cause).toBe(cause);
});
