import { expect, test } from "bun:test";
import { readPipelineDefinition } from "../../../agent/engines/tekton/definition.ts";
import { createHasher } from "../../../agent/recorder/key.ts";
import { findChanges } from "../../../agent/runs/compare/changes.ts";
import { fingerprint } from "../../../agent/runs/compare/fingerprints.ts";
import { ask, meta } from "../explain/objects.ts";
import { fakeClusters } from "../recorder/fake-cluster.ts";

const newCluster = fakeClusters();
const { keyId, hash } = createHasher();

/** Tekton has put the values into the script, as it does in a TaskRun's status. */
function settingsOf(name, { rows = "100", program = "load", retries = 0, shards = ["eu", "us"] } = {}) {
  const taskRuns = shards.map((shard) => {
    const taskName = `${name}-load-${shard}`;
    const attempt = (count) => ({
      taskSpec: { steps: [{ script: `${program} ${rows} ${shard} /out/${taskName} ${count}` }] },
    });
    return {
      metadata: { name: taskName, labels: { "tekton.dev/pipelineTask": "load" } },
      spec: { params: [{ name: "shard", value: shard }] },
      status: { ...attempt(retries), retriesStatus: retries > 0 ? [attempt(0)] : undefined },
    };
  });
  const run = { metadata: { name }, spec: { params: [{ name: "rows", value: rows }] } };
  const subject = { answer: { kind: "PipelineRun", namespace: "ci" }, template: "etl", startedMs: 0 };
  return { keyId, groups: fingerprint(subject, run, readPipelineDefinition(run, taskRuns), hash) };
}

test.each([
  ["the run's name", {}, []],
  ["the number of the attempt", { retries: 1 }, []],
  ["which members of a matrix have started", { shards: ["us"] }, []],
  ["a parameter", { rows: "600" }, [{ kind: "parameter", name: "rows" }]],
  ["the script", { program: "drop" }, [{ kind: "command", steps: ["load"] }]],
])("a script with values in it, where %s differs", (_, given, expected) => {
  expect(findChanges(settingsOf("a"), settingsOf("b", given), [])).toMatchObject(expected);
});

test.each([
  ["pipelineruns", "tekton.dev/pipeline"],
  ["taskruns", "tekton.dev/task"],
])("%s of one template are compared, whatever their own names", async (plural, label) => {
  const c = newCluster();
  await c.startRecorder();
  const fail = (name) => {
    const conditions = [{ type: "Succeeded", status: "False", reason: "Failed", message: "no" }];
    const metadata = meta(name, undefined, { creationTimestamp: c.time(-5), labels: { [label]: "etl" } });
    c.put(plural, { metadata, status: { startTime: c.time(-5), completionTime: c.time(), conditions } });
  };
  fail("monday");
  await c.pass(20);
  fail("tuesday");
  const objects = { [plural]: c.all(plural), templaterecords: c.all("templaterecords"), nowMs: c.clock.wall() };
  const again = { failures: [{ runs: 1, alike: 1 }] };
  expect(await ask("tuesday", objects)).toMatchObject({ template: "etl", comparison: again });
  await c.pass(8);
  expect(c.records().at(-1)).toMatchObject({ spec: { template: "etl" }, answer: { comparison: again } });
});
