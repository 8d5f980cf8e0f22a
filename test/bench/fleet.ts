import { readFileSync } from "node:fs";
import { join } from "node:path";
import { PROGRESS_ANNOTATION } from "../../proto/names.ts";
import type { AuditEntry } from "../harness/cluster.ts";
import { eventually, type Json, ref, type Scene } from "../harness/index.ts";
import { inLanes } from "../harness/suite.ts";
import { type Figure, peakPerSecond } from "./figures.ts";
import { PaperNode } from "./paper-node.ts";
import { PATIENCE, range, type Section, tap } from "./section.ts";
import { cpuMs, millicores } from "./usage.ts";

const AGENTS = 200;
const PODS_EACH = 5;
const EVENTS = 50_000;
const OUTAGES_MS = [0, 30_000];
const FAN_OUT_MS = 80_000;

type AuditedCall = AuditEntry & { at: number };

interface Fleet {
  t: Scene;
  nodes: PaperNode[];
  show(figure: Figure): void;
  callsSince(time: number): AuditedCall[];
}

/** The control plane's side of 200 agents. */
export const fleet: Section = async (t, show) => {
  const nodes = range(AGENTS).map((index) => new PaperNode(t, `fleet-${index}`));
  await inLanes(nodes, 8, async (node) => {
    await node.create();
    for (const step of range(PODS_EACH)) await node.run(await node.addPod(`s${step}`));
  });
  const { account } = await t.prepareAgent();
  const command = [process.execPath, join(import.meta.dir, "fleet-agents.ts"), t.dir, ...nodes.map(({ name }) => name)];
  const env = { KUBECONFIG: account.kubeconfig, BUN_CONFIG_MAX_HTTP_REQUESTS: "2000" };
  const agents = t.node.spawn(command, { env });
  t.defer(() => agents.kill("SIGKILL"));
  void new Response(agents.stderr).text().then((text) => text && console.error(text));
  const callsSince = (time: number) =>
    t.cluster
      .audit(account.user)
      .map((call) => ({ ...call, at: Date.parse(call.time) }))
      .filter(({ at }) => at >= time);
  await eventually(() => callsSince(0).filter(({ resource }) => resource === "nodes").length >= AGENTS, PATIENCE);
  const all = { t, nodes, show, callsSince };
  await quiet(all);
  for (const outageMs of OUTAGES_MS) await restart(all, outageMs);
  await fanOut(all);
};

async function quiet({ show, callsSince }: Fleet) {
  const from = Date.now();
  await Bun.sleep(35_000);
  show({ measure: `${AGENTS} quiet agents: calls in 35 s`, value: callsSince(from).length, unit: "calls", target: 0 });
}

/** One agent's calls, up to the watch that follows its last list. Later ones only renew a quiet watch. */
function untilWatching(calls: AuditedCall[]): AuditedCall[] {
  const listed = calls.findLastIndex(({ verb }) => verb === "list");
  const watching = calls.findIndex(({ verb, code }, index) => index > listed && verb === "watch" && code === 200);
  return watching < 0 ? calls : calls.slice(0, watching + 1);
}

/** An agent is back when it reports the progress of a pod that is new since the restart. */
async function restart({ t, nodes, show, callsSince }: Fleet, outageMs: number) {
  await t.cluster.stop("apiserver");
  await Bun.sleep(outageMs);
  const stoppedUntil = Date.now();
  await t.cluster.start("apiserver");
  const servingFrom = Date.now();
  await Bun.sleep(75_000);
  const nodeOf = ({ uri }: AuditedCall) => /fleet-\d+/.exec(uri)?.[0];
  const calls = [...Map.groupBy(callsSince(stoppedUntil), nodeOf).values()].flatMap(untilWatching);
  const watches = calls.filter(({ verb, code }) => verb === "watch" && code === 200);
  const lists = calls.filter(({ verb }) => verb === "list");

  const pods: Json[] = [];
  await inLanes(nodes, 8, async (node) => {
    const pod = await node.addLabelledPod();
    await node.run(pod);
    node.write(pod, "1/2");
    pods.push(pod);
  });
  await Bun.sleep(10_000);
  let silent = 0;
  for (const pod of pods) silent += Number(!(await t.api.get(pod)).metadata.annotations[PROGRESS_ANNOTATION]);

  const measure = `API server restart, ${outageMs / 1000} s of outage: agents not back`;
  show({ measure, value: silent, unit: "agents", target: 0 });
  const lastAt = Math.max(...watches.map(({ at }) => at));
  show({ measure: "  the last is back after", value: (lastAt - servingFrom) / 1000, unit: "s" });
  show({ measure: "  calls for each agent", value: calls.length / AGENTS, unit: "calls" });
  show({ measure: "  lists for each agent", value: lists.length / AGENTS, unit: "calls", target: 1 });
  show({
    measure: "  lists that the server's cache may not serve",
    value: lists.filter(({ uri }) => !/resourceVersion=\d/.test(uri)).length,
    unit: "calls",
    target: 0,
  });
  show({ measure: "  peak of all agents", value: peakPerSecond(calls.map(({ at }) => at)), unit: "a second" });
  show({
    measure: "  peak of their lists",
    value: peakPerSecond(lists.map(({ at }) => at)),
    unit: "a second",
    target: AGENTS / 5,
  });
}

