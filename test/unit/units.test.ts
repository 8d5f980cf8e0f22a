import { expect, test } from "bun:test";
import { formatSize, parseSize } from "../../agent/base/units.ts";

test.each([
  ["134217728", 2 ** 27],
  ["0", 0],
  ["+128Mi", 2 ** 27],
  ["1.5Gi", 1.5 * 2 ** 30],
  [".5Ki", 512],
  ["2.Ki", 2048],
  ["1Ti", 2 ** 40],
  ["1Pi", 2 ** 50],
  ["1Ei", 2 ** 60],
  ["1.1k", 1100],
  ["129M", 129e6],
  ["2T", 2e12],
  ["3P", 3e15],
  ["1E", 1e18],
  ["129e6", 129e6],
  ["1E+3", 1000],
  ["1500e-3", 2],
  // The API server writes 1.2Gi like this.
  ["1288490188800m", 1288490189],
  ["5000000u", 5],
  ["1n", 1],
  ["64 MiB", 2 ** 26],
])("the size %s is %d bytes", (text, bytes) => {
  expect(parseSize(text)).toBe(bytes);
});

test.each(["", "Mi", "-1Mi", "1K", "1ki", "1mB", "1e", "1e3Mi", "1,5Gi", "1.2.3", "0x10", "1e999"])(
  "%j is no size",
  (text) => expect(parseSize(text)).toBeUndefined(),
);

test.each(["64Ki", "128Mi", "1.5Gi", "1Ti"])("%s is printed as it was written", (text) => {
  expect(formatSize(parseSize(text))).toBe(text);
});
