import { expect } from "bun:test";
import { resolve } from "node:path";
import { HISTORY_API_VERSION } from "../../../proto/history.ts";
import { CEILING_ANNOTATION } from "../../../proto/names.ts";
import { BrowserPage, lacksBrowser, removePages } from "../../harness/browser.ts";
import { Explainer } from "../../harness/explainer.ts";
import { grantView, recordOf, startRecorder } from "../../harness/recorder.ts";
import { eventually } from "../../harness/wait.ts";
import { type Case, times } from "../case.ts";
import { shell } from "./workflows.ts";

const PICTURE = resolve(import.meta.dir, "../../../docs/page.png");
const PASSWORD = "hunter2-secret";
const ROWS = "{{workflow.parameters.rows}}";

/** One process grows by a tenth of this many MiB each second, and then holds it all. */
const growing = (mebibytes: string) =>
  `(for n in $(seq 10); do dd if=/dev/zero bs=$((${mebibytes} / 10))M count=1; sleep 1; done; sleep 2) 2>/dev/null | dd of=/dev/null bs=1G count=1 iflag=fullblock 2>/dev/null`;
const sized = (request: string, limit: string) => ({
  resources: { requests: { memory: request }, limits: { memory: limit } },
});
const loadScript = `echo "connecting to postgres://etl:{{workflow.parameters.password}}@db/orders"; echo "sorting ${ROWS} million rows in memory"; ${growing(`${ROWS} * 10`)}`;

const templates = [
  {
    name: "main",
    dag: {
      tasks: [
        { name: "extract", template: "extract" },
        { name: "clean", template: "clean", depends: "extract", withItems: ["eu", "us", "asia"] },
        { name: "load", template: "load", depends: "clean" },
      ],
    },
  },
  { name: "extract", container: shell(growing("30"), sized("64Mi", "128Mi")) },
  { name: "clean", container: shell(growing(`${ROWS} * 6`), sized("64Mi", "96Mi")) },
  {
    name: "load",
    metadata: { annotations: { [CEILING_ANNOTATION]: "128Mi" } },
    container: shell(loadScript, sized("96Mi", "128Mi")),
  },
];

/** With STEPWARDEN_CAPTURE=page it also draws the README's picture. */
export const page: Case = {
  name: "page",
  wave: "alone",
  agentOnly: true,
  config: { history: { logs: true }, rules: { MemoryNearLimit: { action: "raise" } } },
  skip: () => (lacksBrowser() ? "it needs chromium" : undefined),
  async run({ cluster, namespace, api, scene }) {
    const recorder = await startRecorder(cluster, namespace, { history: { logs: true } });
    scene.defer(() => recorder.kill());
    scene.defer(removePages);
    await grantView(cluster, api, "owner", { apiGroups: ["argoproj.io"], resources: ["workflows"] });
    const play = async (rows: number) => {
      const parameters = Object.entries({ rows, password: PASSWORD }).map(([name, value]) => ({
        name,
        value: `${value}`,
      }));
      const spec = { entrypoint: "main", arguments: { parameters }, templates };
      const workflow = await api.create({ kind: "Workflow", metadata: { generateName: "nightly-" }, spec });
      await recordOf(api, workflow.metadata.name, 1, { timeoutMs: 400_000 });
      await api.delete(workflow);
    };
    const isCounted = (runs: number) => async () =>
      (await api.list({ apiVersion: HISTORY_API_VERSION, kind: "TemplateRecord" }))[0]?.spec.runs === runs;
    await Promise.all(times(5, () => play(4)));
    await eventually(isCounted(5));
    await play(16);
    await eventually(isCounted(6));
    await eventually(async () => (await api.list("Pod")).length === 0);

    const { stdout: html } = await new Explainer(cluster.node, namespace).run(
      "explain",
      "nightly",
      "--html=-",
      "--as=owner",
    );
    using opened = await BrowserPage.open(html);
    if (process.env.STEPWARDEN_CAPTURE === "page") await Bun.write(PICTURE, await opened.screenshot());
    expect((await opened.texts("header dd"))[0]).toContain("OOMKilled");
    expect(await opened.texts("h2")).toEqual(["Where the time went", "Memory", "What changed", "Recent runs", "Log"]);
    expect((await opened.texts(".memory .caption")).join()).toMatch(/raised to.*was OOM-killed/);
    expect(await opened.texts("samp span")).toContain("sorting 16 million rows in memory");
    expect(html).not.toContain(PASSWORD);
  },
};
