import { expect } from "bun:test";
import { hostProgram } from "../../bench/raise/programs.ts";
import { type Json, ref } from "../../harness/api.ts";
import { type Case, type Side, seconds } from "../case.ts";
import { eventsOf, oneStep, running, shell, submit } from "./workflows.ts";

/** A folder that `pip install --target` has filled. The program runs on the host's `/usr/bin/python3`. */
const { TQDM_DIST } = process.env;
const ANNOTATIONS = { "stepwarden/progress-from": "log", "stepwarden/stall-after": "15s" };

/** Runs a loop under tqdm until the Workflow shows some of it as done. */
async function showsProgress(side: Side, name: string, total: number, pauseSeconds: number, env: object = {}) {
  const program = `import time\nfrom tqdm import tqdm\nfor i in tqdm(range(${total}), desc="epoch 1"): time.sleep(${pauseSeconds})`;
  const { main, spec } = hostProgram(128, "") as Json;
  const container = shell("", {
    command: ["/usr/bin/python3", "-c", program],
    env: Object.entries({ PYTHONPATH: "/tqdm", ...env }).map(([name, value]) => ({ name, value })),
    volumeMounts: [...main.volumeMounts, { name: "tqdm", mountPath: "/tqdm", readOnly: true }],
  });
  const volumes = [...spec.volumes, { name: "tqdm", hostPath: { path: TQDM_DIST } }];
  await submit(side, name, oneStep({ metadata: { annotations: ANNOTATIONS }, container }, { volumes }));
  await running(side, name);
  const start = performance.now();
  const isUnderWay = ({ status }: Json) => new RegExp(`^[1-9]\\d*/${total}$`).test(status?.progress);
  const { status } = await side.api.waitFor(ref("Workflow", name), isUnderWay, { timeoutMs: 120_000 });
  side.note(`${name}: ${status.phase}, at ${status.progress} after ${seconds(performance.now() - start)}`);
  expect(status.phase).toBe("Running");
}

export const logProgress: Case = {
  name: "log-progress",
  wave: "timed",
  agentOnly: true,
  skip: () => (TQDM_DIST ? undefined : "TQDM_DIST is not set"),
  async run(side) {
    await Promise.all([
      showsProgress(side, "held-back", 3000, 0.1),
      showsProgress(side, "in-lines", 150, 1, { TQDM_POSITION: "-1" }),
    ]);
    expect(await eventsOf(side, "ProgressStalled")).toEqual([]);
  },
};
