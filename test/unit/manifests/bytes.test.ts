import { expect, test } from "bun:test";
import { diffChars } from "diff";
import * as fc from "fast-check";
import { Document, isMap, isScalar, visit } from "yaml";
import { GI } from "../advice/runs.ts";
import { batch, measure, plan } from "./plans.ts";

const { STEPWARDEN_SEED = "7", STEPWARDEN_RUNS = "150" } = process.env;
const ranges = [{ default: { memory: "4Gi" }, defaultRequest: { memory: "2Gi", cpu: "2" } }];
const HEAD =
  "apiVersion: batch/v1\nkind: Job\nmetadata: {name: etl}\nspec:\n  template:\n    spec:\n      containers:\n";
const inJob = (container) => HEAD + container.replace(/^(?=.)/gm, "      ");
const NEW = "  resources:\n    requests:\n      memory: 240Mi\n      cpu: 1100m";

test.each([
  [
    "quotes and comments",
    "- name: main\n  resources:\n    requests:\n      memory:   '2Gi' # why\n      cpu: \"2\"\n",
    "- name: main\n  resources:\n    requests:\n      memory:   '240Mi' # why\n      cpu: \"1100m\"\n",
  ],
  [
    "a new key, quoted like its neighbour",
    '- name: main\n  resources:\n    requests:\n      memory: "2Gi" # why\n\n  image: a\n',
    '- name: main\n  resources:\n    requests:\n      memory: "240Mi" # why\n      cpu: "1100m"\n\n  image: a\n',
  ],
  ["a new block", "- name: main # it\n# next\n", `- name: main # it\n${NEW}\n# next\n`],
  ["no line break at the end", "- name: main", `- name: main\n${NEW}`],
  [
    "after a script",
    "- name: main\n  args:\n  - |+\n    run\n\n",
    `- name: main\n  args:\n  - |+\n    run\n\n${NEW}\n`,
  ],
  ["a script that ends the file", "- name: main\n  source: |\n    run", `- name: main\n${NEW}\n  source: |\n    run`],
  [
    "a key with no value",
    "- resources: # none\n  name: main\n",
    `${NEW.replace("  resources:", "- resources: # none")}\n  name: main\n`,
  ],
  [
    "quotes that only Kubernetes' parser takes",
    "- name: main\n  args: [\"\n  a\n\", 'b\nc']\n",
    `- name: main\n  args: ["\n  a\n", 'b\nc']\n${NEW}\n`,
  ],
  [
    "brackets that only it takes",
    "- name: main\n  args: [ # a\n  b,\nc\n]\n",
    `- name: main\n  args: [ # a\n  b,\nc\n]\n${NEW}\n`,
  ],
  ["null", "- name: main\n  resources: null\n", `- name: main\n${NEW}\n`],
  [
    "empty braces",
    "- name: main\n  resources: {}\n",
    "- name: main\n  resources: {requests: {memory: 240Mi, cpu: 1100m}}\n",
  ],
  ["braces", "- { name: main }\n", "- { name: main, resources: { requests: { memory: 240Mi, cpu: 1100m } } }\n"],
  [
    "braces over lines",
    "- name: main\n  resources:\n    requests: {\n      cpu: 2 # why\n    }\n",
    "- name: main\n  resources:\n    requests: {\n      cpu: 1100m, # why\n      memory: 240Mi\n    }\n",
  ],
])("%s", (_, before, after) => {
  for (const newline of ["\n", "\r\n", "\r"]) {
    const [from, to] = [before, after].map((text) => `\ufeff${inJob(text).replaceAll("\n", newline)}`);
    expect(plan([from], [measure("etl")], { ranges }).texts).toEqual([to]);
  }
});

const sometimes = (arbitrary) => fc.option(arbitrary, { nil: undefined, freq: 3 });
const requests = fc.record({
  cpu: sometimes(fc.constantFrom(2, "2", "2000m")),
  memory: sometimes(fc.constantFrom("2Gi", 2 * GI)),
});
const anyContainer = fc.record({
  args: sometimes(fc.constantFrom(["é ✓ 😀"], ["memory: 2Gi\ncpu: 2\n"], ["a\n\n"], [])),
  resources: sometimes(
    fc.option(
      fc.record({ requests: sometimes(fc.option(requests)), limits: sometimes(fc.constant({ "nvidia.com/gpu": 1 })) }),
    ),
  ),
  env: sometimes(fc.constant([{ name: "memory", value: "2Gi" }])),
});
const anyStyle = fc.record({
  json: fc.constantFrom(undefined, undefined, undefined, 0, 2, 4, "\t"),
  indent: fc.constantFrom(2, 3, 4),
  indentSeq: fc.boolean(),
  flowCollectionPadding: fc.boolean(),
  lineWidth: fc.constantFrom(0, 40, 80),
  dice: fc.array(fc.nat(9), { minLength: 7, maxLength: 23 }),
  newline: fc.constantFrom("\n", "\r\n"),
  before: fc.constantFrom("", "\ufeff", "# é\n---\nkind: Secret\n---\n"),
  after: fc.constantFrom("", "\n# end", "---\nkind: Secret\n"),
});

