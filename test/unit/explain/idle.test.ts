import { expect, test } from "bun:test";
import { stuckLines } from "../../../agent/cli/view/stuck.ts";
import { Terminal } from "../../../agent/cli/view/terminal.ts";
import { ask, at, exited, listStuck, meta, NOW_MS, pod, running } from "./objects.ts";

const finding = { reason: "StepIdle", message: "", summary: "it sleeps.", container: "main", subject: "" };
const jobs = [{ metadata: meta("load"), spec: {}, status: { active: 1 } }];

function objectsOf(states, more = {}) {
  const report = { version: 1, node: "n1", pod: "p", uid: "p", time: at(30), findings: [finding] };
  const annotations = { "stepwarden/finding": JSON.stringify(report) };
  return { jobs, pods: [pod(meta("p", "Job/load", { annotations }), "Running", states)], ...more };
}

test("a run with an idle step is running, and stuck lists it apart with its last line", async () => {
  const objects = objectsOf({ main: running }, { log: `${at(10)} querying\x1b[2J the warehouse\n` });
  expect(await ask("job/load", objects)).toMatchObject({ verdict: "running", trouble: false });
  const survey = await listStuck(objects);
  expect(stuckLines(survey, new Terminal(100, false), NOW_MS)).toEqual([
    "Running but idle, perhaps by design:",
    "  idle        1m  job/load",
    "    StepIdle: it sleeps.",
    "    Its last line, 1m20s ago: querying the warehouse",
    "",
    "0 stuck, 0 waiting and 1 idle, of 1 unfinished run.",
  ]);
  expect(stuckLines(survey, new Terminal(Infinity, false), NOW_MS)).toEqual([
    "idle        1m  job/load  StepIdle: it sleeps. Its last line, 1m20s ago: querying the warehouse",
  ]);
});

test("a report on a container that has ended since is not listed", async () => {
  expect((await listStuck(objectsOf({ main: exited(0), other: running }))).idle).toEqual([]);
});
