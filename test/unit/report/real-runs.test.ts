import { expect, test } from "bun:test";
import { tallyRun } from "../../../agent/runs/report/tally-run.ts";
import { attemptsSince, toRunRecord } from "../../../agent/runs/run-record.ts";
import { captured } from "../explain/captured.ts";
import { ask } from "../explain/objects.ts";

test("on real Argo, a step that passed on its retry is cured, and its first attempt is lost time", async () => {
  const answer = await ask("shapes", await captured("argo/shapes"));
  const { spec } = toRunRecord(answer, { uid: "", template: "shapes", startedAt: "2020-01-01T00:00:00Z" });
  const { steps, sums } = tallyRun(spec, attemptsSince(answer, 0), answer);
  expect([steps, sums.retriedSeconds]).toEqual([[{ step: "flaky", failed: 0, passedNext: 0, cured: 1 }], 20]);
});
