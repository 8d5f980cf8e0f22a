import { expect } from "bun:test";
import { cp } from "node:fs/promises";
import { join } from "node:path";
import { files, version } from "../../package.json";
import { TAG } from "../../scripts/image.ts";
import { clusterTest, loadAgentImage, run } from "../harness/index.ts";
import { blocksOf, ROOT, read } from "../unit/docs/pages.ts";

const PAGE = "docs/getting-started.md";
const shell = (script) => ["bash", "-euc", script];

/** Ages, the size of a raise and how early it comes vary from run to run. */
const masked = (text) =>
  text
    .replace(/\b\d+[ms](\d+s)?\b/g, "AGE")
    .replace(/ to \d+Mi/g, " to SIZE")
    .replace("growing towards", "close to");

clusterTest("the commands of the getting-started page work as written, and print what it shows", async (t) => {
  const [buildImage, installCommand, ...onCluster] = blocksOf(PAGE, "sh");
  const [checkout, prefix] = [join(t.dir, "checkout"), join(t.dir, "prefix")];
  for (const path of [...files, "package.json"]) await cp(join(ROOT, path), join(checkout, path), { recursive: true });

  // The page leaves its first step to the reader. This node has no registry, so the images are loaded into it.
  expect(buildImage).toMatch(new RegExp(`^IMAGE=\\S+ TAG=${version}\\n.* -t "\\$IMAGE:\\$TAG" `));
  const [image, tag] = TAG.split(":");
  // npm needs the network, which only the host has.
  const npm = [`prefix=${prefix}`, "prefer_offline=true", "audit=false"].map((each) => `npm_config_${each}`);
  await Promise.all([
    loadAgentImage(t.cluster),
    t.cluster.loadBusyboxAs(read(PAGE).match(/(?<=image: )busybox:\S+/)[0]),
    run(["env", ...npm, ...shell(installCommand)], { cwd: checkout }),
  ]);

  const script = [`PATH=${prefix}/bin:$PATH`, ...onCluster].join("\n");
  const options = { cwd: checkout, env: { IMAGE: image, TAG: tag }, timeoutMs: 480_000 };
  const { code, stdout, stderr } = await t.node.tryRun(shell(script), options);
  expect(code, stdout + stderr).toBe(0);
  // The other lines hold random names and measurements, or rest on reports that may still be on their way.
  const shown = blocksOf(PAGE, "text").flatMap((sample) => sample.match(/^(Job|Cause|Finding|Fix) .*/gm));
  expect(masked(stdout).split("\n")).toEqual(expect.arrayContaining(shown.map(masked)));
});
