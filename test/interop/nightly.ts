import { expect } from "bun:test";
import { HISTORY_API_VERSION } from "../../proto/history.ts";
import { type Json, ref } from "../harness/api.ts";
import { Explainer } from "../harness/explainer.ts";
import { grantView, listRecords, recordOf, startRecorder } from "../harness/recorder.ts";
import { startRegistry } from "../harness/registry.ts";
import { eventually } from "../harness/wait.ts";
import type { Case, Side } from "./case.ts";

export const PASSWORD = "hunter2-secret";
const BROKEN = "test.invalid/broken:1";
const [SLOW_NIGHT, LAST_NIGHT] = [7, 10];
const SLOW_SECONDS = 60;

/** It fails at its first attempt on three nights, for a reason that no setting shows. */
export const extractScript = (batch: string, retries: string) =>
  `case ${batch}-${retries} in batch-[258]-0) exit 3;; esac`;
export const trainScript = (rows: string, run: string) =>
  `echo ${run}; [ $IMAGE != ${BROKEN} ] || exit 4; sleep ${rows}`;

interface Nightly {
  apiVersion: string;
  kind: string;
  /** The resources that the engine's own manifests add to `view`. */
  viewable: { apiGroups: string[]; resources: string[] };
  /** Defines the template `nightly`, whose step `extract` has a retry and whose step `train` runs this image. */
  define(side: Side, image: string): Promise<unknown>;
  start(side: Side, name: string, parameters: { name: string; value: string }[]): Promise<Json>;
}

/** Ten nights, with a flaky step, a slow night and a bad push. Once all is deleted, one command tells of each. */
export function nightlyCase({ apiVersion, kind, viewable, define, start }: Nightly): Case {
  const run = async (side: Side) => {
    const { cluster, namespace, api, scene } = side;
    const [recorder, registry] = await Promise.all([startRecorder(cluster, namespace), startRegistry(scene)]);
    scene.defer(() => recorder.kill());
    const image = `${registry.host}/train:latest`;
    await registry.push(image);
    await Promise.all([define(side, image), grantView(cluster, api, "owner", viewable)]);
    const explainer = new Explainer(cluster.node, namespace);
    const ask = async (...args: string[]) => (await explainer.run("explain", ...args, "--as=owner")).stdout;
    const askJson = async (name: string) => JSON.parse(await ask(name, "--json"));
    let estimate: Json;
    for (let night = 1; night <= LAST_NIGHT; night++) {
      if (night === LAST_NIGHT) await registry.push(image, BROKEN);
      const name = `nightly-${night}`;
      const values = {
        batch: `batch-${night}`,
        rows: `${night === SLOW_NIGHT ? SLOW_SECONDS : 2}`,
        password: PASSWORD,
      };
      const parameters = Object.entries(values).map(([name, value]) => ({ name, value }));
      const object = await start(side, name, parameters);
      if (night === 6) estimate = await Bun.sleep(2000).then(() => askJson(name));
      if (night === SLOW_NIGHT) {
        const late = await explainer.says(name, {
          verdict: "running",
          comparison: { slow: { step: { name: "train" } } },
        });
        expect(late.comparison.endsAt).toBeUndefined();
        expect(late.changes).toEqual([{ kind: "parameter", name: "rows", change: "changed" }]);
      }
      await recordOf(api, name);
      // The last good run's own object lets a run that is under way be compared in full.
      if (night !== SLOW_NIGHT - 1) await api.delete(object);
    }
    const totals = { apiVersion: HISTORY_API_VERSION, kind: "TemplateRecord" };
    await eventually(async () => (await api.list(totals))[0]?.spec.runs === LAST_NIGHT);
    for (const each of [{ apiVersion, kind }, ref("Pod"), ref("Event")]) await api.request("DELETE", api.path(each));
    await eventually(async () => (await api.list("Pod")).length === 0);

    const records = await listRecords(api);
    const [push, flaky, slow] = [await ask("nightly"), await ask("nightly-8"), await ask("nightly-7")];
    const error = (Date.parse(estimate.comparison?.endsAt) - Date.parse(records[5].spec.finishedAt)) / 1000;
    side.note(
      `took ${records.map(({ spec }) => spec.seconds).join(", ")} s; the sixth's estimate was off by ${error} s`,
    );
    for (const text of [push, flaky, slow]) side.note(`\n${text}`);
    const unwrap = (text: string) => text.replace(/\s+/g, " ");
    expect(unwrap(push)).toMatch(/from history.* New +Step "train" did not fail like this in the last 9 runs/);
    expect(unwrap(push)).toContain(`the image under the tag ${image} changed from sha256:`);
    expect((await askJson("nightly")).changes).toMatchObject([{ kind: "digest", steps: ["train"] }]);
    expect(unwrap(flaky)).toContain('Step "extract" failed like this in 2 of the last 7 runs, and a retry cured 2.');
    expect(unwrap(slow)).toMatch(/Slow .* Step "train" took 1m\w* instead of .* of work .* parameter "rows" changed/);
    expect((await askJson("nightly-7")).changes).toHaveLength(1);
    expect([6, 9].map((night) => records[night - 1].answer.comparison.slow)).toEqual([undefined, undefined]);
    expect((await explainer.run("report", "--as=owner")).stdout).toContain("extract");
    expect(records[8].answer.steps[0].usage.nodeType).toBe("test.small");
    expect(Math.abs(error)).toBeLessThanOrEqual(12);
    expect(JSON.stringify([records, recorder.lines])).not.toContain(PASSWORD);
  };
  return { name: "nightly", wave: "alone", startsRecorder: true, agentOnly: true, run };
}
