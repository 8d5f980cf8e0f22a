import { expect, test } from "bun:test";
import { parse } from "yaml";
import { DECLARATIONS } from "../../../agent/engines/catalog.ts";
import { CAUSE_NAMES } from "../../../agent/model/causes/cause.ts";
import { rightsFor } from "../../../agent/node/catalog.ts";
import { Metrics } from "../../../agent/node/sinks/metrics/metrics.ts";
import { parseConfig } from "../../harness/parse-config.ts";
import { schemaKeys } from "../contract/surface.ts";
import { cli } from "../journal/cli.ts";
import { codeIn, filesMatching, namesIn, read, tableOf, unionOf } from "./pages.ts";

const TROUBLESHOOTING = "docs/troubleshooting.md";
const sourceOf = (...patterns) =>
  filesMatching(...patterns)
    .map(read)
    .join("\n");

test("the manual gives every metric with its labels, and no other", () => {
  const served = new Metrics(DECLARATIONS, []).registry.getMetricsAsArray();
  const documented = tableOf(TROUBLESHOOTING, "`stepwarden_…`").flatMap(([names, labels]) =>
    codeIn(names).map((name) => [`stepwarden_${name}`, codeIn(labels)]),
  );
  const standard = codeIn(read(TROUBLESHOOTING).split("\n\n").at(-1)).map((name) => [name, []]);
  expect(Object.fromEntries([...documented, ...standard])).toEqual(
    Object.fromEntries(served.map(({ name, labelNames }) => [name, labelNames])),
  );
});

test("the manual gives every verdict and cause of `explain`, and no other", () => {
  expect(namesIn(TROUBLESHOOTING, "Verdict")).toEqual(unionOf("agent/model/run.ts", "Verdict"));
  const rules = DECLARATIONS.map(({ reason }) => reason);
  expect(namesIn(TROUBLESHOOTING, "Cause").toSorted()).toEqual(
    CAUSE_NAMES.filter((name) => !rules.includes(name)).sort(),
  );
});

test("the agent logs every message that the manual gives", () => {
  const source = sourceOf("agent/**/*.ts", "proto/journal.ts");
  expect(namesIn(TROUBLESHOOTING, "`msg`").filter((message) => !source.includes(`"${message}"`))).toEqual([]);
});

test("the manual shows every command, and only flags that the command takes", async () => {
  const manual = sourceOf("README.md", "docs/*.md");
  const commands = (await cli(["--help"])).stdout.match(/(?<=^ {2})[a-z]+/gm);
  const check = async (command) => {
    const uses =
      manual.match(new RegExp(`(?<=(^|[\`$] ?|kubectl |-- ))stepwarden ${command}\\b[^\`#|\\n]*`, "gm")) ?? [];
    const taken = (await cli([command, "--help"])).stdout.match(/(?<= )--?[\w-]+/g);
    const flags = uses.flatMap((use) => use.match(/(?<= )--?\w[\w-]*/g) ?? []);
    return { command, shown: uses.length > 0, unknown: flags.filter((flag) => !taken.includes(flag)) };
  };
  expect(await Promise.all(commands.map(check))).toEqual(
    commands.map((command) => ({ command, shown: true, unknown: [] })),
  );
}, 60_000);

test("the chart has every value that the manual's tables and commands set", async () => {
  const tables = read("docs/install.md").match(/^\| Value \|.*\n(\|.*\n)+/gm);
  const inTables = tables.flatMap((table) => table.match(/^\|[^|]+/gm).flatMap(codeIn));
  const settings = sourceOf("README.md", "docs/*.md").match(/(?<=--set(-string)? ['"]?)\S+/g);
  const inCommands = settings.flatMap((setting) => setting.match(/[\w.]+(?==)/g) ?? []);
  const named = [...inTables.map((code) => code.split(":")[0]), ...inCommands];
  const known = await schemaKeys("deploy/chart/values.schema.json");
  expect(named).toEqual(expect.arrayContaining(["podMonitor.enabled", "image.tag"]));
  expect(named.filter((key) => !known.includes(key))).toEqual([]);
});

test("the testing page says how each finding is tested", () => {
  expect(namesIn("docs/testing.md", "Reason")).toEqual(DECLARATIONS.map(({ reason }) => reason).sort());
});

test("the security page gives every right that the agent can need, and no other", async () => {
  const everything = { readWorkflows: true, hold: { enabled: true }, rules: { MemoryNearLimit: { action: "raise" } } };
  const needed = rightsFor(await parseConfig(everything)).flatMap(({ verbs, resource, subresource }) =>
    verbs.map((verb) => `${verb} ${resource.plural}${subresource ? `/${subresource}` : ""}`),
  );
  const documented = tableOf("docs/security.md", "Right")
    .flatMap(([rights]) => rights.split("; ").map((right) => right.split(": ")))
    .flatMap(([resource, verbs]) => verbs.split(", ").map((verb) => `${verb} ${resource}`));
  expect(new Set(documented)).toEqual(new Set(needed));
});

test("every configuration that the manual shows is valid", async () => {
  const blocks = sourceOf("README.md", "docs/*.md").match(/(?<=^```yaml\n)[^`]+/gm);
  const configs = blocks.filter((block) => /^(rules|policies|engines):/m.test(block));
  expect(configs.length).toBeGreaterThan(2);
  for (const config of configs) await parseConfig(parse(config));
});
