import { expect, test } from "bun:test";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { readResourceError } from "../../../agent/engines/argo/resource-errors.ts";
import type { Json } from "../../harness/api.ts";
import { CAPTURED_RUNS } from "../../harness/capture.ts";
import { SAMPLES } from "../../interop/argo/causes/index.ts";
import { captured } from "./captured.ts";
import { ask, cause, listStuck, show } from "./objects.ts";

const MINUTE = 60_000;
const samples = Object.assign({}, ...Object.values(SAMPLES));
const load = (name, laterMs = 0) => captured(`argo/${name}`, laterMs);
const answerFor = async (name, laterMs = 0, change = (_objects) => {}) => {
  const objects = await load(name, laterMs);
  change(objects);
  return ask(`wf/${name}`, objects);
};
const nodeOf = ({ workflows }, type = "Pod") =>
  Object.values<Json>(workflows[0].status.nodes).find((node) => node.type === type);

const fixtures = readdirSync(CAPTURED_RUNS)
  .filter((folder) => folder.startsWith("argo"))
  .flatMap((folder) => readdirSync(join(CAPTURED_RUNS, folder)).map((file) => [folder, file.replace(".json", "")]))
  .filter(([, fixture]) => fixture.replace("initless-", "") in samples);

test.each(fixtures)("real %s: %s", async (folder, fixture) => {
  const name = fixture.replace("initless-", "");
  expect(await ask(`wf/${name}`, await captured(`${folder}/${fixture}`))).toMatchObject(samples[name].says);
});

const failures = Object.keys(SAMPLES.executor).filter((name) => !/^(evicted|executor-oom)/.test(name));

test.each(failures)("%s has the same cause once its pod is gone, and from its pod alone", async (name) => {
  const { cause } = await answerFor(name);
  expect((await answerFor(name, 0, (objects) => delete objects.pods)).cause).toEqual(cause);
  const { pods, ...rest } = await load(name);
  expect((await ask(`pod/${pods[0].metadata.name}`, { pods, ...rest })).cause).toMatchObject({ reason: cause?.reason });
});

