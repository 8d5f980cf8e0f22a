import { expect, test } from "bun:test";
import { awaitChanges } from "../../../agent/cluster/follow-run.ts";
import { readRecent } from "../../../agent/runs/compare/recent.ts";
import { instantClock } from "../explain/instant-clock.ts";
import { clusterOf, DEFAULTS } from "../explain/objects.ts";
import { digestOf, nightly } from "./nights.ts";

const begin = nightly();
const PASSWORD = "hunter2-secret";
const usual = (night) => ({
  parameters: { id: `id-${night}`, password: PASSWORD, rows: "1" },
  env: { TOKEN: "t0ken-of-old", SEED: `${night}`, MODE: "fast" },
});
const failing = (night) => ({ ...usual(night), exits: [3] });
const withPassword = (night, password) => ({ ...failing(night), parameters: { ...usual(night).parameters, password } });
const listFingerprints = (c) =>
  c
    .all("templaterecords")
    .map((record) => readRecent(record).flatMap(({ settings }) => settings?.groups ?? []))
    .map((groups) => groups.filter(({ kind }) => ["command", "parameter", "variable"].includes(kind)))
    .map((groups) => groups.flatMap(({ values }) => values.flatMap(([, value]) => value.split(" "))));

test("each kind of change is listed, and nothing that differs on every run", async () => {
  const n = await begin();
  await n.repeat(3, usual);
  await n.play(failing(3));
  expect(await n.ask()).toMatchObject({ changes: [], comparison: { lastGood: { name: "night-3" } } });
  const env = { TOKEN: "t0ken-of-today", SEED: "9", DEBUG: "1" };
  await n.play({
    ...withPassword(4, "other-secret"),
    env,
    digest: "b",
    command: ["fit"],
    limit: "512Mi",
    nodeType: "c6g.large",
  });
  expect((await n.say()).slice(2)).toEqual(
    [
      `the image under the tag app:1 changed from ${digestOf("a").slice(0, 19)} to ${digestOf("b").slice(0, 19)}, in step "train"`,
      'the command or script changed, in step "train"',
      'parameter "password" changed',
      'variable "TOKEN" changed, in step "train"',
      'variable "DEBUG" was added, in step "train"',
      'variable "MODE" was removed, in step "train"',
      'the memory limit changed from 1Gi to 512Mi, in step "train"',
      `the node's type changed from m5.large to c6g.large, in step "train"`,
    ].map((line) => `Changed: - ${line}`),
  );
  await n.play({ ...failing(5), image: "app:2", digest: "b" });
  expect((await n.ask()).changes).toEqual([
    { kind: "image", steps: ["train"], change: "changed", from: "app:1", to: "app:2" },
  ]);
});

test("the run's own name and date are no change, even after a single good run", async () => {
  const n = await begin();
  const given = (name, day) => ({ name, command: ["load", `--into=/runs/${name}`], parameters: { day } });
  await n.play(given("first", "2029-12-31"));
  await n.play({ ...given("second", "2030-01-01T00:00:00Z"), exits: [3] });
  expect((await n.ask("second")).changes).toEqual([]);
  await n.play({ ...given("third", "2020-01-01"), exits: [3] });
  expect((await n.ask("third")).changes).toMatchObject([{ name: "day" }]);
});

test("a node's type that good runs have had is no change, and neither is a tag that is new each time", async () => {
  const n = await begin();
  await n.repeat(4, (night) => ({ nodeType: night < 3 ? "a" : "b", image: `app:${night}` }));
  await n.play({ exits: [3], nodeType: "a", image: "app:9" });
  expect((await n.ask()).changes).toEqual([]);
});

test("no value is stored, and no fingerprint is shared by two templates, namespaces or keys", async () => {
  const [n, other] = [await begin(), await begin()];
  const run = {
    ...usual(0),
    image: `app:${PASSWORD}`,
    command: ["login", PASSWORD],
    env: { A: PASSWORD, B: PASSWORD },
  };
  for (const place of [{}, { template: "mine" }, { namespace: "mine" }]) await n.play({ ...run, ...place });
  await other.play(run);
  await n.play({ ...run, exits: [3], digest: "b" });
  expect((await n.ask()).changes).toMatchObject([{ kind: "digest" }]);
  const stored = JSON.stringify([n.c.records(), n.c.all("templaterecords").map(readRecent), n.c.lines]);
  for (const secret of [PASSWORD, n.c.all("secrets")[0].data.key]) expect(stored).not.toContain(secret);
  const all = [...listFingerprints(n.c), ...listFingerprints(other.c)];
  expect(all.map(({ length }) => length)).toEqual([14, 14, 14, 14]);
  expect(new Set(all.flat()).size).toBe(4 * 14);
});

