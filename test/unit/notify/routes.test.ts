import { afterAll, expect, test } from "bun:test";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { loadRoutedConfig, parseRoutedConfig } from "../../../agent/config/load.ts";
import { parseConfig } from "../../harness/parse-config.ts";
import { noHelm, ofKind, render } from "../chart/render.ts";

const helmTest = test.skipIf(noHelm);
const dir = mkdtempSync(join(tmpdir(), "stepwarden-routes-"));
afterAll(() => rmSync(dir, { recursive: true }));

const URL = "https://hooks.test/t0ken";
const ROUTES = `
  notify:
    - namespaces: [data, "ml-*"]
      on: [failed, recovered]
      slack: {secret: data-slack}
    - webhook: {url: "${URL}"}
`;
const errorOf = (promise) =>
  promise.then(
    () => "accepted",
    ({ message }) => message,
  );
const secretRules = (objects) =>
  objects.flatMap(({ rules = [] }) => rules).filter(({ resources }) => resources.includes("secrets"));

const MISTAKES = [
  [{}, "needs exactly one of"],
  [{ slack: { secret: "a" }, webhook: { url: URL } }, "needs exactly one of"],
  [{ webhook: { secret: "a", url: URL } }, "needs exactly one of"],
  [{ webhook: { url: "hooks.test/t0ken" } }, "must be a URL that starts with"],
  [{ on: ["recovered"], webhook: { url: URL } }, "needs failed or stuck too"],
];

test.each([
  ...MISTAKES,
  [{ slack: URL }, '"notify.0.slack" must be a mapping'],
  [URL, '"notify.0" must be a mapping'],
  [{ slack: { url: URL } }, "put the URL in a Secret"],
  [{ slack: { secret: URL } }, "the name of a Secret"],
  [{ webhook: { [URL]: null } }, "unknown key"],
  [{ on: ["failure"], slack: { secret: "a" } }, "must be failed, stuck or recovered"],
  [{ true: ["failed"], slack: { secret: "a" } }, 'write "on" in quotes'],
])("the route %j is refused, and its URL is not quoted", async (route, words) => {
  const message = await errorOf(parseRoutedConfig({ notify: [route] }));
  expect(message).toContain(words);
  expect(message).not.toContain("t0ken");
});

test("no error elsewhere in the file quotes a URL, and an agent's configuration has none", async () => {
  for (const text of [`notify:\n  - webhook: {url: ${URL}}}\n`, `notify: ${URL}`, `${URL}\n`, `rules: ${URL}`]) {
    await Bun.write(join(dir, "bad.yaml"), text);
    expect(await errorOf(loadRoutedConfig(join(dir, "bad.yaml")))).not.toMatch(/t0ken|accepted/);
  }
  expect(await parseConfig(Bun.YAML.parse(ROUTES))).toEqual(await parseConfig({}));
  const off = parseConfig({ history: { enabled: false }, notify: [{ webhook: { url: URL } }] });
  expect(await errorOf(off)).toContain("needs the recorder");
});

helmTest("the chart gives the routes to the recorder alone, and the right to read only their Secrets", async () => {
  const [plain, routed, inline] = await Promise.all([
    render(),
    render(`config:${ROUTES}`),
    render({ config: { notify: [{ webhook: { url: URL } }] } }),
  ]);
  const { data } = ofKind(routed, "Secret").find(({ metadata }) => metadata.name === "stepwarden-recorder-config");
  expect((await parseRoutedConfig(JSON.parse(atob(data["config.json"])))).routes).toEqual([
    { namespaces: ["data", "ml-*"], on: ["failed", "recovered"], receiver: { format: "slack", secret: "data-slack" } },
    { namespaces: ["*"], on: ["failed", "stuck", "recovered"], receiver: { format: "webhook", url: URL } },
  ]);
  expect(JSON.stringify(routed)).not.toContain("t0ken");
  for (const kind of ["DaemonSet", "ConfigMap"]) expect(ofKind(routed, kind)).toEqual(ofKind(plain, kind));
  const added = secretRules(routed).filter((rule) => !secretRules(plain).some((each) => Bun.deepEquals(each, rule)));
  expect(added).toMatchObject([{ resourceNames: ["data-slack"], verbs: ["get"] }]);
  expect(secretRules(inline)).toEqual(secretRules(plain));
});

helmTest("the chart refuses what the recorder would", async () => {
  const off = [{ notify: [{ webhook: { url: URL } }], history: { enabled: false } }, "needs the recorder"];
  for (const [config, words] of [...MISTAKES.map(([route, words]) => [{ notify: [route] }, words]), off]) {
    const message = await errorOf(render({ config }));
    expect(message).toContain(words);
    expect(message).not.toContain("t0ken");
  }
});