test("a fault in the definition is told once, with no pod and no step group", async () => {
  const lines = await show("lookup-refused", await load("lookup-refused"));
  expect(lines.flatMap((line) => line.match(/^\w+/) ?? [])).toEqual(["Workflow", "Cause", "Step", "Detail", "Fix"]);
  expect(lines.join("\n")).not.toMatch(/\[0\]|\(pod |went on/);
});

test.each([
  [1, "ResourceFailed", "definition"],
  [2, "ExecutorFailed", "infrastructure"],
])("a resource template that exits %d with no message is %s", async (code, reason, causeClass) => {
  const { cause: found } = await answerFor("unknown-kind", 0, (objects) => {
    Object.assign(nodeOf(objects), { message: `Error (exit code ${code})`, outputs: { exitCode: `${code}` } });
    delete objects.pods;
  });
  expect(found).toMatchObject({ reason, class: causeClass });
});

test("an error of the executor that is not known is not blamed on the step's program", async () => {
  const { cause: found } = await ask("unknown-kind", await load("unknown-executor-error"));
  expect(found).toMatchObject({ ...cause("ExecutorFailed", '"init"', "permission denied"), class: "infrastructure" });
});

test.each([
  ["main: Error (exit code 64)", "ContainerFailed", '"main" exited 6'],
  ["main: Error (exit code 65): bad row", "ContainerFailed", '"main" exited 6'],
  ["Error (exit code 1): artifact rows failed to load: 404 Not Found", "ArtifactFailed", "does not exist"],
  ["wait: Error (exit code 2)", "ExecutorFailed", '"wait"'],
  [
    "main: Error (exit code 64): failed to start command: fork/exec /app/run: exec format error",
    "CommandNotRun",
    "another processor",
  ],
  [
    "main: Error (exit code 64): failed to start command: fork/exec /app/run: no such file or directory",
    "CommandNotRun",
    "#! line",
  ],
  [
    "main: Error (exit code 64): failed to start command: fork/exec /bin/sh: argument list too long",
    "CommandNotRun",
    "larger than Linux",
  ],
  [
    "wait: Error (exit code 64): open /mainctrfs/work/n: permission denied",
    "OutputMissing",
    "may not read the output /work/n",
  ],
  [
    "wait: Error (exit code 64): stat /mainctrfs/work/n: no such file or directory",
    "OutputMissing",
    "did not write /work/n",
  ],
  [
    "wait: Error (exit code 64): artifact storage is not configured; see the docs",
    "ArtifactFailed",
    "no artifact repository",
  ],
  ["init: Error (exit code 64): required artifact 'rows' not supplied", "ArtifactFailed", "no source"],
  [
    "init: Error (exit code 64): artifact rows failed to load: write /argo/inputs/artifacts/rows.tmp: no space left on device",
    "ArtifactFailed",
    "no space",
  ],
])("%s", async (message, reason, summary) => {
  const answer = await answerFor("input-missing", 0, (objects) => {
    nodeOf(objects).message = message;
    delete objects.pods;
  });
  expect(answer.cause).toMatchObject(cause(reason, summary));
});

test("Argo 3.5's words give the same causes", async () => {
  const reworded = async (name, pattern, words) => {
    const text = JSON.stringify(await load(name));
    expect(text).toMatch(pattern);
    expect(await ask(`wf/${name}`, JSON.parse(text.replaceAll(pattern, words)))).toMatchObject(samples[name].says);
  };
  const noWatch = "unknown (get workflowtasksets.argoproj.io)";
  await reworded("agent-no-rights", /(?<="message":")workflowtasksets(\\.|[^"])*/g, noWatch);
  const noLimit = 'Failed to acquire the synchronization lock. configmaps \\"limits\\" not found';
  await reworded("no-semaphore", /(?<="message":")[^"]*failed to initialize semaphore(\\.|[^"])*/g, noLimit);
  const stale = (objects) => Object.assign(nodeOf(objects), { phase: "Failed", message: "PodInitializing" });
  expect(await answerFor("input-missing", 0, stale)).toMatchObject(samples["input-missing"].says);
});

test("an eviction counts the executor's files only where they take much of the limit", async () => {
  const fixWith = async (limit, hasPod = true) => {
    const objects = JSON.parse(JSON.stringify(await load("evicted-for-executor")).replaceAll("50Mi", limit));
    const { cause } = await ask("evicted-for-executor", hasPod ? objects : { ...objects, pods: [] });
    return `${cause?.summary} ${cause?.fix}`;
  };
  expect(await fixWith("50Mi")).not.toContain("write less");
  expect(await fixWith("50Mi", false)).toContain("256Mi more");
  expect(await fixWith("300Mi")).toMatch(/executor.*write less/);
  expect(await fixWith("5Gi")).not.toContain("executor");
});

test("an executor's OOM kill stays the cause while the Workflow hangs", async () => {
  const hang = (objects) => {
    const [{ metadata, status }] = objects.workflows;
    metadata.labels["workflows.argoproj.io/completed"] = "false";
    objects.pods[0].metadata.labels["workflows.argoproj.io/completed"] = "false";
    for (const each of [status, ...Object.values<Json>(status.nodes).filter(({ type }) => type !== "Pod")])
      Object.assign(each, { phase: "Running", message: undefined, finishedAt: undefined });
  };
  const oom = cause("ContainerOOMKilled", '"wait"');
  expect(await answerFor("executor-oom", -30_000, hang)).toMatchObject({ verdict: "running", cause: oom });
  const hung = { verdict: "stuck", cause: oom, notes: [cause("ControllerSilent", "executor was killed")] };
  expect(await answerFor("executor-oom", MINUTE, hang)).toMatchObject(hung);
});

test("a stop is given time before it counts as ignored", async () => {
  const objects = await load("stop-suspended");
  const editedMs = Date.parse(objects.workflows[0].metadata.managedFields.at(-1).time);
  expect(await ask("stop-suspended", { ...objects, nowMs: editedMs + 20_000 })).toMatchObject({ verdict: "waiting" });
});

test("a stop that no controller acts on is stuck, and an exit handler may run on only after Stop", async () => {
  const terminate = (objects) => Object.assign(objects.workflows[0].spec, { shutdown: "Terminate" });
  const unheard = { verdict: "stuck", cause: cause("CommandIgnored", "has not ended its steps") };
  expect(await answerFor("stop-misspelt", 2 * MINUTE, terminate)).toMatchObject(unheard);
  expect(await answerFor("stop-with-exit-handler", 2 * MINUTE, terminate)).toMatchObject(unheard);
  expect(await answerFor("stop-with-exit-handler", 60 * MINUTE)).toMatchObject({ verdict: "running" });
});

test.each(["Resume", "Retry"])("a %s after which nothing starts is stuck, counted from the command", async (action) => {
  const after = (agoMs) =>
    answerFor("holder", 60 * MINUTE, (objects) => {
      const [{ metadata }] = objects.workflows;
      metadata.labels["workflows.argoproj.io/action"] = action;
      metadata.managedFields.push({ manager: "argo", time: new Date(objects.nowMs - agoMs).toISOString() });
      Object.assign(nodeOf(objects, "Suspend"), { phase: "Succeeded", finishedAt: metadata.creationTimestamp });
    });
  expect(await after(10_000)).toMatchObject({ verdict: "running", trouble: false });
  expect(await after(3 * MINUTE)).toMatchObject({
    verdict: "stuck",
    cause: cause("CommandIgnored", `argo ${action.toLowerCase()}`),
  });
});

test("a deadline that Argo lets pass is noted beside the wait", async () => {
  expect((await answerFor("late-for-lock")).notes).toMatchObject([cause("CommandIgnored", "deadline of 20s")]);
});

test("a step whose time ran out before it had a pod is shown without one", async () => {
  expect((await answerFor("late-for-quota")).steps).toMatchObject([{ pod: undefined }]);
});

test("stuck lists the Workflow, and not Argo's agent pod", async () => {
  expect((await listStuck(await load("agent-no-token"))).runs).toMatchObject([{ kind: "Workflow", step: "work" }]);
});

test("an HTTP step runs while its agent does, until long after its timeout", async () => {
  const recover = ({ pods: [pod], nowMs }) => {
    pod.status.containerStatuses[0].state = {
      running: { startedAt: new Date(Math.min(nowMs, startMs)).toISOString() },
    };
  };
  const startMs = (await load("agent-no-rights")).nowMs;
  expect(await answerFor("agent-no-rights", 0, recover)).toMatchObject({ verdict: "running", trouble: false });
  expect((await answerFor("agent-no-rights", 10 * MINUTE, recover)).cause).toMatchObject(
    cause("ExecutorFailed", "no result"),
  );
});

test("an object that may be another step's gives its cause only if all such objects agree", async () => {
  const withTwin = (created) => (objects) => {
    const [job] = objects.jobs;
    const metadata = {
      ...job.metadata,
      name: "job-stuck-twin",
      uid: "twin",
      creationTimestamp: created ?? job.metadata.creationTimestamp,
    };
    objects.jobs.push({ ...job, metadata, spec: { ...job.spec, suspend: true, selector: undefined }, status: {} });
  };
  expect(await answerFor("job-stuck", 0, withTwin(undefined))).toMatchObject({ verdict: "running" });
  expect(await answerFor("job-stuck", 0, withTwin("2020-01-01T00:00:00Z"))).toMatchObject({ verdict: "stuck" });
});

test("an object that cannot be read or is gone leaves a warning, or the step's own message", async () => {
  const { warnings } = await answerFor("job-stuck", 0, (objects) => Object.assign(objects, { jobs: 403 }));
  expect(warnings).toEqual([expect.stringContaining("may be in a Job, which cannot be read")]);
  expect((await answerFor("job-fails", 0, (objects) => delete objects.jobs)).cause).toMatchObject(
    cause("ResourceFailed", "failureCondition"),
  );
});

test("a manifest's variables are filled in, and an object that they leave unknown is not followed", async () => {
  const named = (name) =>
    answerFor("job-fails-unnoticed", 0, (objects) => {
      const { resource } = objects.workflows[0].spec.templates[1];
      resource.manifest = `apiVersion: batch/v1\nkind: Job\nmetadata:\n  name: ${name}\n`;
      nodeOf(objects).inputs = { parameters: [{ name: "n", value: "1" }] };
    });
  expect(await named("{{workflow.name}}-{{ inputs.parameters.n }}")).toMatchObject({ verdict: "stuck" });
  for (const name of ["{{=lower('A')}}", "[", "7"])
    expect(await named(name)).toMatchObject({ verdict: "running", warnings: [], steps: [{ progress: undefined }] });
});

/** Workflows w0, w1 and so on, each of which waits for the next. The last waits for `last`. */
async function chain(length, last) {
  const { workflows, pods, nowMs } = await load("awaits-itself");
  const links = Array.from({ length }, (_, place) => {
    const next = place < length - 1 ? `w${place + 1}` : last;
    const text = JSON.stringify({ workflows, pods }).replaceAll('\\"name\\":\\"awaits-itself', `\\"name\\":\\"${next}`);
    return JSON.parse(text.replaceAll("awaits-itself", `w${place}`).replaceAll('"uid":"', `"uid":"w${place}`));
  });
  links.push(await load("late-for-node"));
  return { workflows: links.flatMap((link) => link.workflows), pods: links.flatMap((link) => link.pods), nowMs };
}

test("a cause is followed along a chain of Workflows, but not in a circle or without end", async () => {
  expect((await ask("wf/w0", await chain(3, "late-for-node"))).cause).toMatchObject(cause("Unschedulable"));
  expect(await ask("wf/w0", await chain(20, "late-for-node"))).toMatchObject({ verdict: "running" });
  const circle = await ask("wf/w0", await chain(2, "w0"));
  expect(circle).toMatchObject({ verdict: "running", steps: [{ progress: 'waiting for Workflow "w1"' }] });
});

// No such run was captured. The containers' ends and the node's message follow the source of 4.1.
test.each(["wf/input-missing", "pod/input-missing-work-315403991"])(
  "in the init-less layout, main's 65 gives way to the supervisor's error: %s",
  async (target) => {
    const objects = await load("input-missing");
    const [{ spec, status }] = objects.pods;
    const { terminated } = status.initContainerStatuses[0].state;
    const main = {
      ...terminated,
      exitCode: 65,
      message: `supervisor reported pre-main failure: ${terminated.message}`,
    };
    spec.containers.find(({ name }) => name === "wait").name = "supervisor";
    spec.initContainers = [];
    status.initContainerStatuses = [];
    status.containerStatuses = [
      { name: "main", state: { terminated: main } },
      { name: "supervisor", state: { terminated } },
    ];
    nodeOf(objects).message = `supervisor: Error (exit code 64): ${terminated.message}`;
    expect((await ask(target, objects)).cause).toMatchObject(cause("ArtifactFailed", '"rows" does not exist'));
  },
);

test.each([
  ['Get "http://store/shards/403.csv": dial tcp 10.0.0.7:80: connect: connection refused', "cannot be reached"],
  ["403 Forbidden", "access was refused"],
  ["googleapi: Error 401: Invalid Credentials", "access was refused"],
])("a number in an artifact's address is no HTTP status: %s", async (error, words) => {
  const answer = await answerFor("store-unreachable", 0, (objects) => {
    nodeOf(objects).message = `init: Error (exit code 64): artifact rows failed to load: ${error}`;
  });
  expect(answer.cause).toMatchObject(cause("ArtifactFailed", words));
});

test.each([
  'error validating data: Get "https://10.96.0.1:443/openapi/v2?timeout=32s": context deadline exceeded',
  "Error from server (InternalError): failed calling webhook",
  "net/http: TLS handshake timeout",
])("a resource template is not blamed when the API server says: %s", (said) => {
  expect(readResourceError(`no more retries ${said}`)).toBeUndefined();
  expect(readResourceError("no more retries error validating data: unknown field").class).toBe("definition");
});
