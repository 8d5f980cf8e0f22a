import { stuckLines } from "../../agent/cli/view/stuck.ts";
import { Terminal } from "../../agent/cli/view/terminal.ts";
import { ClusterReader } from "../../agent/cluster/cluster-reader.ts";
import type { Client } from "../../agent/cluster/retrying.ts";
import { survey } from "../../agent/cluster/stuck.ts";
import type { Json } from "../harness/index.ts";
import { parseConfig } from "../harness/parse-config.ts";
import { range, type Section } from "./section.ts";

const SHORT_QUEUE = 1000;
const LONG_QUEUE = 20_000;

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
export const mutexQueue: Section = async (_, show) => {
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
};
