import { expect, test } from "bun:test";
import { parseLeniently, readPlainYaml } from "../../../agent/manifests/lenient-yaml.ts";
import { ManifestFile } from "../../../agent/manifests/manifest-file.ts";
import { batch, ROOMY, toYaml } from "./plans.ts";

const container = { name: "main", args: ["a && b\nc\n", "{{inputs.x}}"], resources: ROOMY };
const JOB = toYaml(batch("Job", "a", { template: { spec: { containers: [container] } } }));

test.each([
  JOB,
  JOB.replaceAll("\n", "\r\n"),
  `# first\n---\n${JOB}---\n---\n${JOB}...\n`,
  "- a\n- b",
  "a: 1\na: 2",
  "a: |+\n  b\n\n",
  "a: [010, 0o7, 1e3, 0x1f, +1, .5, 1_0, yes, ~, .inf, 2030-01-01, 1.0]",
])("both parsers read %j alike", (text) => {
  const values = parseLeniently(text).map((document) => document.toJS() ?? null);
  expect(readPlainYaml(text)).toEqual(JSON.parse(JSON.stringify(values)));
});

test.each(["a: &x 1\nb: *x", "<<: {a: 1}", "a: !!str 1", "a: {{ x }}", ": a", "a: ,b", "a: 1\rb: 2", "a: [", "# a"])(
  "%j is left to the parser that can say what is wrong",
  (text) => expect(readPlainYaml(text)).toBeUndefined(),
);

test("a file's syntax tree is dropped for those of later files, and its lines are still found", () => {
  const files = [0, 1, 2, 3].map((n) => new ManifestFile(`${n}.yaml`, `# ${"x".repeat(100_000)}\n${JOB}`));
  const trees = files.map(({ documents }) => documents);
  expect(files[3].documents).toBe(trees[3]);
  expect(files[0].documents).not.toBe(trees[0]);
  expect(files[0].findLine(0, ["kind"])).toBe(3);
});
