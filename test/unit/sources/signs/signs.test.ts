import { describe, expect, onTestFinished, test } from "bun:test";
import { linkSync } from "node:fs";
import { MINUTE } from "../../../../agent/base/clock.ts";
import { checkProc } from "../../../../agent/node/sources/signs/check.ts";
import { MOST_PROCESSES } from "../../../../agent/node/sources/signs/pod-processes.ts";
import { readLockWaits } from "../../../../agent/node/sources/signs/processes.ts";
import { ENDS_ALL, HOUR, Rig } from "../../rules/rig.ts";
import { exited, job, MAIN_WAITS, pod, running, starting, tekton, working } from "../../rules/snapshots.ts";
import { at, ID, quietNode, UID } from "./quiet-node.ts";

const MAIN = [working(at("main"))];
const INIT = [starting(at("init", "await-db"), MAIN_WAITS)];
const LONG = 18 * MINUTE;
const clockTime = (n) => new Date(n * 20_000).toISOString();

describe("a quiet step's log", () => {
  test.each([
    ["one line", () => ["database is not up yet"]],
    ["an error and a message", () => ["nc: Connection refused", "not up yet"]],
    ["a line with the time", (n) => [`${clockTime(n)} INFO waiting for the database`]],
    ["a line in JSON", (n) => [`{"ts":${1893456000.5 + 20 * n},"msg":"waiting"}`]],
    ["a count of tries", (n) => [`attempt ${n}: no answer`]],
    ["many lines at once", () => Array(200).fill("database is not up yet")],
  ])("that repeats %s is a wait, and none of its text is told", async (_, lines) => {
    const node = await quietNode(MAIN);
    node.log("starting");
    expect(await node.run(LONG, (n) => node.log(...lines(n)))).toMatchObject({ reason: "StepIdle", cause: "repeats" });
    expect(JSON.stringify(node.rig.log)).not.toMatch(/database|refused|no answer|starting/);
  });

  test.each([
    ["a counter", (n) => [`${n} rows loaded`]],
    ["the times of its data", (n) => [`loading ${clockTime(181 * n + 20)}`]],
    ["a large count", (n) => [`${1800000000 + n} bytes`]],
    ["the time alone", (n) => [new Date(n * 20_000).toUTCString()]],
    ["news among its repeats", (n) => [n % 30 ? "polling" : `stage ${n}`]],
    ["more than can be read", (n) => [`batch ${n}`, ...Array(100).fill("row ".repeat(200))]],
  ])("that has %s is a sign of life", async (_, lines) => {
    const node = await quietNode(MAIN);
    await node.run(LONG + 5 * MINUTE, (n) => node.log(...lines(n)));
    expect(node.rig.history(UID)).toEqual([]);
  });

  test("starts the wait at its last new line, and a new one ends the finding", async () => {
    const node = await quietNode(MAIN);
    await node.run(2 * MINUTE);
    node.log("querying");
    expect(await node.run(15 * MINUTE - 20_000)).toBeUndefined();
    expect((await node.run(MINUTE)).summary).toContain("no CPU or disk, and logged nothing new, for 15m.");
    node.log("got 7 rows");
    expect(await node.run(2 * MINUTE)).toBeUndefined();
  });

  test("is not read for five minutes, and adds nothing to the journal while it stays the same", async () => {
    const node = await quietNode(MAIN);
    await node.run(4 * MINUTE);
    expect(node.observed).toHaveLength(0);
    await node.run(10 * MINUTE);
    expect(node.observed).toHaveLength(1);
  });

  test.each([
    ["repeats that it waits", () => ["psql: error: 2", "not up yet"], ["StepIdle"]],
    ["repeats what it has done", () => ["2000+0 records in", "2000+0 records out"], []],
    ["has waited before that", (n) => [n < 20 ? "not up yet" : "message retrieved"], []],
    ["has printed one warning three times", (n) => (n < 3 ? ["deprecated"] : []), []],
  ])("of a step that uses a little CPU and %s", async (_, lines, reasons) => {
    const node = await quietNode(MAIN, { activity: "" });
    await node.run(25 * MINUTE, (n) => node.log(...lines(n)));
    expect(node.rig.history(UID)).toEqual(reasons.map((reason) => `found ${reason}`));
  });
});

