import { describe, expect, test } from "bun:test";
import * as fc from "fast-check";
import { isFatalToArgo } from "../../../../agent/engines/argo/progress-crash.ts";
import { parseProgress } from "../../../../agent/node/sources/progress/parse.ts";

const tail = (content: string | Uint8Array, cut = false) => ({ bytes: Buffer.from(content), cut });
const little = (text: string) => Buffer.from(text, "utf16le");
const big = (text: string) => little(text).swap16();
const BAR = " 30%|███▌      | 3/10 [00:03<00:07,  1.00it/s]";

function parse(content: string | Uint8Array, cut = false) {
  const { progress, cause } = parseProgress(tail(content, cut));
  return [progress, cause];
}

test.each([
  ["3/10\n", "3/10"],
  ["3/10", "3/10"],
  ["3/10\r\n", "3/10"],
  ["1/10\r2/10\r3/10\r", "3/10"],
  ["\ufeff3/10\r\n", "3/10"],
  ["\ufeff1/10\n\ufeff3/10\n", "3/10"],
  [" \t3 / 10 \n\n\n", "3/10"],
  ["3\u00a0/\u00a010", "3/10"],
  ["003/010", "3/10"],
  ["+3/10", "3/10"],
  ["0/1", "0/1"],
  ["starting\n9/10\n3/10\n", "3/10"],
  [`${"\0".repeat(11)}3/10\n`, "3/10"],
  ["1/10\n\0\0\0\x002/10\n\x003/10\n\0", "3/10"],
  ["\0\0\x003/9\0\0\0", "3/9"],
  ["2/10\u00003/10\u0000", "3/10"],
  ["30%", "30/100"],
  ["30.9 %\n", "30/100"],
  ["30,9%", "30/100"],
  ["12.5/100", "12/100"],
  ["9.99/10.0", "9/10"],
  ["100.00000000000001/100", "100/100"],
  ["1e-05/100", "0/100"],
  ["2.5e+06/1e+07", "2500000/10000000"],
  ["1/1000000000000", "1/1000000000000"],
  [BAR, "3/10"],
  ["cpu 90%, step 5/10", "5/10"],
  ["\r        275.00M  55%    2.50MB/s    0:00:55 (xfr#110, to-chk=130/240)", "55/100"],
  ["\r        500.00M  100%    2.50MB/s    0:00:40 (xfr#200, to-chk=40/240)", "100/100"],
  ["[ 37%] Building C object f3.c.o\n", "37/100"],
  ["scanning\n[0:02] 5.00%  100/2000 packs\r", "100/2000"],
  ["epoch 1/3: 1500 / 2000 files (75 %), eta 0:10", "1500/2000"],
  ["2030/01/05 copied 2/3, 66% at 12.5/20 MB", "2/3"],
  [`\r  0%|          | 0/10 [00:00<?, ?it/s]\r${BAR}`, "3/10"],
  ["Epoch 1/5:  33%|###3      | 100/300 [00:01<00:02, 99it/s, acc=7/8]\n", "100/300"],
  ["\n 30%|\x1b[32m███   \x1b[0m| 3/10 [00:03<00:07]\x1b[A\n\x1b[A", "3/10"],
  [" 30% 3/10 [00:03<00:07,  1.00it/s]", "3/10"],
  [" 41%|████      | 4.10M/10.0M [00:03<00:04, 1.30MB/s]", "4100000/10000000"],
])("%j is %s", (content, progress) => {
  expect(parse(content)).toEqual([progress, undefined]);
});

describe.each([
  ["little-endian", little],
  ["big-endian", big],
])("UTF-16, %s", (_name, encode) => {
  test.each(["3/10\r\n", "3/10", "1/10\r\n3/10\r\n", "1/10\n\ufeff3/10\n", BAR])("%j", (text) => {
    expect(parse(encode(`\ufeff${text}`))).toEqual(["3/10", undefined]);
    expect(parse(encode(text))).toEqual([undefined, expect.any(String)]);
  });

  test("the last good value stands before half a character", () => {
    expect(parseProgress(tail(encode("\ufeff3/10\r\n4").subarray(0, -1))).progress).toBe("3/10");
  });
});

