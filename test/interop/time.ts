import { expect } from "bun:test";
import { type Json, ref } from "../harness/api.ts";
import { capture } from "../harness/capture.ts";
import { namedShare } from "../harness/delays.ts";
import { Explainer } from "../harness/explainer.ts";
import { recordOf, startRecorder } from "../harness/recorder.ts";
import type { Side } from "./case.ts";

/** Asks where the time of a case's runs went: while they exist, and from history once they are deleted. */
export async function startTiming(side: Side, apiVersion: string, kind: string) {
  const { cluster, namespace, api, scene, release } = side;
  const recorder = await startRecorder(cluster, namespace);
  scene.defer(() => recorder.kill());
  const explainer = new Explainer(cluster.node, namespace);
  const ask = async (name: string): Promise<Json> =>
    JSON.parse((await explainer.run("explain", name, "--json")).stdout);
  /** With `STEPWARDEN_CAPTURE` set, it saves the run as it is now, under test/fixtures/runs. */
  const save = async (name: string, suffix = "") =>
    process.env.STEPWARDEN_CAPTURE &&
    capture(cluster, namespace, `${release.engine}/${name}${suffix}`, [`${kind}/${name}`]);
  return {
    async whileRunning(name: string): Promise<Json> {
      await save(name, "-running");
      return ask(name);
    },
    /** For a run that has ended. History must say the same of it. */
    async afterwards(name: string): Promise<Json> {
      await save(name);
      await recordOf(api, name);
      const live = await ask(name);
      const run = { apiVersion, ...ref(kind, name) };
      await api.delete(run, { propagationPolicy: "Foreground" });
      await api.waitGone(run);
      const recalled = await ask(name);
      const share = namedShare(live);
      side.note(
        `${name}: ${(100 * share).toFixed(1)}% of ${live.timing.seconds} s named; ${JSON.stringify(live.timing.phases)}`,
      );
      expect(share).toBeGreaterThanOrEqual(0.95);
      expect(recalled).toMatchObject({ recorded: expect.any(String), deleted: true });
      expect(recalled.timing.phases).toEqual(live.timing.phases);
      expect((await explainer.run("explain", name, "--time")).stdout).toContain("* Critical path");
      return live;
    },
  };
}
