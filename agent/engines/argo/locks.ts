import { quoted } from "../../base/text.ts";
import type { Cause } from "../../model/run.ts";
import { quote } from "../causes.ts";
import type { Lock, Workflow } from "./workflow.ts";

const POSTPONED = "too many workflows are already running";
const FIX = "Wait for its turn. If a holder does not move, run stepwarden explain on that one.";

/** Reads the lock's name from the message of a Workflow that waits for one. */
export function awaitedLock(message: string = ""): string | undefined {
  return /^Waiting for (\S+) lock/.exec(message)?.[1];
}

export function isWaitingFor(key: string, workflow: Workflow): boolean {
  return locksOf(workflow, "waiting").some(({ mutex, semaphore }) => (mutex ?? semaphore) === key);
}

export function waitsForOthers(workflow: Workflow): boolean {
  return locksOf(workflow, "waiting").length > 0 || !!workflow.status?.message?.includes(POSTPONED);
}

/** `key` is `NAMESPACE/Mutex/NAME`, `NAMESPACE/ConfigMap/NAME/KEY` or `NAMESPACE/Database/NAME`. */
export function lockCause(key: string, workflow: Workflow, peers: Workflow[], message: string | undefined): Cause {
  const isIt = ({ mutex, semaphore }: Lock): boolean => (mutex ?? semaphore) === key;
  const awaited = locksOf(workflow, "waiting").filter(isIt);
  const [, kind, ...name] = key.split("/");
  const lock = `${kind === "Mutex" || awaited[0]?.mutex ? "mutex" : "semaphore"} "${name.join("/") || key}"`;
  // A waiter's own record of the holders is renewed only when Argo next looks at it, so it can be several turns old.
  const current = peers.filter((peer) =>
    locksOf(peer, "holding").some((held) => isIt(held) && holdersOf(held).length > 0),
  );
  const recorded = awaited.flatMap(holdersOf).map((holder) => holder.split("/").slice(0, 2).join("/"));
  const holders = [...new Set(current.length > 0 ? current.map(fullNameOf) : recorded)].sort();
  const held = holders.length > 0 ? `, which is held by Workflow ${quoted(holders)}` : "";
  return { reason: "WaitingForLock", summary: `it waits for ${lock}${held}.`, details: quote(message), fix: FIX };
}

/** The controller's `parallelism` and `namespaceParallelism` give the same message. */
export function postponement(workflow: Workflow, peers: Workflow[]): Cause | undefined {
  if (!workflow.status?.message?.includes(POSTPONED)) return undefined;
  const { namespace } = workflow.metadata ?? {};
  const running = peers.filter(
    ({ metadata, status }) => status?.phase === "Running" && metadata?.namespace === namespace,
  );
  return {
    reason: "ParallelismLimit",
    summary: "Argo's controller already runs as many Workflows as its parallelism or namespaceParallelism allows.",
    details: running.length > 0 ? [`Running in this namespace: ${quoted(running.map(fullNameOf).sort())}`] : [],
    fix: FIX,
  };
}

function locksOf({ status }: Workflow, state: "holding" | "waiting"): Lock[] {
  return [...(status?.synchronization?.mutex?.[state] ?? []), ...(status?.synchronization?.semaphore?.[state] ?? [])];
}

function holdersOf({ holder, holders }: Lock): string[] {
  return holder ? [holder] : (holders ?? []);
}

function fullNameOf({ metadata }: Workflow): string {
  return `${metadata?.namespace}/${metadata?.name}`;
}
