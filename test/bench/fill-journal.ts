import { existsSync } from "node:fs";
import { join } from "node:path";
import { Recorder, running } from "../unit/journal/recorder.ts";

type Work = (recorder: Recorder, index: number) => void;

/** A pod as large in the journal as Argo's are. */
function step(index: number) {
  const name = `nightly-build-${index >> 4}-compile-${index}`;
  const owner = {
    ...running(name).owner,
    name: `nightly-build-${index >> 4}`,
    uid: String(index >> 4).padEnd(36, "0"),
  };
  return { name, more: { owner, step: `argo/${owner.uid}/${name}` } };
}

/** What fills the notable lane, and what fills the routine one. */
export const WORKLOADS: Record<string, { notable: Work; routine: Work }> = {
  "many pods": {
    notable(recorder, index) {
      const { name, more } = step(index);
      recorder.evictDeadPod(name, more);
    },
    routine(recorder, index) {
      const { name, more } = step(index);
      for (const phase of ["Pending", "Running", "Succeeded"]) recorder.see(running(`${name}-ok`, { ...more, phase }));
      recorder.observe({ kind: "gone", uid: `uid-${name}-ok` });
    },
  },
  "many readings": {
    notable(recorder, index) {
      if (index === 0) recorder.see(running("leaky"));
      recorder.fact("uid-leaky", "oomKills", { a1: { count: index + 1 } });
    },
    routine(recorder, index) {
      if (index === 0) recorder.see(running("busy"));
      recorder.fact("uid-busy", "progress", `${index}/1000000`);
    },
  },
};

/** Runs the real rules and journal until each lane has dropped its first file. */
export function fillJournal(stateDir: string, workload: (typeof WORKLOADS)[string], options = {}) {
  const recorder = new Recorder(stateDir, options);
  const has = (lane: string, number: number) =>
    existsSync(join(stateDir, "journal", `${lane}-${String(number).padStart(10, "0")}.swj`));
  const hasBegun = new Set<string>();
  const isFull = (lane: string) => {
    if (has(lane, 1)) hasBegun.add(lane);
    else return hasBegun.has(lane);
  };
  for (let index = 0; !(isFull("notable") && isFull("routine")); index++) {
    for (const lane of ["notable", "routine"] as const) if (!isFull(lane)) workload[lane](recorder, index);
    recorder.clock.advance(1000);
    recorder.conclusions.length = 0;
  }
  recorder.journal.close();
}
