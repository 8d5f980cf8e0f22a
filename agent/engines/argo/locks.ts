import { quoted } from "../../base/text.ts";
import { quote } from "../../model/causes/cause.ts";
import type { Finding } from "../../model/finding.ts";
import type { RunContext } from "../../model/run.ts";
import { postponed, waitingForLock } from "./causes/run.ts";
import type { Lock, Workflow } from "./workflow.ts";

const POSTPONED = "too many workflows are already running";

type Peers = RunContext<Workflow>["peers"];

/** The locks that it holds, and its place among the Workflows that run in its namespace. */
export function sharesOf(workflow: Workflow): string[] {
  const locks = locksOf(workflow, "holding").filter((lock) => holdersOf(lock).length > 0);
  const place = workflow.status?.phase === "Running" ? workflow.metadata?.namespace : undefined;
  return [...locks.map(({ mutex, semaphore }) => mutex ?? semaphore), place].filter((key) => key !== undefined);
}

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
export function lockCause(key: string, workflow: Workflow, peers: Peers, message: string | undefined): Finding {
  const awaited = locksOf(workflow, "waiting").filter(({ mutex, semaphore }) => (mutex ?? semaphore) === key);
  const [, kind, ...name] = key.split("/");
  const lock = kind === "Mutex" || awaited[0]?.mutex ? "mutex" : "semaphore";
  // A waiter's own record of the holders is renewed only when Argo next looks at it, so it can be several turns old.
  const current = peers(key);
  const recorded = awaited.flatMap(holdersOf).map((holder) => holder.split("/").slice(0, 2).join("/"));
  const holders = [...new Set(current.length > 0 ? current.map(fullNameOf) : recorded)].sort();
  return { ...waitingForLock(lock, name.join("/") || key, holders), details: quote(message) };
}

/** The controller's `parallelism` and `namespaceParallelism` give the same message. */
export function postponement(workflow: Workflow, peers: Peers): Finding | undefined {
  if (!workflow.status?.message?.includes(POSTPONED)) return undefined;
  const running = peers(workflow.metadata?.namespace ?? "")
    .map(fullNameOf)
    .sort();
  return { ...postponed(), details: running.length > 0 ? [`Running in this namespace: ${quoted(running)}`] : [] };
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
