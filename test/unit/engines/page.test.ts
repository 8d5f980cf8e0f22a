import { expect, test } from "bun:test";
import { HOSTED, SHIPPED } from "../../../agent/engines/declared/shipped.ts";
import schema from "../../../proto/config.schema.json";
import { codeIn, filesMatching, namesIn, tableOf } from "../docs/pages.ts";

const PAGE = "docs/engines.md";

test("the manual gives each engine as it is declared, and calls it run only if the interop suite runs it", () => {
  const rows = tableOf(PAGE, "Engine").map(([name, watched, run, main, checked]) => [
    ...[name, run, main].map(codeIn),
    watched === "If listed",
    checked !== "Source",
  ]);
  const wanted = [...SHIPPED, ...HOSTED].map((each) => [
    [each.name],
    each.run,
    each.mainContainers ?? [each.mainContainerKey ?? []].flat(),
    SHIPPED.includes(each),
    filesMatching(`test/interop/${each.name}/*`).length > 0,
  ]);
  expect(rows).toEqual(wanted);
});

test("the manual gives every key of a declaration", () => {
  expect(namesIn(PAGE, "Key")).toEqual(Object.keys(schema.properties.engines.items.anyOf[1].properties).sort());
});
