import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { decodeFrames, encodeFrame } from "../../../agent/node/journal/frame.ts";

const SEEDED = { seed: 5, numRuns: 500 };

const records = fc
  .array(fc.record({ at: fc.nat(), key: fc.string({ unit: "grapheme", maxLength: 80 }) }), { minLength: 1 })
  .map((list) => list.map((one, seq) => ({ run: 1.9e12, seq, time: 1.9e12, kind: "reported", uid: "u", ...one })));

/** Each record, and where its frame lies. */
function lay(list) {
  const frames = list.map(encodeFrame);
  let end = 0;
  const spans = frames.map((frame, index) => {
    end += frame.length;
    return { record: list[index], from: end - frame.length, to: end };
  });
  return { bytes: Buffer.concat(frames), spans };
}

const outside = (spans, from, to) => spans.filter((s) => s.to <= from || s.from >= to).map((s) => s.record);

const THREE = [0, 1, 2].map((seq) => ({ run: 1, seq, at: seq, time: seq, kind: "gone", uid: `pod-${seq}` }));

test("an undamaged file is read whole, with nothing skipped", () => {
  const property = fc.property(records, (list) => {
    const { bytes, spans } = lay(list);
    const offsets = spans.map(({ from }) => from);
    expect(decodeFrames(bytes)).toEqual({ records: list, offsets, damagedBytes: 0, newer: 0, end: bytes.length });
  });
  fc.assert(property, SEEDED);
});

test("a file cut at any byte, and then appended to, loses only the torn record", () => {
  const property = fc.property(records, fc.nat(), (list, n) => {
    const { bytes, spans } = lay(list);
    const cut = n % bytes.length;
    const before = outside(spans, cut, Infinity);
    expect(decodeFrames(bytes.subarray(0, cut)).records).toEqual(before);
    expect(decodeFrames(Buffer.concat([bytes.subarray(0, cut), lay(THREE).bytes])).records).toEqual([
      ...before,
      ...THREE,
    ]);
  });
  fc.assert(property, SEEDED);
});

test("bytes changed anywhere lose only the records that they touch", () => {
  const masks = fc.array(fc.integer({ min: 1, max: 255 }), { minLength: 1, maxLength: 200, size: "medium" });
  const property = fc.property(records, fc.nat(), masks, (list, n, mask) => {
    const { bytes, spans } = lay(list);
    const from = n % bytes.length;
    for (const [offset, bits] of mask.entries()) bytes[from + offset] ^= bits;
    const decoded = decodeFrames(bytes);
    expect(decoded.records).toEqual(outside(spans, from, from + mask.length));
    expect(decoded.damagedBytes).toBeGreaterThan(0);
  });
  fc.assert(property, SEEDED);
});

test("junk put between two records loses neither", () => {
  const property = fc.property(
    records,
    fc.nat(),
    fc.uint8Array({ maxLength: 64 }),
    fc.boolean(),
    (list, n, junk, magic) => {
      const { bytes, spans } = lay(list);
      const at = spans[n % spans.length].from;
      const parts = [bytes.subarray(0, at), bytes.subarray(0, magic ? 3 : 0), junk, bytes.subarray(at)];
      expect(decodeFrames(Buffer.concat(parts)).records).toEqual(list);
    },
  );
  fc.assert(property, SEEDED);
});

test("every single bit of a file is covered", () => {
  const { bytes, spans } = lay(THREE);
  for (let bit = 0; bit < bytes.length * 8; bit++) {
    const copy = Buffer.from(bytes);
    copy[bit >> 3] ^= 1 << (bit & 7);
    expect(decodeFrames(copy).records).toEqual(outside(spans, bit >> 3, (bit >> 3) + 1));
  }
});

test("a later version's frame is counted, not misread", () => {
  const frame = encodeFrame(THREE[0]);
  frame[7] = 2;
  frame.writeUInt32BE(Bun.hash.crc32(frame.subarray(7)), 3);
  const decoded = decodeFrames(Buffer.concat([frame, encodeFrame(THREE[1])]));
  expect(decoded).toMatchObject({ records: [THREE[1]], newer: 1, damagedBytes: 0 });
});

test("an absent field is left out, so that any MessagePack reader will do", () => {
  expect(encodeFrame({ ...THREE[0], extra: undefined })).toEqual(encodeFrame(THREE[0]));
});
