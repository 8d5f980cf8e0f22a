import { expect, test } from "bun:test";
import { meta, pod } from "../explain/objects.ts";
import { job } from "../recorder/samples.ts";
import { notifiedClusters } from "./scene.ts";

const newScene = notifiedClusters();
const limited = (memory) => ({ resources: { limits: { memory } } });
const main = (memory) => ({ containers: [{ name: "main", ...limited(memory) }] });
const capAt = (memory) => (c) =>
  c.put("limitranges", { metadata: meta("cap"), spec: { limits: [{ type: "Container", max: { memory } }] } });

function killed(c, name, spec) {
  const state = { terminated: { exitCode: 137, reason: "OOMKilled", finishedAt: c.time() } };
  const metadata = meta(`${name}-pod`, `Job/${name}`, { creationTimestamp: c.time() });
  c.put("pods", pod(metadata, "Failed", { main: state }, { spec }));
  job(c, name, "Failed", 0, { generateName: "etl-" });
}

test.each([
  ["no bounds", () => {}, "Try 2Gi."],
  ["a lower maximum", capAt("1536Mi"), "Raise its memory limit to 1.5Gi."],
  ["the present limit as maximum", capAt("1Gi"), "leaves no room to raise its memory limit"],
  [
    "bounds that may not be read",
    (c) => Object.assign(c, { refuse: ({ plural }) => (plural === "limitranges" ? 403 : undefined) }),
    "Try 2Gi.",
  ],
])("a message's fix for an OOM kill under %s", async (_name, prepare, words) => {
  const { c } = await newScene({}, prepare);
  killed(c, "etl-1", main("1Gi"));
  await c.pass(10);
  expect(c.posts.map(({ cause }) => cause.fix)).toEqual([expect.stringContaining(words)]);
});

test("a message names the pod's limit if the container has none", async () => {
  const { c } = await newScene();
  killed(c, "etl-1", limited("1Gi"));
  await c.pass(10);
  expect(c.posts[0].cause.fix).toStartWith("Raise the pod's memory limit, in spec.resources.");
});

test("a digest names no size, since its runs' limits differ, and costs no read of the bounds", async () => {
  const { c } = await newScene();
  for (const gi of [1, 2, 8]) {
    killed(c, `etl-${gi}`, main(`${gi}Gi`));
    await c.pass(15);
  }
  await c.pass(400);
  expect(c.posts[1].groups).toMatchObject([{ runs: 2, cause: { fix: expect.not.stringMatching(/\d/) } }]);
  expect(c.requests.filter(({ plural }) => plural === "limitranges")).toHaveLength(1);
});