/** Every other pod has a failing sandbox. The rest show no cause, which keeps their agents looking. */
async function fanOut({ t, nodes, show, callsSince }: Fleet) {
  const event = (name: string, about: Json, reason: string, message: string) => {
    const involvedObject = { kind: "Pod", namespace: t.namespace, name: about.name, uid: about.uid };
    return t.api.create({ ...ref("Event", name), involvedObject, reason, message, lastTimestamp: new Date() });
  };
  await inLanes(range(EVENTS), 12, (index) => {
    const name = `${index % 2 ? "a" : "z"}-old-${index >> 3}`;
    return event(`${name}.${index}`, { name }, "Pulled", "Container image is already present on machine");
  });
  const server = ["apiserver", "etcd"].map((daemon) =>
    t.node.path(`/proc/${readFileSync(join(t.cluster.dir, `${daemon}.pid`), "utf8").trim()}`),
  );
  await Bun.sleep(10_000);
  const serverCpuMs = () => server.reduce((sum, pid) => sum + cpuMs(pid), 0);
  const before = serverCpuMs();
  for (const _ of range(3)) await t.api.list("Event", { fieldSelector: "involvedObject.uid=none", limit: "200" });
  show({
    measure: `One list by field selector among ${EVENTS} Events`,
    value: (serverCpuMs() - before) / 3,
    unit: "ms of CPU",
  });

  const failedAt = new Map<string, number>();
  const lags: number[] = [];
  await tap(t, "WorkflowTaskResult", ({ metadata }, atMs) => {
    const uid = Object.keys(metadata.annotations ?? {})[0]?.slice(-36) ?? "";
    if (failedAt.has(uid)) lags.push(atMs - (failedAt.get(uid) as number));
    failedAt.delete(uid);
  });
  const startedAt = Date.now();
  const cpu = millicores(...server);
  await inLanes(range(AGENTS * PODS_EACH), 8, async (index) => {
    const { metadata } = await (nodes[index % AGENTS] as PaperNode).addPod(`p${index}`, "fan-out");
    if (Math.floor(index / AGENTS + index) % 2) return;
    await event(`${metadata.name}.1`, metadata, "FailedCreatePodSandBox", "no IP addresses available in range set");
    failedAt.set(metadata.uid, performance.now());
  });
  await Bun.sleep(FAN_OUT_MS);
  const [used, elapsedMs] = [cpu(), Date.now() - startedAt];
  const calls = callsSince(startedAt);
  const lists = calls.filter(({ verb, resource }) => verb === "list" && resource === "events");
  show({
    measure: "Fan-out of 1,000 Pending pods: lists of Events, mean",
    value: (lists.length * 1000) / elapsedMs,
    unit: "a second",
  });
  show({ measure: "  peak", value: peakPerSecond(lists.map(({ at }) => at)), unit: "a second" });
  show({ measure: "  all calls, mean", value: (calls.length * 1000) / elapsedMs, unit: "a second" });
  show({ measure: "  all calls, peak", value: peakPerSecond(calls.map(({ at }) => at)), unit: "a second" });
  show({
    measure: "  lists that scan the namespace",
    value: lists.filter(({ uri }) => uri.includes("fieldSelector")).length,
    unit: "calls",
    target: 0,
  });
  show({ measure: "  API server and etcd, creating the pods included", value: used, unit: "millicores" });
  show({ measure: "  failures not reported", value: failedAt.size, unit: "pods", target: 0 });
  show({ measure: "  slowest report", value: Math.max(...lags) / 1000, unit: "s" });
}
