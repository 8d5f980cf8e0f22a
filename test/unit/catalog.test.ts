import { expect, test } from "bun:test";
import { join } from "node:path";
import { DECLARATIONS, SOURCES } from "../../agent/catalog.ts";
import { declared } from "../../agent/engines/declared/index.ts";
import { ENGINES } from "../../agent/engines/index.ts";

const agent = join(import.meta.dir, "../../agent");

async function exportsOf(pattern) {
  const files = [...new Bun.Glob(pattern).scanSync(agent)];
  const modules = await Promise.all(files.map((file) => import(join(agent, file))));
  return modules.flatMap((module) => Object.values(module));
}

test("every rule, source and engine that is written is also listed", async () => {
  const all = await exportsOf("{rules,sources,engines}/**/*.ts");
  const having = (key) => new Set(all.filter((value) => value?.[key] !== undefined));
  expect(having("gravity")).toEqual(new Set(DECLARATIONS));
  expect(having("facts")).toEqual(new Set(SOURCES));
  expect(having("destinations")).toEqual(new Set([...ENGINES, declared]));
});

test("no two rules share a reason or a gravity, and no two sources a fact", () => {
  const lists = [
    DECLARATIONS.map(({ reason }) => reason),
    DECLARATIONS.map(({ gravity }) => gravity),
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
