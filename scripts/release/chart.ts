import { cp, rename } from "node:fs/promises";
import { join } from "node:path";
import { $ } from "bun";
import { parseDocument } from "yaml";
import { version } from "../../package.json";

/** Packages the chart with `repository` as its default image. `dir` is for its work. */
export async function packageChart(repository: string, archive: string, dir: string): Promise<void> {
  const chart = join(dir, "chart");
  await cp(join(import.meta.dir, "../../deploy/chart"), chart, { recursive: true });
  const file = Bun.file(join(chart, "values.yaml"));
  const values = parseDocument(await file.text());
  values.setIn(["image", "repository"], repository);
  // An empty tag means the chart's appVersion, so the image follows the chart even under `--reuse-values`.
  values.setIn(["image", "tag"], "");
  await file.write(values.toString({ lineWidth: 0 }));
  await $`helm package ${chart} --destination=${dir}`.quiet();
  await rename(join(dir, `stepwarden-${version}.tgz`), archive);
}