test("the key outlives a restart, and a lost key is no change", async () => {
  const n = await begin();
  await n.repeat(3, usual);
  await n.restart();
  await n.play(withPassword(3, "other-secret"));
  expect((await n.ask()).changes).toMatchObject([{ name: "password" }]);
  n.c.remove("secrets", "recorder", "own");
  await n.restart();
  await n.play({ ...failing(4), digest: "b" });
  expect(await n.ask()).toMatchObject({
    changes: [{ kind: "digest" }],
    comparison: { lastGood: { valuesUnknown: "key" } },
  });
  await n.repeat(2, (night) => usual(5 + night));
  await n.play(withPassword(7, "other-secret"));
  expect((await n.ask()).changes).toMatchObject([{ name: "password" }]);
});

test("a recorder that may not read its Secret says so, and records all the same", async () => {
  const n = await begin();
  n.c.refuse = ({ plural }) => (plural === "secrets" ? 403 : undefined);
  await n.restart();
  await n.repeat(2, usual);
  await n.play(withPassword(2, "other-secret"));
  expect((await n.ask()).changes).toMatchObject([{ name: "password" }]);
  expect(n.c.lines.filter(({ msg }) => msg.includes("Secret"))).toHaveLength(1);
});

test("before a run is recorded, its values are compared if the last good run still exists, and said to be unknown if not", async () => {
  const n = await begin();
  await n.repeat(3, (night) => ({ ...usual(night), stays: true }));
  await n.play({ ...withPassword(3, "other-secret"), digest: "b", isFresh: true });
  const whole = await n.ask();
  expect(whole.changes).toMatchObject([{ kind: "digest" }, { name: "password" }]);
  expect(whole.comparison.lastGood.valuesUnknown).toBeUndefined();
  n.c.remove("workflows", "night-3");
  expect(await n.ask()).toMatchObject({
    changes: [{ kind: "digest" }],
    comparison: { lastGood: { valuesUnknown: "unrecorded" } },
  });
  const early = await n.ask();
  await n.c.pass(8);
  const awaited = await awaitChanges(clusterOf(n.objects()), early, DEFAULTS, instantClock());
  expect(awaited.changes).toEqual(JSON.parse(JSON.stringify(whole.changes)));
});

test("a bad push is listed for an image that is pushed often, and so is a parameter that is often set", async () => {
  const n = await begin();
  await n.repeat(6, (night) => ({ digest: "aabbcd"[night], parameters: { rows: "112234"[night] } }));
  await n.play({ exits: [3], digest: "e", parameters: { rows: "9" } });
  expect((await n.ask()).changes).toMatchObject([{ kind: "digest" }, { name: "rows" }]);
});

test("an exit handler is the same step in every run, although it is named after each", async () => {
  const n = await begin();
  const run = { isExitHandler: true, stays: true };
  await n.repeat(3, (night) => ({ ...run, exits: [night === 1 ? 3 : 0] }));
  await n.play({ ...run, exits: [3], digest: "b", command: ["fit"], isFresh: true });
  const expected = {
    comparison: { failures: [{ step: "nightly.onExit", runs: 3, alike: 1 }] },
    changes: [{ kind: "digest" }, { kind: "command" }],
  };
  expect(await n.ask()).toMatchObject(expected);
  await n.c.pass(18);
  n.c.remove("workflows", "night-4");
  expect(await n.ask()).toMatchObject(expected);
});

test("an image has not changed because a parameter's value happens to be part of its name", async () => {
  const n = await begin();
  const run = (stage, image = "production-tools:1") => ({ image, parameters: { stage } });
  await n.play(run("production"));
  await n.play({ ...run("staging"), exits: [3] });
  expect((await n.ask()).changes).toMatchObject([{ kind: "parameter" }]);
  await n.play({ ...run("production", "production-tools:2"), exits: [3] });
  expect((await n.ask()).changes).toMatchObject([{ kind: "image" }]);
});