test.each([
  ["50", "bare-number"],
  ["0.5\n", "bare-number"],
  ["42it [00:03, 13.9it/s]", "bare-number"],
  ["11/10", "over-total"],
  ["101%", "over-total"],
  ["1/102/10", "unreadable"],
  ["0/0", "zero-total"],
  ["0.2/0.5", "zero-total"],
  ["1/1000000000001", "too-large"],
  [`1/${"9".repeat(400)}`, "too-large"],
  ["-1/10", "unreadable"],
  ["3/\n", "unreadable"],
  ["/10\n", "unreadable"],
  ["retry 2/5", "unreadable"],
  ["cpu 90%, load 5/10", "unreadable"],
  ["50% on 2030/1/2", "unreadable"],
  ["at 0% of 0/0 files", "unreadable"],
  ["1,000/2,000", "unreadable"],
  [["1", "2", "3", "/9"].join("\0"), "unreadable"],
  ["NaN/10", "unreadable"],
  ["0x3/0x10", "unreadable"],
])("%j is %s", (content, cause) => {
  expect(parse(content)).toEqual([undefined, cause]);
});

test.each(["", "\n", " \r\n", "\ufeff", "3/", "\0\0\0\0"])("%j is no change", (content) => {
  expect(parse(content)).toEqual([undefined, undefined]);
});

test("the last good value stands before a bad or half-written line", () => {
  expect(parse("2/10\n3/10\ndone\n")).toEqual(["3/10", "unreadable"]);
  expect(parse("5/10\u00000\n")).toEqual(["5/10", "bare-number"]);
  expect(parse("3/10\n4/")).toEqual(["3/10", undefined]);
});

test("a line whose start is cut off is never read as a value", () => {
  expect(parse("3/100\n", true)).toEqual([undefined, "unreadable"]);
  expect(parse("3/100\ndone\n", true)).toEqual([undefined, "unreadable"]);
  expect(parse("3/100\n14/100\n", true)).toEqual(["14/100", undefined]);
  expect(parse(`${"\0".repeat(100)}14/100\n`, true)).toEqual(["14/100", undefined]);
});

test("whatever the bytes, only canonical N/M comes out", () => {
  const unit = fc.constantFrom(..."0019//%.,e-+ \n\r\0|k[");
  let values = 0;
  const property = fc.property(fc.oneof(fc.string({ unit }), fc.uint8Array()), (content) => {
    const [progress] = parse(content);
    if (!progress) return;
    values += 1;
    expect(progress).toMatch(/^(0|[1-9]\d{0,12})\/[1-9]\d{0,12}$/);
    const [done, total] = progress.split("/").map(Number);
    expect(done).toBeLessThanOrEqual(total);
  });
  fc.assert(property, { seed: 1, numRuns: 5000 });
  expect(values).toBeGreaterThan(0);
});

describe("Argo's executor", () => {
  test.each(["50", "30%\n", "0.5", "-0.5", "-0", "3/10\n4", "3/10\ndone\n \n", "\ufeff"])("dies of %j", (content) => {
    expect(isFatalToArgo(tail(content))).toBe(true);
  });

  test.each(["", " \n", "3/10\r\n", "\ufeff3/10", "11/10", "50\n3/10\n", "3/10\r50", " -5\n", BAR])(
    "survives %j",
    (content) => {
      expect(isFatalToArgo(tail(content))).toBe(false);
    },
  );

  test("dies of the NUL that follows a line ending in UTF-16", () => {
    expect(isFatalToArgo(tail(little("3/10\r\n")))).toBe(true);
    expect(isFatalToArgo(tail(little("3/10")))).toBe(false);
  });

  test("is not said to die of a line that was read only in part", () => {
    expect(isFatalToArgo(tail("xxxx\n", true))).toBe(false);
    expect(isFatalToArgo(tail("xxxx\n50", true))).toBe(true);
  });
});
