import { expect, test } from "bun:test";
import { summarize } from "../../../agent/node/sources/usage/summary.ts";
import { shareMemoryFixes } from "../../../agent/runs/one-fix.ts";
import { advise } from "../../../agent/sizing/advice.ts";
import { Rig } from "../rules/rig.ts";
import { exited, pod } from "../rules/snapshots.ts";
import { MI, rowsOf } from "./runs.ts";

const sized = (limit, more) => ({ memoryLimit: limit, memoryRequest: limit, ...more });
const killed = (limit, more) => exited("main", "main", 137, sized(limit, { reason: "OOMKilled", ...more }));
const used = (peak, more) => ({
  name: "main",
  samples: 40,
  observedMs: 9000,
  peakBytes: peak * MI,
  ended: true,
  ...more,
});
const at = (scope, held) => ({
  memory: { scope, heldBytes: held * MI, volumeBytes: 0, grownBytes: 0, grownInMs: 1000 },
});
const raised = (from, to) => {
  const declared = { limitBytes: 64 * MI, requestBytes: 64 * MI };
  return { main: { declared, fromBytes: from * MI, toBytes: to * MI, askedBytes: [to * MI], answer: "taken" } };
};

/** The findings of a pod that has ended, and the row that `usage` makes of it. */
function tell(containers, facts) {
  const phase = containers.at(-1).exitCode === 0 ? "Succeeded" : "Failed";
  const rig = new Rig().see(pod("a", { phase, containers }), facts).wait(10_000);
  const usage = summarize(rig.evaluator.node.pods.get("a"), Object.values(facts.usageSoFar), undefined, true);
  const row = advise(rowsOf(usage)).find(({ container }) => container === "main");
  return {
    messages: rig
      .findings("a")
      .map(({ message }) => message)
      .join("\n"),
    row,
  };
}

test.each([
  ["a kill", killed("128Mi"), { usageSoFar: { "id-main": used(127, at("container", 127)) } }, "256Mi"],
  ["a kill at a decimal limit", killed("500M"), { usageSoFar: { "id-main": used(470) } }, "954Mi"],
  [
    "a kill after a raise",
    killed("256Mi"),
    { usageSoFar: { "id-main": used(255, at("container", 255)) }, resizes: raised(128, 256) },
    "512Mi",
  ],
  [
    "a step that a raise saved",
    exited("main", "main", 0, sized("512Mi")),
    { usageSoFar: { "id-main": used(385) }, resizes: raised(256, 512) },
    "640Mi",
  ],
  [
    "a kill, and a restart that was cut short",
    exited("main", "main", 143, sized("256Mi", { previous: { id: "first", reason: "OOMKilled", exitCode: 137 } })),
    { usageSoFar: { first: used(255, at("container", 255)), "id-main": used(52) }, resizes: raised(128, 256) },
    "512Mi",
  ],
  [
    "a kill while the status lags behind the raise",
    killed("256Mi", { grantedMemoryLimit: "192Mi" }),
    { usageSoFar: { "id-main": used(254, at("container", 254)) }, resizes: raised(192, 256) },
    "512Mi",
  ],
  [
    "a kill that the status has forgotten",
    exited("main", "main", 137, sized("256Mi")),
    {
      usageSoFar: { first: used(254, { ...at("container", 254), killedAtBytes: 256 * MI }), "id-main": used(52) },
      resizes: raised(128, 256),
    },
    "512Mi",
  ],
])("the findings and `usage` give one limit for %s", (_, container, facts, limit) => {
  const { messages, row } = tell([container], facts);
  const sizes = [...messages.matchAll(/(?:Try|Set its .* to) (\S+)(?:\.|, if)/g)].map(([, size]) => size);
  expect([...new Set(sizes)]).toEqual([limit]);
  expect(row.resources.limits.memory).toBe(limit);
});

test("a kill by what an init container left names the pod's limit and the volume, and the advice covers both", () => {
  const memoryVolumes = ["shm"];
  const containers = [
    exited("fetch", "init", 0, sized("480Mi", { memoryVolumes })),
    killed("480Mi", { memoryVolumes }),
  ];
  const { messages, row } = tell(containers, {
    usageSoFar: { "id-main": used(178, { ...at("pod", 178), leftBytes: 300 * MI }) },
  });
  expect(messages).toMatch(/hit the pod's 480Mi limit.* left in memory volume "shm" held 300Mi.* Try 960Mi/);
  expect(row.resources).toEqual({ requests: { memory: "960Mi" }, limits: { memory: "960Mi" } });
});

test("the pods of one step get the fix of the highest peak, and other steps and findings keep their own", () => {
  const found = (step, limitBytes, fix, container = "main") => ({ step, finding: { container, limitBytes, fix } });
  const all = [
    ...[found("items", 256, "256"), found("items", 640, "640"), found("items", 0, "enough")],
    ...[found("items", undefined, "use fewer threads"), found("items", 64, "64", "proxy"), found("other", 0, "enough")],
  ];
  expect(all.map(shareMemoryFixes(all)).map(({ fix }) => fix)).toEqual([
    "640",
    "640",
    "640",
    "use fewer threads",
    "64",
    "enough",
  ]);
});
