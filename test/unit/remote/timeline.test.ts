import { describe, expect, setDefaultTimeout, test } from "bun:test";
import { existsSync } from "node:fs";
import * as fc from "fast-check";
import { STATE_DIR } from "../../../agent/cli/flags.ts";
import { mergeByTime } from "../../../agent/cluster/agents/merge.ts";
import { linesOf } from "../../harness/process.ts";
import { cli, spawnCli } from "../journal/cli.ts";
import { Recorder, running, scratchFolders } from "../journal/recorder.ts";
import { agentOn, agentPod, mockCluster, send } from "./mock-cluster.ts";

setDefaultTimeout(60_000);
const folder = scratchFolders();
const START = Date.UTC(2030, 0, 1);
const OWNER = running("any").owner;

/** A node on which this pod of the workflow `etl` dies, from this time on. */
function journalOf(pod, wall, more) {
  const dir = folder();
  const recorder = new Recorder(dir, { wall });
  recorder.evictDeadPod(pod, more);
  recorder.journal.flush();
  return { dir, recorder };
}

const podOn = (nodeName, name) => ({
  metadata: {
    name,
    uid: `uid-${name}`,
    namespace: "ci",
    labels: { "workflows.argoproj.io/workflow": "etl" },
    ownerReferences: [{ ...OWNER, controller: true }],
  },
  spec: { nodeName, containers: [] },
});
const eventOn = (host, name) => ({
  metadata: { namespace: "ci", annotations: { "stepwarden/pod": name, "stepwarden/pod-uid": `uid-${name}` } },
  involvedObject: OWNER,
  source: { host },
});

const [a, b] = [journalOf("extract", START), journalOf("load-it", START + 1000)];
const execs = { "stepwarden-a": agentOn(a.dir), "stepwarden-b": agentOn(b.dir) };
const agents = ["a", "b", "c"].map((node) => agentPod(node));
const timeline = ({ kubeconfig }, ...args) => cli(["timeline", "--kubeconfig", kubeconfig, ...args]);

test("merging gives every item once, by time, and keeps each stream's order", async () => {
  const times = fc.array(fc.nat(20)).map((list) => list.sort((x, y) => x - y));
  const property = fc.asyncProperty(fc.array(times, { maxLength: 5 }), async (lists) => {
    const items = lists.map((list, stream) => list.map((time, index) => ({ time, stream, index })));
    const streams = items.map(async function* (list) {
      yield* list;
    });
    expect(await Array.fromAsync(mergeByTime(streams))).toEqual(items.flat().sort((x, y) => x.time - y.time));
  });
  await fc.assert(property, { seed: 1 });
});

test("a journal knows a pod by the run that its owner is a part of", async () => {
  const parent = { apiVersion: "tekton.dev/v1", kind: "PipelineRun", name: "release", uid: "" };
  const { dir } = journalOf("build", START, { owner: { ...parent, kind: "TaskRun", name: "release-build" }, parent });
  const asked = [["pipelinerun/release"], ["--workflow", "ci/release"], ["taskrun/release"], ["pr/relaese"]];
  expect(await Promise.all(asked.map((args) => cli(["timeline", "--state-dir", dir, ...args])))).toMatchObject([
    { code: 0, stdout: expect.stringContaining("ci/build") },
    { code: 0, stdout: expect.stringContaining("ci/build") },
    { code: 3 },
    { code: 3, stderr: expect.stringContaining("did you mean --workflow release?") },
  ]);
});

test.skipIf(existsSync(STATE_DIR.default))("with no journal and no cluster, it says that it lacks both", async () => {
  expect(await Promise.all([cli(["timeline", "etl"]), cli(["timeline"])])).toMatchObject([
    { code: 2, stderr: expect.stringMatching(/stepwarden does not exist.*no credentials/) },
    { code: 2, stderr: expect.stringMatching(/stepwarden does not exist.*name a run or a pod/) },
  ]);
});

