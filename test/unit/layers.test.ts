import { expect, test } from "bun:test";
import { readFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";

const root = resolve(import.meta.dir, "../..");
const read = (file) => readFileSync(join(root, file), "utf8");
const layers = [...read("docs/architecture.md").matchAll(/^\| (`(?:agent|proto)\/[^|]*) \|/gm)].map(([, cell]) =>
  cell.match(/[a-z/.]+/g),
);
const layerOf = (file) => layers.findIndex((folders) => folders.some((folder) => file.startsWith(folder)));
const sources = ["proto/**/*.ts", "agent/*/**/*.ts"].flatMap((pattern) => [...new Bun.Glob(pattern).scanSync(root)]);

test("every folder of the source is in the architecture's table", () => {
  expect(sources.length).toBeGreaterThan(100);
  expect(sources.filter((file) => layerOf(file) < 0)).toEqual([]);
});

test("no folder imports from one below it", () => {
  const upward = sources.flatMap((file) =>
    [...read(file).matchAll(/(?:from |import\()"(\.[^"]+)"/g)]
      .map(([, path]) => join(dirname(file), path))
      .filter((target) => layerOf(target) > layerOf(file))
      .map((target) => `${file} imports ${target}`),
  );
  expect(upward).toEqual([]);
});

test("what decides does no I/O and reads no clock", () => {
  const pure = sources.filter((file) => /^agent\/(core|rules)\//.test(file));
  const impure = /from "node:|\/kube\/|Date\.now|new Date\(\)|performance\.|Math\.random|setTimeout|systemClock/;
  expect(pure.length).toBeGreaterThan(30);
  expect(pure.filter((file) => impure.test(read(file)))).toEqual([]);
});
