import { expect, test } from "bun:test";
import { job, step, task, workflow } from "../recorder/samples.ts";
import { ended, HOOK, notifiedClusters, unpullable } from "./scene.ts";

const newScene = notifiedClusters();

test("a failure is sent within 10 s, with its step, cause, fix and command", async () => {
  const { c } = await newScene();
  ended(c, "etl-1", 3);
  ended(c, "well-1", 0);
  await c.pass(10);
  expect(c.posts).toMatchObject([
    {
      ...{ version: 1, id: expect.any(String), event: "failed", namespace: "ci", kind: "Job" },
      ...{ name: "etl-1", template: "etl", step: "etl-1", command: "stepwarden explain job/etl-1 -n ci" },
      cause: {
        reason: "ContainerFailed",
        class: "step",
        summary: 'container "main" exited 3.',
        fix: expect.any(String),
      },
    },
  ]);
});

test("a message says whether its failure is new", async () => {
  const { c } = await newScene();
  for (const [n, code] of [0, 3, 0, 3, 4].entries()) {
    ended(c, `etl-${n}`, code);
    await c.pass(20);
  }
  for (const name of ["typo-1", "typo-2"]) {
    unpullable(c, name);
    await c.pass(2000);
  }
  expect(c.posts.flatMap(({ name, isNew, cause }) => (cause ? `${name} ${isNew}` : [])).join()).toBe(
    "etl-1 true,etl-3 false,etl-4 true,typo-1 true,typo-2 false",
  );
});

test.each([
  ["one template", (c, n) => ended(c, `etl-${n}`, 3)],
  [
    "numbered runs that have no template",
    (c, n) => [step(c, `p${n}`, `Job/etl-${n}`, 3), job(c, `etl-${n}`, "Failed")],
  ],
])("500 failures of %s give one message and a digest, and hold up no other failure", async (_, fail) => {
  const { c, told } = await newScene();
  for (let n = 0; n < 500; n++) {
    fail(c, n);
    if (n % 50 === 0) await c.pass(10);
  }
  ended(c, "other-1", 3);
  await c.pass(10);
  expect(told()).toEqual(["failed etl-0", "failed other-1"]);
  await c.pass(120);
  expect(told().slice(2)).toEqual(["digest 499"]);
  expect(c.posts[2].groups).toMatchObject([{ runs: 499, examples: ["etl-1", "etl-2", "etl-3"], namespace: "ci" }]);
});

test("nothing is sent for a cured failure, a cancelled or deleted run, or what ended before the install", async () => {
  const { c, told } = await newScene({}, (c) => job(c, "before", "Failed", 2));
  step(c, "first", "Job/cured", 1);
  job(c, "cured");
  job(c, "deleted");
  step(c, "lost", "Job/deleted", 1);
  await c.pass(5);
  step(c, "second", "Job/cured", 0);
  job(c, "cured", "Complete");
  c.remove("jobs", "deleted");
  const nodes = { load: { phase: "Failed", message: "main: Error (exit code 1)" } };
  workflow(c, "stopped", "Failed", c.time(-5), nodes, { spec: { shutdown: "Terminate" } });
  workflow(c, "twin", "Failed", c.time(-5), nodes);
  await c.pass(400);
  expect(c.counted()).toHaveLength(5);
  expect(told()).toEqual(["failed twin"]);
});

test("nothing is sent from a namespace that is being deleted", async () => {
  const { c, told } = await newScene();
  c.endingNamespaces.add("ci");
  ended(c, "etl-1", 3);
  unpullable(c, "typo-1");
  await c.pass(400);
  expect(told()).toEqual([]);
});

test("a declared engine's run is sent once no retry has followed", async () => {
  const { c, told } = await newScene({ engines: ["airflow"] });
  task(c, "load-1", 1);
  await c.pass(300);
  task(c, "load-2", 1);
  await c.pass(590);
  expect(told()).toEqual([]);
  await c.pass(20);
  expect(c.posts).toMatchObject([
    { event: "failed", step: "load", command: "stepwarden explain airflow/etl/r1 -n ci" },
  ]);
});

test("every route that matches is told, and a receiver that two routes share hears once", async () => {
  const to = (path, more) => ({ webhook: { url: `https://hooks.test/${path}` }, ...more });
  const routes = [
    to("glob", { namespaces: ["c*"] }),
    to("other", { namespaces: ["ml"] }),
    to("stuck", { on: ["stuck"] }),
  ];
  const { c } = await newScene({ notify: [HOOK, { ...HOOK, namespaces: ["ci"] }, ...routes] });
  ended(c, "etl-1", 3);
  await c.pass(10);
  expect(c.posts.map(({ url }) => url.split("/").at(-1)).sort()).toEqual(["glob", "t0ken"]);
});

test("a template that works again says so once, and its next failure is news", async () => {
  const { c, told } = await newScene();
  job(c, "etl-0", undefined, 60, { generateName: "etl-" });
  const runs = { "etl-1": 3, "etl-0": 0, "etl-2": 3, "etl-3": 0, "etl-4": 0, "etl-5": 3 };
  for (const [name, code] of Object.entries(runs)) {
    ended(c, name, code);
    await c.pass(10);
  }
  // The success of etl-0 shows nothing, since it began before the failure.
  expect(told()).toEqual(["failed etl-1", "digest 1", "recovered etl-3", "failed etl-5"]);
});

test("a recovery waits for its failure to be delivered, and follows none that was dropped", async () => {
  for (const [status, expected] of [
    [503, ["failed etl-1", "recovered etl-2"]],
    [400, []],
  ]) {
    const { c, told } = await newScene();
    c.receive = () => new Response("", { status });
    ended(c, "etl-1", 3);
    await c.pass(10);
    ended(c, "etl-2", 0);
    await c.pass(10);
    expect(new Set(told())).toEqual(new Set(["failed etl-1"]));
    c.posts.length = 0;
    c.receive = () => new Response("ok");
    await c.pass(70);
    expect(told()).toEqual(expected);
  }
});
