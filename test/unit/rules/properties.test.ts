import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { actsIn, PROPERTIES } from "./oracle.ts";
import { play, scenario } from "./scenarios.ts";

const seed = Number(process.env.STEPWARDEN_SEED ?? 1);
const numRuns = Number(process.env.STEPWARDEN_RUNS ?? 600);

test(
  "in any history, the agent keeps every promise, and the histories reach every kind of decision",
  () => {
    const reached = new Set<string>();
    const keepsPromises = fc.property(scenario, (history) => {
      const log = play(history);
      for (const { decision } of log) if (decision?.code) reached.add(decision.code);
      for (const act of actsIn(log, history)) {
        reached.add(act.reason).add(`${act.remedy} ${act.ownerKind}`);
        const broken = Object.keys(PROPERTIES).filter((name) => !PROPERTIES[name](act));
        if (broken.length > 0) throw new Error(`${act.remedy} ${act.uid} at ${act.at} breaks: ${broken.join("; ")}`);
      }
    });
    fc.assert(keepsPromises, { seed, numRuns });

    const wanted = [
      ...["argo", "tekton", "job"].flatMap((kind) => [`evict ${kind}`, `fail ${kind}`]),
      ...["fail labelled", "InitContainerOOMKilled", "SandboxLost", "SupersededAttempt", "SandboxFailed"],
      ...["VolumeStuck", "ImagePullFailed", "ContainerNotStarted", "ExecutorHung", "SidecarOutlivesStep"],
      ...["ProcessOOMKilled", "kept", "main-succeeded", "not-the-node", "not-replaced", "budget-spent"],
      ...[
        "breaker-open",
        "disruption-budget",
        "forbidden",
        "grace",
        "next-failure",
        "evidence",
        "stale-view",
        "rate-limit",
        "retry",
      ],
    ];
    expect(wanted.filter((word) => !reached.has(word))).toEqual([]);
  },
  numRuns * 200,
);
