import { stuckLines } from "../../agent/cli/view/stuck.ts";
import { Terminal } from "../../agent/cli/view/terminal.ts";
import { ClusterReader } from "../../agent/cluster/cluster-reader.ts";
import type { Client } from "../../agent/cluster/retrying.ts";
import { survey } from "../../agent/cluster/stuck.ts";
import { parseConfig } from "../../agent/config/load.ts";
import { BINARY } from "../../scripts/build.ts";
import { type Json, ref, type Scene } from "../harness/index.ts";
import type { Figure } from "./figures.ts";
import { PaperNode } from "./paper-node.ts";
import { range, type Section } from "./section.ts";

const RUNS = 1000;
const PODS_PER_RUN = 5;
const NAMESPACES = 10;
const TRIES = 5;
const SHORT_QUEUE = 1000;
const LONG_QUEUE = 20_000;
/** One run in this many has a pod whose image cannot be pulled. */
const STUCK_EVERY = 5;
const POD_EVENTS = ["Scheduled", "Pulled", "Created", "Started"];

/** Runs the command under a parent that prints what the kernel counted for it. */
const METER = `
  const start = performance.now();
  const { stdout, resourceUsage } = Bun.spawnSync(process.argv.slice(1), { stderr: "inherit" });
  const { unfinished, runs } = JSON.parse(stdout);
  console.log(JSON.stringify({ ms: performance.now() - start, maxRss: resourceUsage.maxRSS, unfinished, held: runs.length }));`;

async function addRun(t: Scene, api: Scene["api"], node: PaperNode, index: number) {
  const workflow = `flow-${index}`;
  const nodes: Record<string, object> = {};
  for (const step of range(PODS_PER_RUN)) {
    const pod = await t.argoPod({ workflow, step: `step-${step}`, spec: { nodeName: node.name } }, api);
    const isStuck = step === 0 && index % STUCK_EVERY === 0;
    const { name, namespace, uid, annotations, creationTimestamp: startedAt } = pod.metadata;
    const status = (state: object) => (container: Json) => ({ name: container.name, image: container.image, state });
    const statuses = {
      phase: isStuck ? "Pending" : "Running",
      initContainerStatuses: pod.spec.initContainers.map(status({ terminated: { exitCode: 0, reason: "Completed" } })),
      containerStatuses: pod.spec.containers.map(
        status(isStuck ? { waiting: { reason: "ImagePullBackOff" } } : { running: { startedAt } }),
      ),
    };
    await api.patch(pod, { status: statuses }, { subresource: "status" });
    const involvedObject = { kind: "Pod", name, namespace, uid };
    const event = (reason: string) => ({
      ...ref("Event", `${name}.${reason.toLowerCase()}`),
      involvedObject,
      reason,
      type: "Normal",
      lastTimestamp: startedAt,
    });
    await Promise.all(POD_EVENTS.map((reason) => api.create(event(reason))));
    const id = annotations["workflows.argoproj.io/node-id"];
    nodes[id] = {
      id,
      name: `${workflow}.step-${step}`,
      displayName: `step-${step}`,
      type: "Pod",
      phase: statuses.phase,
      startedAt,
    };
  }
  await api.patch(ref("Workflow", workflow), { status: { phase: "Running", nodes } });
}

/** One Workflow holds a mutex. Of those that wait for it, half do so as a whole, and half in a step. */
function queueAtMutex(waiters: number): object[] {
  const startedAt = new Date().toISOString();
  const lock = [{ mutex: "ci/Mutex/deploy", holder: "ci/holder" }];
  const message = "Waiting for ci/Mutex/deploy lock. Lock status: 0/1";
  const workflow = (name: string, status: object) => ({
    metadata: { name, namespace: "ci", uid: name, creationTimestamp: startedAt },
    status,
  });
  const waiter = (index: number) => {
    const id = `flow-${index}`;
    const synchronizationStatus = { waiting: "ci/Mutex/deploy" };
    const node = { id, name: id, displayName: id, type: "Pod", phase: "Pending", message, synchronizationStatus };
    const wait = index % 2 ? { phase: "Pending", message } : { phase: "Running", startedAt, nodes: { [id]: node } };
    return workflow(id, { ...wait, synchronization: { mutex: { waiting: lock } } });
  };
  const holder = workflow("holder", { phase: "Running", startedAt, synchronization: { mutex: { holding: lock } } });
  return [holder, ...range(waiters).map(waiter)];
}

/** The CPU that `stuck` takes for a queue of made-up Workflows, in this process and with no API server. */
export async function measureMutexQueue(show: (figure: Figure) => void) {
  const config = await parseConfig({});
  const cpuSeconds = async (waiters: number) => {
    const workflows = queueAtMutex(waiters);
    const send = async ({ resource }: Json) => ({
      ok: true,
      status: 200,
      body: { items: resource.plural === "workflows" ? workflows : [] },
    });
    const api = { send, serverTime: Date.now() } as unknown as Client;
    const before = process.cpuUsage();
    const answer = await survey(new ClusterReader(api, "ci"), config);
    stuckLines(answer, new Terminal(100, false), api.serverTime);
    const { user, system } = process.cpuUsage(before);
    const queued = answer.runs.filter(({ cause }) => cause.reason === "WaitingForLock").length;
    if (queued !== waiters) throw new Error(`stuck finds ${queued} of ${waiters} Workflows waiting for the mutex`);
    const value = (user + system) / 1e6;
    show({ measure: `stuck, ${waiters} Workflows that wait on one mutex, CPU`, value, unit: "s" });
    return value;
  };
  const short = await cpuSeconds(SHORT_QUEUE);
  const long = await cpuSeconds(LONG_QUEUE);
  show({
    measure: "  the long queue over the short",
    value: long / short,
    unit: "times",
    target: LONG_QUEUE / SHORT_QUEUE,
  });
}

/** `stepwarden stuck -A` on real API objects that have no containers. */
export const stuck: Section = async (t, show) => {
  await measureMutexQueue(show);
  const node = await new PaperNode(t, "paper-stuck").create();
  await addRun(t, t.api, node, 0);
  await Promise.all(
    range(NAMESPACES).map(async (first) => {
      const api = await t.addNamespace(`${t.namespace}-${first}`);
      for (let index = first + 1; index < RUNS; index += NAMESPACES) await addRun(t, api, node, index);
    }),
  );
  const samples = [];
  for (const _ of range(TRIES)) {
    const sample = JSON.parse(await t.node.run([process.execPath, "-e", METER, BINARY, "stuck", "-A", "--json"]));
    if (sample.unfinished !== RUNS || sample.held !== RUNS / STUCK_EVERY)
      throw new Error(`stuck miscounts: ${JSON.stringify(sample)}`);
    samples.push(sample);
  }
  const what = `stuck -A, ${RUNS} runs and ${RUNS * PODS_PER_RUN} pods`;
  show({
    measure: `${what}, slowest of ${TRIES}`,
    value: Math.max(...samples.map(({ ms }) => ms)) / 1000,
    unit: "s",
    target: 5,
  });
  show({
    measure: `${what}, peak memory`,
    value: Math.max(...samples.map(({ maxRss }) => maxRss)) / 2 ** 20,
    unit: "MiB",
    target: 200,
  });
};