describe("an init container", () => {
  test("is reported, and stays so across a restart of the agent", async () => {
    const node = await quietNode(INIT);
    const loop = () => node.log("not up yet");
    expect((await node.run(LONG, loop)).summary).toMatch(/^init container "await-db" .*repeated.*cannot start/);
    await node.restart();
    await node.run(5 * MINUTE, loop);
    expect(node.rig.history(UID)).toEqual(["found StepIdle"]);
  });

  test("is reported without its log, of which nothing is then said", async () => {
    const node = await quietNode(INIT, { config: { readPodLogs: false } });
    const { summary } = await node.run(LONG, (n) => node.log(`${n} rows`));
    expect(summary).toStartWith('init container "await-db" has used next to no CPU or disk for 15m.');
  });

  test("is not reported from the journal of an agent that did not look at it", () => {
    const rig = new Rig().see(pod("a", ...INIT), { pace: { [ID]: { activity: "idle" } } });
    expect(rig.wait(HOUR).history("a")).toEqual([]);
  });
});

test.each([
  ["a Job's", job(), "outlives-main"],
  ["a later Tekton step", tekton(), undefined],
])("%s container that is idle after another has ended is only reported", async (_, owner, cause) => {
  const node = await quietNode([owner, working(exited("work", "main"), at("main", "shipper"))], { config: ENDS_ALL });
  const finding = await node.run(LONG);
  expect([finding.container, finding.cause, node.rig.acts]).toEqual(["shipper", cause, []]);
  expect(finding.summary.includes('keeps the pod running, although "work" has ended')).toBe(!!cause);
});

