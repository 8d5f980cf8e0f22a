import { expect, test } from "bun:test";
import { checkRecorder } from "../../../agent/node/doctor/recorder-check.ts";
import { listFeeds } from "../../../agent/recorder/feeds.ts";
import { RecorderMetrics } from "../../../agent/recorder/metrics.ts";
import { toRunLine } from "../../../agent/recorder/run-line.ts";
import { parseConfig } from "../../harness/parse-config.ts";
import { noHelm, ofKind, render } from "../chart/render.ts";
import { namesIn } from "../docs/pages.ts";
import { cli } from "../journal/cli.ts";
import { fakeClusters } from "./fake-cluster.ts";
import { job } from "./samples.ts";

const newCluster = fakeClusters();
const helmTest = test.skipIf(noHelm);
const rightsIn = ({ rules }) =>
  rules.flatMap(({ resources, verbs }) => resources.flatMap((resource) => verbs.map((verb) => `${verb} ${resource}`)));
const roleOf = (objects, suffix) =>
  objects.find(({ rules, metadata }) => rules && metadata.name === `stepwarden-${suffix}`);

test("the manual gives every field of the log line, and every metric", () => {
  const line = toRunLine({ record: { metadata: {}, spec: {} }, answer: { steps: [] }, newSteps: [] });
  expect(namesIn("docs/history.md", "Field")).toEqual(Object.keys(line).sort());
  const served = new RecorderMetrics().registry
    .getMetricsAsArray()
    .flatMap(({ name }) => name.split("stepwarden_recorder_")[1] ?? []);
  expect(namesIn("docs/history.md", "`stepwarden_recorder_…`")).toEqual(served.sort());
});

test("a metric gives the size of history", async () => {
  const c = newCluster();
  await c.startRecorder();
  const { listen } = c.lines.find(({ msg }) => msg === "started");
  const size = async () =>
    Number(/^\w+history_bytes (\d+)/m.exec(await (await fetch(`http://${listen}/metrics`)).text())[1]);
  await c.pass(10);
  expect(await size()).toBe(0);
  job(c, "etl", "Failed");
  await c.pass(20);
  const stored = JSON.stringify([c.all("runrecords"), c.all("templaterecords")]).length;
  expect(await size()).toBeWithin(stored, stored + 4096);
});

test.each([
  [false, ""],
  [true, 'run_namespace="ci",'],
])("with usage.metrics %p, the counters tell cancelled runs from failed ones", async (metrics, label) => {
  const c = newCluster();
  await c.startRecorder({ usage: { metrics } });
  const { listen } = c.lines.find(({ msg }) => msg === "started");
  job(c, "etl", "Failed");
  job(c, "stopped");
  await c.pass(5);
  c.remove("jobs", "stopped");
  await c.pass(20);
  const text = await (await fetch(`http://${listen}/metrics`)).text();
  for (const verdict of ["failed", "cancelled"]) expect(text).toContain(`runs_total{${label}verdict="${verdict}"} 1`);
  expect(text).toMatch(/^stepwarden_recorder_failed_seconds_total\S* 5$/m);
  expect(text.includes('"ci"')).toBe(metrics);
});

test("the counters name at most 200 namespaces, and count the runs of all", async () => {
  const { runs, registry } = new RecorderMetrics(true);
  for (let n = 0; n < 300; n++) runs.observe(`ns-${n}`, { endings: [], durations: [[5, 1]], steps: [], sums: {} });
  const { values } = await registry.getSingleMetric("stepwarden_recorder_runs_total").get();
  expect([values.length, values.at(-1)]).toMatchObject([201, { labels: { run_namespace: "(other)" }, value: 100 }]);
});

test("doctor says whether the recorder runs, and what it is refused", async () => {
  const c = newCluster();
  const check = async () => {
    const [body] = c.all("leases");
    const api = {
      access: {},
      serverTime: c.clock.wall(),
      send: async () => ({ ok: !!body, status: body ? 200 : 404, body }),
    };
    const [{ status, detail }] = await checkRecorder(api, "recorder");
    return `${status}: ${detail}`;
  };
  expect(await check()).toBe("warn: it has never started");
  c.refuse = ({ plural }) => (plural === "taskruns" ? 403 : undefined);
  const recorder = await c.startRecorder();
  await c.pass(10);
  expect(await check()).toBe("warn: a: taskruns cannot be watched: 403 no");
  c.refuse = ({ plural, method }) => (plural === "runrecords" && method === "POST" ? 403 : undefined);
  job(c, "etl", "Failed");
  await c.pass(60);
  expect(await check()).toBe("warn: a: a run in ci cannot be recorded: 403 no");
  c.refuse = () => undefined;
  await c.pass(120);
  expect(await check()).toBe("ok: a records runs");
  recorder.kill();
  await c.pass(120);
  expect(await check()).toStartWith("warn: it stopped 2m");
});

test("a bad Lease name is refused", async () => {
  expect(await cli(["recorder", "--lease", "a/b/c"])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("--lease takes"),
  });
});

helmTest("the recorder may watch what it needs and write only history, and `view` may only read that", async () => {
  const objects = await render();
  const rights = rightsIn(roleOf(objects, "recorder")).filter((right) => !/records|steplogs/.test(right));
  const watched = listFeeds(await parseConfig({})).flatMap(({ resource }) => [
    `list ${resource.plural}`,
    `watch ${resource.plural}`,
  ]);
  expect(rights.filter((right) => !right.startsWith("get ")).sort()).toEqual(
    [...watched, "list customruns", "list workloads"].sort(),
  );
  const view = roleOf(objects, "view-records");
  expect(view.metadata.labels["rbac.authorization.k8s.io/aggregate-to-view"]).toBe("true");
  expect(new Set(view.rules.flatMap(({ verbs }) => verbs))).toEqual(new Set(["get", "list", "watch"]));
  expect(roleOf(objects, "doctor").rules).toMatchObject([{ resourceNames: ["stepwarden-recorder"], verbs: ["get"] }]);
  const { securityContext, volumes } = ofKind(objects, "Deployment")[0].spec.template.spec;
  expect([securityContext.runAsNonRoot, volumes.filter(({ hostPath }) => hostPath)]).toEqual([true, []]);
});

helmTest("with namespaces it has no right elsewhere, and with history off there is nothing of it", async () => {
  const scoped = await render({ config: { namespaces: ["ci"] } });
  const bindings = scoped.filter(({ subjects }) => subjects?.[0].name === "stepwarden-recorder");
  expect(bindings.map(({ metadata }) => metadata.namespace).sort()).toEqual(["ci", "stepwarden"]);
  const off = await render({ config: { history: { enabled: false } }, rbac: { reader: false } });
  expect(JSON.stringify(off)).not.toMatch(/recorder|runrecords/);
});
