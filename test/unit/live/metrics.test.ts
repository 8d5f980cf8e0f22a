import { expect, test } from "bun:test";
import { DECLARATIONS, ruleOf } from "../../../agent/engines/catalog.ts";
import { ENGINES } from "../../../agent/engines/index.ts";
import { activeReasons, Metrics } from "../../../agent/node/sinks/metrics/metrics.ts";
import { stateOf } from "./fake-sinks.ts";

test.each([
  ["Pending", ["SandboxLost", "StuckTerminating"]],
  ["Failed", ["StuckTerminating"]],
])("of a %s pod's findings, %j count as standing", (phase, expected) => {
  const state = stateOf("a", { phase });
  for (const reason of ["SandboxLost", "StuckTerminating"])
    state.tracked.set(reason, { rule: ruleOf(reason), finding: { reason } });
  expect(activeReasons(state)).toEqual(expected);
});

test("a node's first forbidden action counts as an increase, since its series starts at zero", async () => {
  const { values } = await new Metrics(DECLARATIONS, ENGINES).actions.get();
  expect(values).toContainEqual({ labels: { reason: "SandboxLost", remedy: "fail", outcome: "forbidden" }, value: 0 });
});
