import { expect, test } from "bun:test";
import { addTraffic } from "../../../agent/node/sources/usage/disk-traffic.ts";

test.each([
  ["two disks", "8:0 Read 100\n8:16 Read 20", 120],
  ["LVM on dm-crypt on a disk, beside another disk", "253:1 Read 100\n253:0 Read 100\n8:0 Read 100\n8:16 Read 20", 120],
  ["a layer that the disk does not charge to the cgroup", "253:0 Read 100\n8:0 Read 4", 100],
])("traffic on %s counts once", (_, text, bytes) => {
  expect(addTraffic(text, /(\d+:\d+) Read (\d+)/g, (device) => device.startsWith("253:"))).toBe(bytes);
});
