import { Log } from "../../../agent/base/log.ts";
import { DECLARATIONS, engineOf, ruleOf } from "../../../agent/engines/catalog.ts";
import { ENGINES } from "../../../agent/engines/index.ts";
import type { Call } from "../../../agent/kube/call.ts";
import { failureOf, type Reply } from "../../../agent/kube/reply.ts";
import { WriteQueue } from "../../../agent/kube/write-queue.ts";
import { destinationsOf } from "../../../agent/node/catalog.ts";
import type { PodState } from "../../../agent/node/core/pod-state.ts";
import type { SinkContext } from "../../../agent/node/sinks/context.ts";
import { Denials } from "../../../agent/node/sinks/denials.ts";
import { Metrics } from "../../../agent/node/sinks/metrics/metrics.ts";
import { VirtualClock } from "../virtual-clock.ts";

export const ok = (body: unknown = {}): Reply => ({ ok: true, status: 200, body });
export const refusal = (status: number, details: object = { name: "it" }) =>
  failureOf(status, { message: "no", details });

/** The real queue, denials and log on virtual time. `answer` stands for the server, to show what is sent and when. */
export function fakeSinks(answer: (call: Call) => Reply = () => ok()) {
  const clock = new VirtualClock();
  // biome-ignore lint/suspicious/noExplicitAny: tests reach into any body
  const calls: (Call & { at: number; body?: any })[] = [];
  const lines: Record<string, unknown>[] = [];
  const send = async (call: Call, read?: (response: Response) => Promise<unknown>) => {
    calls.push({ ...call, at: clock.now() });
    const reply = answer(call);
    return (read && reply.ok ? ok(await read(Response.json(reply.body))) : reply) as Reply<never>;
  };
  const log = new Log(clock, { node: "n1", level: "info", output: { write: (line) => lines.push(JSON.parse(line)) } });
  const sinks: SinkContext = {
    node: "n1",
    clock,
    log,
    queue: new WriteQueue({ send }, clock, 5),
    denials: new Denials(clock, log),
    metrics: new Metrics(DECLARATIONS, ENGINES),
    ruleOf,
    destinationsOf,
    writtenFieldsOf: () => undefined,
    record: () => {},
    onFault: (error) => {
      throw error;
    },
  };
  return { ...sinks, sinks, clock, calls, lines, send };
}

export function stateOf(name: string, pod: object = {}): PodState {
  const base = { uid: `uid-${name}`, name, namespace: "ci", engine: "pod", phase: "Running", containers: [] };
  const snapshot = { ...base, ...pod };
  return {
    pod: snapshot,
    engine: engineOf(snapshot),
    facts: {},
    tracked: new Map(),
    needs: [],
    gone: false,
  } as unknown as PodState;
}

export const ARGO = {
  engine: "argo",
  owner: { apiVersion: "argoproj.io/v1alpha1", kind: "Workflow", name: "flow", uid: "uid-flow" },
  argo: { nodeId: "flow-1" },
  progressFile: { readByArgo: true },
};
