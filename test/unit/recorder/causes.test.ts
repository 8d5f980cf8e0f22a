import { expect, test } from "bun:test";
import { snapshotOf } from "../../../agent/engines/catalog.ts";
import { toStepLog } from "../../../agent/model/log/step-log.ts";
import { cause, exited, meta, pod } from "../explain/objects.ts";
import { fakeClusters } from "./fake-cluster.ts";
import { job, step, workflow } from "./samples.ts";

const newCluster = fakeClusters();
const NOTIFY = { notify: [{ webhook: { url: "https://receiver/" } }] };

/** A Job that fails with a claim at /data, and is deleted at once. */
async function fail(config, logEnd?) {
  const c = newCluster();
  await c.startRecorder({ ...NOTIFY, ...config });
  job(c, "etl");
  const usage = { version: 1, containers: [{ name: "main", role: "main", logEnd }], template: "etl", step: "etl" };
  const metadata = meta("etl-a", "Job/etl", { annotations: { "stepwarden/usage": JSON.stringify(usage) } });
  const spec = {
    containers: [{ name: "main", volumeMounts: [{ name: "v", mountPath: "/data" }] }],
    volumes: [{ name: "v", persistentVolumeClaim: { claimName: "data" } }],
  };
  const main = { terminated: { ...exited(1, 1).terminated, containerID: "containerd://a" } };
  const failed = c.put("pods", pod(metadata, "Failed", { main }, { spec }));
  job(c, "etl", "Failed");
  c.remove("jobs", "etl");
  c.remove("pods", "etl-a");
  return { c, failed };
}

function expectDiskFull(c) {
  expect(c.records()).toMatchObject([{ spec: { reason: "DiskFull" }, answer: { cause: cause("DiskFull", '"v"') } }]);
  expect(JSON.stringify(c.posts)).toContain('container \\"main\\" ran out of space');
  expect(JSON.stringify([c.records(), c.posts, c.lines])).not.toContain("s3cr3t");
}

test("a record and a message have the cause that the agent found in a log, and no kept log is asked for", async () => {
  const complaint = { kind: "no-space", isLast: true, place: { start: "root", mount: 0 } };
  const { c } = await fail({ history: { logs: true } }, { complaint });
  c.requests.length = 0;
  await c.pass(4);
  expect(c.requests.filter(({ plural, namespace }) => plural === "steplogs" && namespace)).toEqual([]);
  await c.pass(6);
  expectDiskFull(c);
});

test("where the usage does not say, the cause comes from a kept log, even one that is written late", async () => {
  const { c, failed } = await fail({ history: { logs: true } });
  await c.pass(5);
  const facts = { node: "n1", container: "main", restarts: 0, ending: "failed", keptAt: c.time() };
  const text = "OSError: [Errno 28] No space left on device: '/data/s3cr3t'";
  c.put("steplogs", toStepLog(snapshotOf(failed), facts, { text }, "own/recorder"));
  await c.pass(5);
  expectDiskFull(c);
});

test.each([
  [true, 10],
  [false, 4],
])("with history.logs %j and no log, the bare exit is recorded within %d s", async (logs, seconds) => {
  const { c } = await fail({ history: { logs } });
  await c.pass(seconds);
  expect(c.records()).toMatchObject([{ spec: { reason: "ContainerFailed" } }]);
});

const given = (values) => ({ arguments: { parameters: values.map((value, n) => ({ name: `p${n}`, value })) } });

test.each(["4821", 4821, "042", "tiger", "p@ss", "ab1\n"])("the short value %j is not stored", async (value) => {
  const c = newCluster();
  await c.startRecorder();
  const message = `cannot log in with ${String(value).trim()}, said the xtigers`;
  workflow(c, "wf", "Error", c.time(), { load: { phase: "Error", message } }, { spec: given([value]), message });
  await c.pass(10);
  const [{ spec, answer }] = c.records();
  expect(spec.summary).toContain("cannot log in with [hidden], said the xtigers");
  expect(JSON.stringify([spec.summary, answer, c.lines.map(({ summary }) => summary)])).not.toMatch(/log in with [^[]/);
});

test.each([1, 127, 143])("ordinary values leave the cause of exit code %d as it is", async (code) => {
  const record = async (values) => {
    const c = newCluster();
    await c.startRecorder();
    job(c, "etl");
    step(c, "etl-a", "Job/etl", code);
    const env = given(values).arguments.parameters;
    c.put("jobs", {
      ...job(c, "etl", "Failed"),
      spec: { template: { spec: { containers: [{ name: "main", env }] } } },
    });
    await c.pass(10);
    return c.records()[0].answer.cause;
  };
  const plain = await record([]);
  expect(plain.summary).toContain(`container "main" exited ${code}`);
  expect(await record(["1", "127", "143", "main", "true", "etl", "log", "was", "stop", "image", "drain"])).toEqual(
    plain,
  );
});
