import { Replay } from "../../../agent/node/journal/replay/replay.ts";

/** A whole replay, held in memory. */
export function replay(recording, defaults, config) {
  const run = new Replay(recording, defaults, config);
  return { steps: [...run.steps()], pods: run.pods, differences: run.differences() };
}
