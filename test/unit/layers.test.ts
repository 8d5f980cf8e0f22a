import { expect, test } from "bun:test";
import { cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { DECLARATIONS, KINDS } from "../../agent/engines/catalog.ts";
import { ENGINES } from "../../agent/engines/index.ts";

const root = resolve(import.meta.dir, "../..");
const read = (file) => readFileSync(join(root, file), "utf8");
/** Each may import only from those before it. */
const layers = [
  "proto/",
  ...["base", "model", "sizing", "rules", "engines", "runs", "manifests", "config", "kube", "cluster"].map(
    (name) => `agent/${name}/`,
  ),
  ...["core", "sinks", "sources", "actions", "engines"].map((name) => `agent/node/${name}/`),
  "agent/node/catalog.ts",
  "agent/node/journal/",
  "agent/node/",
  "agent/recorder/store/",
  "agent/recorder/",
  "agent/cli/",
  "agent/main.ts",
];
const PURE = ["model", "sizing", "rules", "engines", "runs", "manifests", "node/core"];
const layerOf = (file) => layers.findIndex((path) => file.startsWith(path));
const sources = ["proto/**/*.ts", "agent/**/*.{ts,tsx}"].flatMap((pattern) => [
  ...new Bun.Glob(pattern).scanSync(root),
]);
const importsOf = (file) =>
  [...read(file).matchAll(/(?:from |import\()"(\.[^"]+)"/g)].map(([, path]) => join(dirname(file), path));
const matches = (files, pattern) =>
  files.flatMap(
    (file) =>
      read(file)
        .match(pattern)
        ?.map((word) => `${file}: ${word}`) ?? [],
  );

test("every file of the source is in a layer", () => {
  expect(sources.length).toBeGreaterThan(100);
  expect(sources.filter((file) => layerOf(file) < 0)).toEqual([]);
});

test("no folder imports from one below it", () => {
  const upward = sources.flatMap((file) =>
    importsOf(file)
      .filter((target) => layerOf(target) > layerOf(file))
      .map((target) => `${file} imports ${target}`),
  );
  expect(upward).toEqual([]);
});

test("the recorder imports nothing of the node's agent", () => {
  const imported = sources.filter((file) => file.startsWith("agent/recorder/")).flatMap(importsOf);
  expect(imported.length).toBeGreaterThan(10);
  expect(imported.filter((file) => file.startsWith("agent/node/"))).toEqual([]);
});

test("no files import each other in a circle, even for their types", () => {
  const left = new Map(sources.map((file) => [file, importsOf(file)]));
  for (let size = 0; size !== left.size; ) {
    size = left.size;
    for (const [file, targets] of left) if (!targets.some((target) => left.has(target))) left.delete(file);
  }
  const imported = new Set([...left.values()].flat());
  expect([...left.keys()].filter((file) => imported.has(file))).toEqual([]);
});

test("the core names no rule", () => {
  const core = sources.filter((file) => file.startsWith("agent/node/core/"));
  const reasons = new RegExp(DECLARATIONS.map(({ reason }) => reason).join("|"), "gi");
  expect(core.length).toBeGreaterThan(10);
  expect(matches(core, reasons)).toEqual([]);
});

test("no file outside engines/ names an engine or its kinds", () => {
  // Every pod is a Pod, and a job is also a word.
  const kinds = KINDS.map(({ name }) => name).filter((name) => name !== "Pod");
  const names = ENGINES.map(({ name }) => name).filter((name) => name !== "pod" && name !== "job");
  const spellings = names.flatMap((name) => [`\\b${name}`, name[0].toUpperCase() + name.slice(1), name.toUpperCase()]);
  const pattern = new RegExp([...spellings, ...kinds.map((kind) => `\\b${kind}s?\\b`), '"job"'].join("|"), "g");
  const [inside, outside] = [true, false].map((isIn) =>
    sources.filter((file) => file.startsWith("agent/") && /^agent\/(node\/)?engines\//.test(file) === isIn),
  );
  expect(matches(inside, pattern).length).toBeGreaterThan(50);
  expect(matches(outside, pattern)).toEqual([]);
});

test("what decides imports nothing that does I/O, and draws no random number", () => {
  const isPure = (file) => PURE.some((folder) => file.startsWith(`agent/${folder}/`));
  const pure = sources.filter(isPure);
  const impure = (target) => !isPure(target) && !/^(proto|agent\/base)\//.test(target);
  expect(pure.length).toBeGreaterThan(30);
  expect(
    pure.flatMap((file) =>
      importsOf(file)
        .filter(impure)
        .map((target) => `${file} imports ${target}`),
    ),
  ).toEqual([]);
  expect(matches(pure, /Math\.random/g)).toEqual([]);
});

test("Biome refuses I/O, clocks and timers in the folders that decide, and nowhere else", () => {
  const impure = [
    'fetch("/");',
    'Bun.file("a");',
    'import { file } from "bun";\nfile("a");',
    'import { readFileSync } from "node:fs";\nreadFileSync("a");',
    'import { systemClock } from "../base/clock.ts";\nsystemClock.now();',
    "setTimeout(() => {}, 1);",
    "setInterval(() => {}, 1);",
    "Date.now();",
    "performance.now();",
  ];
  const dir = mkdtempSync(join(tmpdir(), "stepwarden-purity-"));
  try {
    cpSync(join(root, "biome.json"), join(dir, "biome.json"));
    const files = [...PURE, "node/sources"].flatMap((folder) => {
      mkdirSync(join(dir, "agent", folder), { recursive: true });
      return impure.map((text, n) => {
        writeFileSync(join(dir, `agent/${folder}/${n}.ts`), text);
        return `agent/${folder}/${n}.ts`;
      });
    });
    const biome = [process.execPath, join(root, "node_modules/@biomejs/biome/bin/biome")];
    const flags = ["--vcs-enabled=false", "--reporter=github", "--max-diagnostics=none"];
    const output = Bun.spawnSync([...biome, "lint", ...flags, "agent"], { cwd: dir }).stdout.toString();
    const refused = [...output.matchAll(/noRestricted\w+,file=\S*?(agent\/[^,]+)/g)].map(([, file]) => file);
    expect([...new Set(refused)].sort()).toEqual(files.filter((file) => !file.includes("sources")).sort());
  } finally {
    rmSync(dir, { recursive: true });
  }
});
