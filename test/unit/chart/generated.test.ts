import { expect, test } from "bun:test";
import { join } from "node:path";
import { parseAllDocuments } from "yaml";
import { VERSION } from "../../../agent/base/version.ts";
import { ALERTS, generatedAlerts } from "../../../scripts/alerts.ts";
import { MANIFEST, plainManifest } from "../../../scripts/manifest.ts";
import { derivedFiles } from "../../../scripts/schema.ts";
import { lacks, run, tool } from "../../harness/index.ts";
import { chart, noHelm, ofKind, render, root } from "./render.ts";

const helmTest = test.skipIf(noHelm);
const kustomizeTest = test.skipIf(noHelm || (await lacks("kubectl")));
const stale = "run `npm run generate`";

helmTest("the plain manifest is what the chart renders", async () => {
  expect(await Bun.file(MANIFEST).text(), stale).toBe(await plainManifest(await tool("helm")));
});

kustomizeTest("Kustomize builds it into the chart's objects and a namespace", async () => {
  const built = await run([await tool("kubectl"), "kustomize", join(root, "deploy/plain")]);
  const objects = parseAllDocuments(built).map((document) => document.toJS());
  const rendered = await render({}, "--no-hooks");
  const names = (all: typeof objects) => all.map(({ kind, metadata }) => `${kind} ${metadata.name}`).sort();
  expect(names(objects)).toEqual([...names(rendered), "Namespace stepwarden"].sort());
  const podOf = (all: typeof objects) => ofKind(all, "DaemonSet")[0].spec.template.spec;
  expect(podOf(objects)).toEqual(podOf(rendered));
});

test("the JSON schemas and the chart's default actions and watched pods follow the agent's own", async () => {
  const files = Object.entries(await derivedFiles());
  expect(files).toHaveLength(5);
  for (const [path, value] of files) expect(await Bun.file(join(root, path)).json(), stale).toEqual(value);
});

test("the alerts follow the rules' effects", async () => {
  expect(await Bun.file(ALERTS).text(), stale).toBe(await generatedAlerts());
});

helmTest("the chart carries the package's version, and passes Helm's lint", async () => {
  expect(Bun.YAML.parse(await Bun.file(join(chart, "Chart.yaml")).text())).toMatchObject({ appVersion: VERSION });
  expect(await Bun.file(join(chart, "../../bin/stepwarden")).text()).toContain(`\nversion=${VERSION}\n`);
  expect(await run([await tool("helm"), "lint", "--strict", chart])).toContain("0 chart(s) failed");
});