describe("a quiet step's processes", () => {
  const TO_DB = "0500000A:C350 0403000A:1538";
  const FLOCK = (waiter) =>
    `1: FLOCK  ADVISORY  WRITE 9 08:01:7 0 EOF\n1: -> FLOCK  ADVISORY  WRITE ${waiter} 08:01:7 0 EOF\n`;

  /** A shell, 7, runs Python, 8. */
  async function watch(each, parts = MAIN) {
    const node = await quietNode(parts, { hasProc: true });
    const python = (more = {}, name = "python") => node.process(8, name, { parent: 7, ...more });
    node.process(7, "sh");
    node.network(7);
    python();
    const finding = await node.run(LONG, (n) => each({ ...node, python, n }));
    return { finding, history: node.rig.history(UID), node };
  }

  test.each([
    ["blocked", () => {}, 'CPU, disk or network, and logged nothing new, for 15m. Process "python" is blocked'],
    ["sleep", ({ python }) => python({}, "sleep"), '"sleep" to end'],
    ["polling", ({ python, n }) => python({ switches: n }), "waking now and then"],
    ["stopped", ({ python }) => python({ state: "T" }), '"python" has been stopped'],
    ["disk", ({ python }) => python({ state: "D" }), "uninterruptible"],
    ["polling", ({ python, n }) => python({ state: "D", switches: n }), "waking"],
    ["lock", ({ locks, process }) => [locks(FLOCK(8)), process(9, "flock")], 'which process "flock" holds'],
    [
      "lock",
      ({ locks, process }) => [locks(FLOCK(8)), process(9, "theirs", { id: "b".repeat(16) })],
      "another process",
    ],
    ["blocked", ({ locks }) => locks(FLOCK(99)), "blocked"],
    [
      "connection",
      ({ network }) => network(7, { sockets: [`${TO_DB} 01`], CurrEstab: 1 }),
      "connected to 10.0.3.4:5432.",
    ],
    [
      "unanswered",
      ({ network }) => network(7, { sockets: [`${TO_DB} 02`], ActiveOpens: 1 }),
      "no answer from 10.0.3.4:5432",
    ],
    [
      "connection",
      ({ network }) => network(7, { sockets: ["0:C350 000000FD000000000000000001000000:01BB 01"], CurrEstab: 1 }),
      "[fd00::1]:443",
    ],
    ["blocked", ({ network }) => network(7, { sockets: ["0:C350 0:0 0A", `${TO_DB} 01`], CurrEstab: 1 }), "blocked"],
    ["blocked", ({ network }) => network(7, { sockets: ["0:1538 0403000A:C350 01"], CurrEstab: 1 }), "blocked"],
    ["blocked", ({ python }) => python({}, '\x1b[2J"\rState:\tT'), `Process "[2J' State: T" is blocked`],
  ])("%s %#", async (cause, each, words) => {
    const { finding, history } = await watch(each);
    expect(finding).toMatchObject({ cause, summary: expect.stringContaining(words) });
    expect(history).toEqual(["found StepIdle"]);
  });

  test.each([
    ["a download", ({ network, n }) => network(7, { bytes: n * 1e6 }), false],
    [
      "an exchange that it wakes for",
      ({ network, python, n }) => [network(7, { InSegs: 5 * n }), python({ switches: n })],
      false,
    ],
    ["a sidecar's exchange", ({ network, n }) => network(7, { InSegs: 5 * n }), true],
    ["keepalives", ({ network, python, n }) => [network(7, { InSegs: n }), python({ switches: n })], true],
    [
      "refused connections",
      ({ network, python, n }) => [network(7, { InSegs: 20 * n, AttemptFails: 10 * n }), python({ switches: n })],
      true,
    ],
    [
      "an exchange that it logs as done",
      ({ network, python, log, n }) => [network(7, { InSegs: 5 * n }), python({ switches: n }), log("handled")],
      false,
    ],
    [
      "an exchange that it logs the same refusal to",
      ({ network, python, log, n }) => [
        network(7, { InSegs: 5 * n }),
        python({ switches: n }),
        log("503 Service Unavailable"),
      ],
      true,
    ],
  ])("with %s, a step is idle: %#", async (_, each, isIdle) => {
    expect((await watch(each)).history).toEqual(isIdle ? ["found StepIdle"] : []);
  });

  test("nothing is said of the node's own network to a pod that shares it", async () => {
    const each = ({ network, n }) => network(7, { bytes: n * 1e6, sockets: [`${TO_DB} 01`], CurrEstab: 1 });
    const { finding } = await watch(each, [...MAIN, { hasAddress: false }]);
    expect([finding.cause, /network|10\.0/.test(finding.message)]).toEqual(["blocked", false]);
  });

  test.each([
    ["with", [running("wait", "helper")], "blocked"],
    ["without", [], "connection"],
  ])("%s an engine's helper, whose is a connection to the API server?", async (_, helpers, cause) => {
    const apiServer = { KUBERNETES_SERVICE_HOST: "10.0.3.4", KUBERNETES_SERVICE_PORT: "5432" };
    const before = { ...process.env };
    Object.assign(process.env, apiServer);
    onTestFinished(() => {
      for (const name of Object.keys(apiServer)) delete process.env[name];
      Object.assign(process.env, before);
    });
    const each = ({ network }) => network(7, { sockets: [`${TO_DB} 01`], CurrEstab: 1 });
    expect((await watch(each, [working(at("main"), ...helpers)])).finding.cause).toBe(cause);
  });

  test("a finding keeps its words across a restart of the agent", async () => {
    const { node } = await watch(({ python }) => python({ state: "T" }));
    await node.restart();
    await node.run(5 * MINUTE);
    expect(node.rig.history(UID)).toEqual(["found StepIdle"]);
  });

  test("a table of locks is read only so far", async () => {
    const { procDir, locks } = await quietNode(MAIN);
    locks(FLOCK(8) + FLOCK(10).repeat(5000) + FLOCK(11));
    expect([...readLockWaits(procDir).keys()]).toEqual([8, 10]);
  });

  test("on a node with too many of them, none is read or named", async () => {
    const node = await quietNode(MAIN, { hasProc: true });
    node.process(7, "python", { state: "T" });
    for (let pid = 10; pid < 10 + MOST_PROCESSES; pid++) linkSync(`${node.procDir}/7/cgroup`, `${node.procDir}/${pid}`);
    expect((await node.run(LONG)).summary).toEndWith("no CPU or disk, and logged nothing new, for 15m.");
  });

  test("doctor says whether they can be seen", async () => {
    const { procDir, process } = await quietNode(MAIN);
    process(7, "sh");
    const check = (dir, ...uids) => checkProc({ procDir: dir, uids })[0]?.status;
    // Under a cgroup namespace, the agent's own processes name no pod.
    expect([check(procDir, UID, "agent"), check("/no/such", UID), check(undefined, UID)]).toEqual([
      "ok",
      "warn",
      undefined,
    ]);
    process("self", "stepwarden");
    expect([check(procDir, UID), check(procDir, UID, "other")]).toEqual(["ok", "warn"]);
  });
});
