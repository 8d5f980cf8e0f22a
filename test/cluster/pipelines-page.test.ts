import { expect } from "bun:test";
import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { parse } from "yaml";
import { clusterTest, stepwarden } from "../harness/index.ts";
import { recordOf, startRecorder } from "../harness/recorder.ts";
import { images } from "../harness/workloads/images.ts";
import { blocksOf } from "../unit/docs/pages.ts";

const PAGE = "docs/pipelines.md";

/** Without what varies: ages, names, measurements, and where a terminal would wrap. */
const masked = (text) =>
  text
    .replace(/^Used .*\n/m, "")
    .replace(/\b(\d+m)?\d+m?s\b/g, "AGE")
    .replace(/\S+(?=\/load:)|\(pod .*\)/g, "NAME")
    .replace(/\s+/g, " ")
    .trim();

clusterTest("the samples of the pipeline owner's page work as written", async (t) => {
  const [recorder] = await Promise.all([
    startRecorder(t.cluster, t.namespace),
    t.startAgent({ config: { progress: { interval: "1s" } } }),
  ]);
  t.defer(() => recorder.kill());
  const manifest = blocksOf(PAGE, "yaml")[0].replace(/busybox:\S+/, images.busybox);
  await writeFile(join(t.dir, "train.yaml"), manifest);
  await t.job({ name: "load", script: "echo no such table; exit 3" });
  const job = await t.api.create(parse(manifest));
  const pod = await t.podOf(job);
  await t.api.waitFor(pod, ({ metadata }) => metadata.annotations["stepwarden/progress"] === "4/4");
  await Promise.all([
    t.usageOf(pod, "main"),
    recordOf(t.api, "load"),
    t.api.waitFor(job, ({ status }) => status.completionTime),
  ]);

  const run = async (line) => {
    const script = `stepwarden() { ${stepwarden.join(" ")} -n ${t.namespace} "$@"; }\n${line}`;
    const { code, stdout, stderr } = await t.node.tryRun(["bash", "-euc", script], { cwd: t.dir });
    expect(code, `${line}\n${stderr}`).toBe(0);
    return stdout + stderr;
  };
  const [, command, shown] = blocksOf(PAGE, "console")[0].match(/^\$ (.*)\n([\s\S]*)/);
  expect(masked(await run(command))).toBe(masked(shown));

  const lines = blocksOf(PAGE, "sh").flatMap((block) => block.trim().split("\n"));
  // The last one writes the file that another reads.
  const printed = [...(await Promise.all(lines.slice(0, -1).map(run))), await run(lines.at(-1))];
  const wanted = [
    /job\/load +failed .*ContainerFailed/,
    /no such table/,
    /load\.html/,
    /^No run is waiting or stuck/,
    /Critical path.*█ work/s,
    /train +1 +memory .*512Mi/,
    /--write would change \d/,
    /changed \d/,
  ];
  expect(printed).toEqual(wanted.map((pattern) => expect.stringMatching(pattern)));
  expect(await readFile(join(t.dir, "load.html"), "utf8")).toContain("no such table");
  // One good run is enough to add a request, and too few to lower one.
  expect(await readFile(join(t.dir, "train.yaml"), "utf8")).toMatch(/requests: \{ memory: 512Mi, cpu: \w+ \}/);
});
