import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { actsIn, failsFast, leftBehind, PROPERTIES, waitToFail } from "./oracle.ts";
import { play, scenario } from "./scenarios.ts";

const seed = Number(process.env.STEPWARDEN_SEED ?? 1);
const numRuns = Number(process.env.STEPWARDEN_RUNS ?? 600);

test(
  "in any history, the agent keeps every promise, and the histories reach every kind of decision",
  async () => {
    const reached = new Set<string>();
    const keepsPromises = fc.property(scenario, (history) => {
      const log = play(history);
      for (const { decision } of log) if (decision?.code) reached.add(decision.code);
      for (const act of actsIn(log, history)) {
        reached.add(act.reason).add(`${act.remedy} ${act.ownerKind}`);
        if (act.reason === "SupersededAttempt") reached.add(leftBehind(act));
        if (act.remedy === "evict") reached.add(`evict ${act.ownerKind} ${act.atOnce ? "at once" : "with grace"}`);
        if (failsFast(act)) reached.add(`${waitToFail(act).kind} ${act.reason}`).add(`fail fast ${act.ownerKind}`);
        const broken = Object.keys(PROPERTIES).filter((name) => !PROPERTIES[name](act));
        if (broken.length > 0)
          throw new Error(`${act.remedy} ${act.uid} for ${act.reason} at ${act.at} breaks: ${broken.join("; ")}`);
      }
    });
    await fc.assert(keepsPromises, { seed, numRuns });

    const wanted = [
      ...["argo", "tekton", "job"].flatMap((kind) => [`evict ${kind}`, `fail ${kind}`]),
      ...["fail labelled", "InitContainerOOMKilled", "SandboxLost", "SupersededAttempt", "SandboxFailed"],
      ...["ImagePullFailed", "VolumeStuck", "ContainerNotStarted", "SandboxFailed"].flatMap((reason) => [
        `certain ${reason}`,
        `doubtful ${reason}`,
      ]),
      ...["certain StartupBlocked", ...["argo", "tekton", "job", "labelled"].map((kind) => `fail fast ${kind}`)],
      ...["archived", "never adopted", "evict argo at once", "evict argo with grace"],
      ...["VolumeStuck", "ImagePullFailed", "ContainerNotStarted", "ExecutorHung", "SidecarOutlivesStep"],
      ...[
        "ProgressStalled",
        "ProcessOOMKilled",
        "kept",
        "main-succeeded",
        "not-the-node",
        "not-replaced",
        "budget-spent",
      ],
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