function write(object, { json, dice, newline, before, after, ...options }) {
  const document = new Document(object, { aliasDuplicateObjects: false });
  let thrown = 0;
  const roll = () => dice[thrown++ % dice.length];
  visit(document, (key, node) => {
    if (isMap(node) && roll() === 0) node.flow = true;
    if (!isScalar(node) || key !== "value" || String(node.value).includes("\n")) return;
    if (typeof node.value === "string") node.type = ["QUOTE_DOUBLE", "QUOTE_SINGLE"][roll()];
    if (roll() === 0) node.comment = " memory: 2Gi";
  });
  const text =
    json === undefined
      ? document.toString({ ...options, doubleQuotedAsJSON: true })
      : `${JSON.stringify(object, null, json)}\n`;
  return (before + text + after).replaceAll("\n", newline);
}

test("in any layout, only the advised values change, and nothing else is removed", () => {
  const property = fc.property(fc.array(anyContainer, { minLength: 1, maxLength: 3 }), anyStyle, (drawn, style) => {
    const job = (change) => {
      const containers = drawn.map((each, n) => change({ name: `c${n}`, ...JSON.parse(JSON.stringify(each)) }));
      return batch("Job", "etl", { template: { spec: { containers } } });
    };
    const before = write(
      job((each) => each),
      style,
    );
    const rows = [
      measure(
        "etl",
        drawn.map((_, n) => ({ name: `c${n}` })),
        { node: {} },
      ),
    ];
    const { texts, said } = plan([before], rows, { ranges });
    const [after] = texts;
    expect(said).toEqual([]);

    // Bun's parser shares no code with the one that made the change.
    const read = (text) => [Bun.YAML.parse(text.replace("\ufeff", ""))].flat().find((each) => each?.kind === "Job");
    const advise = (each) => ({
      ...each,
      resources: { ...each.resources, requests: { ...each.resources?.requests, memory: "240Mi", cpu: "1100m" } },
    });
    const expected = read(before);
    expected.spec.template.spec.containers = expected.spec.template.spec.containers.map(advise);
    expect(read(after)).toEqual(expected);
    // Without the values that are replaced, the old text is all there in the new one, in order.
    const kept = before.replace(/\b((?:memory|cpu)"?: ?["']?)(2Gi|2147483648|2000m|2)/g, "$1").replace(/ ?null/g, "");
    expect(diffChars(kept, after).filter(({ removed }) => removed)).toEqual([]);
    expect(after.match(/# memory: 2Gi/g)).toEqual(before.match(/# memory: 2Gi/g));
    expect(new Set(after.match(/\r?\n/g))).toEqual(new Set([style.newline]));
    if (
      style.json !== undefined &&
      drawn.every(({ resources }) => resources?.requests?.cpu && resources.requests.memory)
    )
      expect(after).toBe(write(job(advise), style));
    expect(plan([after], rows, { ranges })).toMatchObject({ changes: [], said: [] });
  });
  fc.assert(property, { seed: Number(STEPWARDEN_SEED), numRuns: Number(STEPWARDEN_RUNS) });
});

test.each([0, 2, 4, "\t"])("JSON indented by %j is written as its own tool would write it", (indent) => {
  const job = (container) =>
    JSON.stringify(
      batch("Job", "etl", { template: { spec: { containers: [{ name: "main", ...container }] } } }),
      null,
      indent,
    );
  const after = job({ resources: { requests: { memory: "240Mi", cpu: "1100m" } } });
  for (const resources of [undefined, null, {}, { requests: {} }, { requests: { memory: 2 * GI } }])
    expect(plan([job({ resources })], [measure("etl")], { ranges }).texts).toEqual([after]);
});

test("a new block takes the file's indentation", () => {
  const job = (more) =>
    new Document(batch("Job", "etl", { template: { spec: { containers: [{ name: "main", ...more }] } } })).toString({
      indent: 4,
    });
  const resources = { requests: { memory: "240Mi", cpu: "1100m" } };
  expect(plan([job({})], [measure("etl")], { ranges }).texts).toEqual([job({ resources })]);
});
