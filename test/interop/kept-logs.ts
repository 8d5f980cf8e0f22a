import { Explainer } from "../harness/explainer.ts";
import { startRecorder } from "../harness/recorder.ts";
import type { Case, Side } from "./case.ts";

/** A case with a recorder, so that the agent keeps the logs of the pods that ask for it. */
export function keptLogsCase(play: (side: Side, explainer: Explainer) => Promise<void>): Case {
  return {
    name: "kept-logs",
    wave: "faults",
    startsRecorder: true,
    agentOnly: true,
    async run(side) {
      const recorder = await startRecorder(side.cluster, side.namespace);
      try {
        await play(side, new Explainer(side.cluster.node, side.namespace));
      } finally {
        await recorder.kill();
      }
    },
  };
}