describe.skipIf(!Bun.which("openssl"))("across nodes", () => {
  test("the lines are merged in time order, and a node that cannot be asked costs only its part", async () => {
    const pods = [...agents, podOn("a", "extract"), podOn("c", "lost"), podOn(undefined, "pending")];
    using cluster = await mockCluster(folder(), { objects: { pods, events: [eventOn("b", "load-it")] }, execs });
    const { code, stdout, stderr } = await timeline(cluster, "etl", "-n", "ci", "--json");
    expect({ code, stderr }).toEqual({ code: 0, stderr: expect.stringMatching(/^stepwarden: c: exec in pod .*\n$/) });
    const lines = Bun.JSONL.parse(stdout);
    expect(lines.map(({ time }) => time)).toEqual(lines.map(({ time }) => time).sort());
    expect(lines.slice(0, 3).map(({ node }) => node)).toEqual(["a", "b", "a"]);
    for (const [node, { dir }] of Object.entries({ a, b })) {
      const local = (await cli(["timeline", "--state-dir", dir, "wf/etl", "--json"])).stdout;
      expect(lines.filter((line) => line.node === node)).toEqual(
        Bun.JSONL.parse(local).map((line) => ({ ...line, node })),
      );
      expect((await timeline(cluster, "wf/etl", "--json", "--node", node)).stdout).toBe(local);
    }
  });

  test("a name is taken in every form, and a miss is told from a node that does not answer", async () => {
    const pods = [...agents, podOn("a", "extract"), podOn("a", "new"), podOn("c", "lost"), podOn(undefined, "pending")];
    using cluster = await mockCluster(folder(), { objects: { pods, events: [eventOn("b", "load-it")] }, execs });
    const told = (text) => ({ code: 0, stderr: "", stdout: expect.stringContaining(text) });
    const fails = (code, text) => ({ code, stdout: "", stderr: expect.stringContaining(text) });
    for (const [args, expected] of [
      [["ci/load-it"], told("ci/load-it (uid-load) on b ")],
      [["uid-extr", "-n", "ci"], told("ci/extract (uid-extr) on a ")],
      [["--workflow", "ci/etl", "--since", "2031-01-01"], { code: 0, stdout: "" }],
      [["ci/new"], fails(3, "a: this node's journal")],
      [["ci/pending"], fails(3, "no node has taken")],
      [["etl"], fails(3, 'namespace "default" has no pod, report, Event or record')],
      [["ci/lost"], fails(4, "c: exec in pod")],
      [["ci/etl", "-n", "other"], fails(2, "two namespaces")],
      [["ci/etl,x=y"], fails(2, "not the name of")],
    ]) {
      expect(await timeline(cluster, ...args), args.join(" ")).toMatchObject(expected);
    }
  });

  test("--follow takes in a new node, and resumes a lost one with no line lost or repeated", async () => {
    const live = journalOf("extract", START);
    const sockets = [];
    const serve = (socket) => sockets.push(socket) && agentOn(live.dir)(socket);
    const pods = [...agents, podOn("a", "extract")];
    using cluster = await mockCluster(folder(), { objects: { pods }, execs: { ...execs, "stepwarden-a": serve } });
    await using child = spawnCli(["timeline", "ci/etl", "--follow", "--json", "--kubeconfig", cluster.kubeconfig]);
    const output = linesOf(child.stdout);
    const lines = [];
    const readUntil = async (isThere) => {
      while (!isThere()) lines.push(JSON.parse((await output.next()).value));
    };
    const isGone = (name) => lines.some(({ label, pod }) => label === "gone" && pod.name === name);
    await readUntil(() => isGone("extract"));
    sockets[0].terminate();
    live.recorder.evictDeadPod("second");
    live.recorder.journal.flush();
    pods.push(podOn("b", "load-it"));
    await readUntil(() => isGone("second") && isGone("load-it"));
    const local = Bun.JSONL.parse((await cli(["timeline", "--state-dir", live.dir, "wf/etl", "--json"])).stdout);
    expect(lines.filter(({ node }) => node === "a")).toEqual(local.map((line) => ({ ...line, node: "a" })));
  });

  test("--follow resumes a node that is lost before it has told all of its past", async () => {
    const { stdout } = await cli(["timeline", "--state-dir", a.dir, "--json"]);
    const past = stdout.trimEnd().split("\n");
    const attempts = [
      (socket) => {
        send(socket, 1, `${past[0]}\n`);
        socket.close();
      },
      agentOn(a.dir),
    ];
    const serve = (socket) => attempts.shift()(socket);
    using cluster = await mockCluster(folder(), { objects: { pods: agents }, execs: { "stepwarden-a": serve } });
    await using child = spawnCli(["timeline", "--node", "a", "--follow", "--json", "--kubeconfig", cluster.kubeconfig]);
    const lines = [];
    for await (const line of linesOf(child.stdout)) if (lines.push(JSON.parse(line)) === past.length) break;
    expect(lines).toEqual(past.map((line) => JSON.parse(line)));
  });
});
