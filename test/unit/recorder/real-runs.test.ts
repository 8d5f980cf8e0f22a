import { expect, test } from "bun:test";
import { CAPTURED_RUNS } from "../../harness/capture.ts";
import { captured } from "../explain/captured.ts";
import { ask } from "../explain/objects.ts";
import { fakeClusters } from "./fake-cluster.ts";

const newCluster = fakeClusters();
const fixtures = [...new Bun.Glob("*/*.json").scanSync(CAPTURED_RUNS)].map((path) => path.replace(".json", "")).sort();
const gist = ({ verdict, since, trouble, cause, steps, history }) => ({
  ...{ verdict, since, trouble, reason: cause?.reason, class: cause?.class },
  steps: [...steps, ...history].map(({ verdict, cause, exitCode, pod, usage }) => [
    verdict,
    cause?.reason,
    exitCode,
    pod,
    usage,
  ]),
});

test("of each real run that has ended, the record says what explain says without logs", async () => {
  const [recorded, explained] = [{}, {}];
  for (const fixture of fixtures) {
    const { logs: _, nowMs, ...objects } = await captured(fixture);
    const name = fixture.split("/")[1];
    const answer = await ask(name, { ...objects, nowMs }).catch(() => undefined);
    if (!["failed", "succeeded"].includes(answer?.verdict) || answer.latestRun || answer.deleted) continue;
    const c = newCluster(nowMs);
    for (const [plural, all] of Object.entries(objects)) for (const object of all) c.put(plural, object);
    await c.startRecorder();
    await c.pass(8);
    const records = c.records().filter(({ spec }) => spec.name === name || spec.kind === "Pod");
    recorded[fixture] = records.map(({ answer }) => gist(answer));
    explained[fixture] = [gist(JSON.parse(JSON.stringify(answer)))];
  }
  expect(Object.keys(explained).length).toBeGreaterThan(30);
  expect(recorded).toEqual(explained);
});
