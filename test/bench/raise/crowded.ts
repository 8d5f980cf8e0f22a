import { RAISE, shrinkNode } from "../../cluster/raise/steps.ts";
import { statusOf } from "../../harness/index.ts";
import { launch, PATIENCE, range, type Section } from "../section.ts";
import { grows, hostProgram } from "./programs.ts";
import { lost, runSteps } from "./trial.ts";

const [STEPS, STEP_MIB, NEIGHBOURS, NEIGHBOUR_MIB] = [10, 256, 2, 512];
/** Enough for three of the ten to double. */
const SPARE_MIB = 3 * STEP_MIB;

/** Ten steps climb at once on a node that is nearly full, beside neighbours that use what they have asked for. */
export const crowded: Section = async (t, show) => {
  await shrinkNode(t, STEPS * STEP_MIB + NEIGHBOURS * NEIGHBOUR_MIB + SPARE_MIB);
  await launch(t, RAISE);
  const holds = `/usr/bin/python3 -c 'import time; held = b"x" * ${NEIGHBOUR_MIB - 24} * 2**20; time.sleep(9000)'`;
  const unwatched = { labels: { "stepwarden/watch": undefined } };
  const neighbours = await Promise.all(
    range(NEIGHBOURS).map(() =>
      t.labelledPod({ ...hostProgram(2 * NEIGHBOUR_MIB, `exec ${holds}`, NEIGHBOUR_MIB), ...unwatched }),
    ),
  );
  for (const pod of neighbours) await t.waitForContainer(pod, "main", "running", PATIENCE);
  const steps = range(STEPS).map(() => hostProgram(STEP_MIB, grows(Math.round(STEP_MIB * 1.8), 50, 8)));
  const results = await runSteps(t, steps, STEPS);
  show({ measure: "Ten that climb at once, with room for three: lost", value: lost(results), unit: `of ${STEPS}` });
  const after = await Promise.all(neighbours.map((pod) => t.api.get(pod)));
  const harmed = after.filter((pod) => pod.status.phase !== "Running" || !statusOf(pod, "main").state.running);
  show({ measure: "  neighbours killed or evicted", value: harmed.length, unit: `of ${NEIGHBOURS}`, target: 0 });
};
