// `--reuse-values` leaves out every value that is new since the installed chart, so its template must give the default.
import { afterAll, expect, test } from "bun:test";
import { cpSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import names from "../../fixtures/chart-values-0.1.0.json";
import { chart, noHelm, render, renderChart } from "./render.ts";

const copy = mkdtempSync(join(tmpdir(), "stepwarden-chart-"));
afterAll(() => rmSync(copy, { recursive: true }));

/** The fixture does not list the keys inside a value that goes to Kubernetes as it is, such as `resources`. */
function onlyReleased(values: object, prefix = ""): object {
  if (!names.some((name) => name.startsWith(prefix))) return values;
  const kept = Object.entries(values).filter(([key]) => names.includes(prefix + key));
  return Object.fromEntries(kept.map(([key, value]) => [key, onlyReleased(value, `${prefix}${key}.`)]));
}

const enabled = { enabled: true };
const everything = {
  config: {
    notify: [{ slack: { secret: "hook" } }],
    namespaces: ["ci"],
    hold: enabled,
    rules: { MemoryNearLimit: { action: "raise" } },
  },
  ...{ podMonitor: enabled, prometheusRule: enabled, dashboard: enabled },
};

// `helm upgrade --reuse-values` puts the installed chart's values.yaml in the place of the new chart's.
test.skipIf(noHelm).each([
  ["the defaults", {}],
  ["every feature", everything],
])("with %s, the templates give its default to each value that 0.1.0 did not have", async (_, values) => {
  const defaults = Bun.YAML.parse(await Bun.file(join(chart, "values.yaml")).text());
  expect(onlyReleased(defaults)).not.toEqual(defaults);
  cpSync(chart, copy, { recursive: true });
  await Bun.write(join(copy, "values.yaml"), JSON.stringify(onlyReleased(defaults)));
  expect(await renderChart(copy, values)).toEqual(await render(values));
});
