import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { listReader } from "../../../agent/kube/list-reader.ts";
import { podObject, runs } from "../rules/objects.ts";
import { ok } from "./fake-sinks.ts";
import { liveAgents } from "./live-agent.ts";

const liveAgent = liveAgents();

function* chunksOf(text, size) {
  const bytes = Buffer.from(text);
  for (let at = 0; at < bytes.length; at += size) yield bytes.subarray(at, at + size);
}
const read = (chunks, reduce = (item) => item) => listReader(reduce)({ body: chunks });

test("a list is read as JSON.parse reads it, wherever its chunks end", async () => {
  const tricky = fc.constantFrom('"items":[', "]}", '\\"},{', "é€😀", "\u0001");
  const item = fc.record({ items: fc.array(tricky), value: fc.jsonValue({ stringUnit: "grapheme", maxDepth: 3 }) });
  const shapes = [fc.array(item), fc.integer({ min: 1, max: 200 }), fc.boolean(), fc.constantFrom(0, 2)];
  const property = fc.asyncProperty(...shapes, async (items, size, itemsFirst, indent) => {
    const metadata = { resourceVersion: "7" };
    const text = JSON.stringify(itemsFirst ? { items, metadata } : { metadata, items }, null, indent);
    expect(await read(chunksOf(`${text}\n`, size))).toEqual(JSON.parse(text));
  });
  await fc.assert(property, { seed: 3, numRuns: 300 });
});

test("null items are none", async () => {
  expect((await read(chunksOf('{"metadata":{},"items":null}', 5))).items).toEqual([]);
});

test("a list that is cut short, at any byte, is an error", async () => {
  const text = '{"metadata":{},"items":[{"a":1},{"b":[2]}]}';
  for (let end = 0; end < text.length; end++) await expect(read(chunksOf(text.slice(0, end), 7))).rejects.toThrow();
});

test("each item is reduced before the list has gone much further", async () => {
  let sentBytes = 0;
  const counted = chunksOf(JSON.stringify({ items: Array(100).fill({ script: "x".repeat(60_000) }) }), 16_384).map(
    (chunk) => {
      sentBytes += chunk.length;
      return chunk;
    },
  );
  const { items } = await read(counted, () => sentBytes);
  expect(items).toHaveLength(100);
  expect(Math.max(...items.map((bytes, index) => bytes - index * 60_000))).toBeLessThan(3 * 60_000);
});

test("listed pods reach the rules oldest first", async () => {
  const pod = (uid, creationTimestamp) =>
    podObject({ containers: [runs("main")], metadata: { creationTimestamp } }, undefined, uid);
  const items = [pod("new", "2030-01-02T00:00:00Z"), pod("old", "2030-01-01T00:00:00Z")];
  const { agent } = await liveAgent(({ verb, resource }) =>
    verb === "list" && resource.plural === "pods" ? ok({ metadata: {}, items }) : undefined,
  );
  expect([...agent().evaluator.node.pods.keys()]).toEqual(["old", "new"]);
});
