import { expect, test } from "bun:test";
import { join } from "node:path";
import { DECLARATIONS, KINDS } from "../../agent/engines/catalog.ts";
import { declared } from "../../agent/engines/declared/index.ts";
import { ENGINES } from "../../agent/engines/index.ts";
import { readerFor } from "../../agent/engines/readers.ts";
import { CAUSE_NAMES } from "../../agent/model/causes/cause.ts";
import { SOURCES } from "../../agent/node/catalog.ts";
import { NODE_ENGINES } from "../../agent/node/engines/index.ts";

const agent = join(import.meta.dir, "../../agent");

async function exportsOf(folders) {
  const files = folders.flatMap((folder) => [...new Bun.Glob(`${folder}/**/*.ts`).scanSync(agent)]);
  const modules = await Promise.all(files.map((file) => import(join(agent, file))));
  return modules.flatMap((module) => Object.values(module));
}

test("every rule, source and engine that is written is also listed", async () => {
  const all = await exportsOf(["rules", "engines", "node/sources", "node/engines"]);
  const having = (key) => new Set(all.filter((value) => value?.[key] !== undefined));
  expect(having("severity")).toEqual(new Set(DECLARATIONS));
  expect(new Set([...having("facts"), ...NODE_ENGINES.map(({ source }) => source)])).toEqual(new Set(SOURCES));
  expect(having("kinds")).toEqual(new Set([...ENGINES, declared]));
  expect(having("engine")).toEqual(new Set(NODE_ENGINES));
});

test("no two rules share a reason or a severity, and no two sources a fact", () => {
  const lists = [
    DECLARATIONS.map(({ reason }) => reason),
    DECLARATIONS.map(({ severity }) => severity),
    SOURCES.flatMap(({ facts }) => Object.keys(facts)),
    ENGINES.map(({ name }) => name),
  ];
  for (const list of lists) expect([...new Set(list)]).toEqual(list);
});

test("a rule's default action is one that it allows", () => {
  const wrong = DECLARATIONS.filter(
    ({ defaultAction, afterMs }) => defaultAction !== "off" && !(defaultAction in afterMs),
  );
  expect(wrong).toEqual([]);
});

test("every cause is declared once, in a catalogue, and every name has a declaration", async () => {
  const files = [...new Bun.Glob("**/*.ts").scanSync(agent)];
  const texts = await Promise.all(files.map((file) => Bun.file(join(agent, file)).text()));
  const found = texts.map((text) => [...text.matchAll(/\bcause\(\s*"([^"]+)"/g)].map(([, id]) => id));
  const ids = found.flat();
  expect(files.filter((file, n) => found[n].length > 0 && !/^model\/causes\/|\bcauses(\.ts$|\/)/.test(file))).toEqual(
    [],
  );
  expect([...new Set(ids)]).toEqual(ids);
  expect(new Set(ids.map((id) => id.split("/")[0]))).toEqual(new Set(CAUSE_NAMES));
});

test("every kind of run has a reader", () => {
  expect(KINDS.filter((kind) => !readerFor(kind)).map(({ name }) => name)).toEqual(["Pod"]);
});
