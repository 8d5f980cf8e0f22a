import { expect, test } from "bun:test";
import { SHIPPED } from "../../../agent/engines/declared/shipped.ts";
import { parseConfig } from "../../harness/parse-config.ts";
import { noHelm, ofKind, render } from "../chart/render.ts";

const own = { name: "volcano", match: [{ "volcano.sh/job-name": "*" }], run: ["volcano.sh/job-name"] };

test("an entry is a name, a change to a shipped engine, or a whole declaration", async () => {
  const { engines } = await parseConfig({ engines: ["airflow", { name: "flyte", remedy: "evict" }, own] });
  expect(engines).toEqual([SHIPPED[0], { ...SHIPPED[1], remedy: "evict" }, own]);
  expect((await parseConfig({})).engines).toEqual([]);
});

test("each shipped engine could have been written in the configuration", async () => {
  const copies = SHIPPED.map((each) => ({ ...each, name: `my-${each.name}` }));
  expect((await parseConfig({ engines: copies })).engines).toEqual(copies);
});

test.each([
  ["airflow", '"engines" must be a list, not "airflow"; did you mean [airflow]?'],
  [["airlfow"], /"engines.0" must be one of airflow, .* or a declaration, not "airlfow"; did you mean airflow\?/],
  [["dagster"], '"engines.0" lists "dagster", whose pods are always watched; remove it'],
  [["argo"], "always watched"],
  [[{ name: "prefect", remedy: "fail" }], '"engines.0" cannot change "prefect", whose pods are always watched'],
  [[7], '"engines.0" must be one of airflow,'],
  [["spark", { name: "spark" }], '"engines.1" lists "spark" a second time'],
  [
    [{ name: "flite", remedy: "fail" }],
    'needs the key "match", since no engine "flite" is shipped; did you mean "flyte"?',
  ],
  [[{ name: "a", match: own.match }], '"engines.0" needs the key "run"'],
  [[{ match: own.match }], '"engines.0" needs the key "name"'],
  [[{ ...own, name: "wf" }], 'cannot be named "wf"'],
  [[{ ...own, name: "My Engine" }], '"engines.0.name" must be a name of lower-case'],
  [[{ ...own, remdy: "fail" }], 'unknown key "engines.0.remdy"; did you mean "remedy"?'],
  [[{ ...own, remedy: "evicted" }], '"engines.0.remedy" must be evict or fail, not "evicted"; did you mean evict?'],
  [[{ ...own, run: "id" }], '"engines.0.run" must be a list of one to ten keys, not "id"; did you mean [id]?'],
  [[{ ...own, match: { app: "x" } }], '"engines.0.match" must be a list of one to ten sets of labels, such as'],
  [[{ ...own, match: [] }], '"engines.0.match" must be a list of one to ten'],
  [[{ ...own, match: [{}] }], '"engines.0.match.0" must be a mapping of one to ten labels'],
  [[{ ...own, match: [{ app: true }] }], `"engines.0.match.0.app" must be a label's value in quotes`],
  [[{ ...own, match: [{ app: "x' || true" }] }], "must be a label's value"],
  [[{ ...own, match: [{ "a b": "x" }] }], 'must be the key of a label or an annotation, not "a b"'],
  [[{ ...own, mainContainers: ["*"] }], "must be a container's name"],
  [Array(21).fill("arc"), "at most 20 engines"],
])("engines: %j is refused", async (engines, why) => {
  await expect(parseConfig({ engines })).rejects.toThrow(why);
});

test.skipIf(noHelm)("the chart's policies name the listed engines' labels, and no other's", async () => {
  const policies = async (engines) =>
    JSON.stringify(ofKind(await render({ config: { engines } }), "ValidatingAdmissionPolicy"));
  const [none, some] = [await policies([]), await policies(["gitlab", own])];
  const keys = [...SHIPPED, own].map(({ match }) => Object.keys(match[0])[0]);
  expect(keys.filter((key) => none.includes(key))).toEqual([]);
  expect(keys.filter((key) => some.includes(key))).toEqual(["job.runner.gitlab.com/pod", "volcano.sh/job-name"]);
});

test
  .skipIf(noHelm)
  .each([
    [["airlfow"]],
    [[{ name: "a" }]],
    [[{ name: "a", match: own.match }]],
    [["spark", { name: "spark" }]],
    [[{ ...own, name: "wf" }]],
    [[{ ...own, match: [{ app: "x' || true" }] }]],
  ])("the chart refuses engines: %j", async (engines) => {
  await expect(render({ config: { engines }, admissionPolicies: { enabled: false } })).rejects.toThrow(
    /config.engines/,
  );
});
