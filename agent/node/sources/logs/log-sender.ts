import { LOGS_PER_CAUSE, type LogEnding, STEP_LOGS, type StepLog } from "../../../../proto/history.ts";
import type { ContainerSnapshot, PodSnapshot } from "../../../../proto/snapshot.ts";
import { doubling, jitter } from "../../../base/backoff.ts";
import { MINUTE, SECOND, sleep } from "../../../base/clock.ts";
import { formatTime } from "../../../base/time.ts";
import type { Call } from "../../../kube/call.ts";
import { isTransient, type Reply } from "../../../kube/reply.ts";
import { keepText } from "../../../model/log/kept-text.ts";
import { toStepLog } from "../../../model/log/step-log.ts";
import { sendByRoute } from "../../sinks/context.ts";
import { isDenial, type Route } from "../../sinks/denials.ts";
import type { SourceContext } from "../source.ts";
import type { LogFile } from "./log-file.ts";
import { RoomClaims, WRITE_TIMEOUT_MS } from "./room-claims.ts";

const ROUTE: Route = { name: "step-log", loss: "failed steps' logs cannot be kept" };
const PART = "logs";
/** Steps that fail together share one claim. */
const GATHER_MS = SECOND / 2;
/** What the write queue sends in two seconds. */
const LARGEST_CLAIM = 50;
const MOST_UNSENT = 200;
const GIVE_UP_MS = 30 * MINUTE;
/** How long a name is taken to stay taken. The recorder or a user may delete its log. */
const TAKEN_MS = 10 * MINUTE;

type Outcome = "kept" | "repeat" | "unreadable" | "unsent";

/** A container that did not succeed. The sender closes its file. */
export interface Casualty {
  pod: PodSnapshot;
  container: ContainerSnapshot;
  ending: LogEnding;
  file: LogFile;
}

interface UnsentLog {
  log: StepLog;
  group: Group;
  readAt: number;
  /** The number in its name, once it has tried one. */
  slot?: number;
  /** A write got no clear answer, so if its name is taken now, that is by itself. */
  mayBeStored?: boolean;
}

/** The logs of one run and cause. */
interface Group {
  /** How many of its numbers are known to be taken, or are being tried. */
  used: number;
  /** How many logs of this node it has accepted. */
  accepted: number;
  isProbed: boolean;
  seenAt: number;
}

/** Reads the logs that it is given, and writes the first few of each run and cause as far as the recorder gives room. */
export class LogSender {
  private readonly unread: Casualty[] = [];
  private readonly unsent = new Set<UnsentLog>();
  private readonly groups = new Map<string, Group>();
  private readonly claims: RoomClaims;
  private readonly recorder: string;
  private reading: Promise<void> | undefined;
  private sending: Promise<void> | undefined;
  private readonly hurrying = new AbortController();
  private isStopped = false;

  constructor(private readonly context: SourceContext) {
    const { api, sinks, recorderLease = "" } = context;
    const [name = "", namespace = api.access.namespace ?? "default"] = recorderLease.split("/").reverse();
    this.recorder = `${namespace}/${name}`;
    this.claims = new RoomClaims(api, sinks.clock, { namespace, name });
  }

  add(casualty: Casualty): void {
    const { pod, container, file } = casualty;
    // Sent again after a restart, a log would bring back one that its owner has deleted.
    if (this.context.remembered(pod.uid)?.reported.includes(reportKey(container.name, file.restarts))) {
      file.close();
      return;
    }
    this.unread.push(casualty);
    this.reading ??= this.readAll();
  }

  /** From now on it waits for nothing that it can do without, and does not try again when there is no room. */
  hurry(): void {
    this.hurrying.abort();
  }

  async settled(): Promise<void> {
    while (this.reading ?? this.sending) await (this.reading ?? this.sending);
  }

  stop(): void {
    this.isStopped = true;
    this.hurry();
    for (const { file } of this.unread.splice(0)) file.close();
  }

  /** One at a time, so that a burst of failures delays no raise and no finding. */
  private async readAll(): Promise<void> {
    const { clock, onFault } = this.context.sinks;
    do {
      await sleep(clock, 0);
      const casualty = this.unread.shift();
      try {
        if (casualty) this.read(casualty);
      } catch (error) {
        onFault(error, casualty?.pod ?? {});
      }
      casualty?.file.close();
    } while (this.unread.length > 0);
    this.reading = undefined;
  }

  private read({ pod, container, ending, file }: Casualty): void {
    const { api, sinks, onDegraded } = this.context;
    if (file.isOpen || file.problem) onDegraded("log-files", file.isOpen ? undefined : file.problem);
    if (!file.isOpen) {
      this.count("unreadable");
      return;
    }
    const { lines, isCut, endLost } = file.read();
    const facts = {
      ...{ node: sinks.node, container: container.name, restarts: file.restarts, ending, exitCode: container.exitCode },
      ...{ keptAt: formatTime(api.serverTime), endLost: endLost || undefined },
    };
    const log = toStepLog(pod, facts, keepText(lines, isCut), this.recorder);
    const group = this.findGroup(log);
    if (Math.max(group.accepted, group.used) >= LOGS_PER_CAUSE) {
      this.count("repeat");
      return;
    }
    group.accepted += 1;
    this.unsent.add({ log, group, readAt: sinks.clock.now() });
    if (this.unsent.size > MOST_UNSENT) this.dropOne();
    this.sending ??= this.sendAll().catch((error) => sinks.onFault(error, pod));
  }

  private findGroup({ metadata: { namespace, name } }: StepLog): Group {
    const now = this.context.sinks.clock.now();
    for (const [key, { seenAt }] of this.groups) {
      if (now - seenAt < TAKEN_MS) break;
      this.groups.delete(key);
    }
    const group = this.groups.get(`${namespace}/${name}`) ?? { used: 0, accepted: 0, isProbed: false, seenAt: now };
    this.groups.set(`${namespace}/${name}`, group);
    return group;
  }

  /** One tenant's failures must not cost another its logs. */
  private dropOne(): void {
    const byNamespace = Map.groupBy(this.unsent, ({ log }) => log.metadata.namespace);
    const [[oldest] = []] = [...byNamespace.values()].sort((a, b) => b.length - a.length);
    if (oldest) this.finish(oldest, "unsent");
  }

  private async sendAll(): Promise<void> {
    const { sinks, onDegraded } = this.context;
    const { clock } = sinks;
    const { signal } = this.hurrying;
    try {
      await sleep(clock, GATHER_MS, signal);
      for (let failures = 0; !this.isStopped; ) {
        for (const each of this.unsent) if (clock.now() - each.readAt > GIVE_UP_MS) this.finish(each, "unsent");
        await this.dropRepeats();
        if (this.unsent.size === 0) return;
        const ready = [...this.unsent].filter(({ log }) => !sinks.denials.until(ROUTE, log.metadata.namespace));
        const isClaimDue = this.claims.left === 0 && ready.length > 0;
        const result = isClaimDue ? await this.claims.claim(Math.min(ready.length, LARGEST_CLAIM)) : "claimed";
        if (result !== "contended")
          onDegraded(PART, result === "claimed" ? undefined : `logs wait, since ${result.problem}`);
        const done = await Promise.all(ready.slice(0, this.claims.left).map((each) => this.write(each)));
        failures = done.includes(true) ? 0 : failures + 1;
        if (failures === 0) continue;
        if (result === "contended") await sleep(clock, jitter(doubling(failures, 50, 2 * SECOND)));
        else if (signal.aborted) return;
        else await sleep(clock, jitter(doubling(failures, SECOND, 30 * SECOND)), signal);
      }
    } finally {
      this.sending = undefined;
      onDegraded(PART, undefined);
    }
  }

  /**
   * A claim cannot be handed back, so a fan-out over many nodes would use up the room with logs that are never stored.
   * The agent may not read logs, but a dry run tells it whether the last of a group's names is taken.
   */
  private async dropRepeats(): Promise<void> {
    const probe = async ({ log, group }: UnsentLog): Promise<void> => {
      if (group.isProbed || this.hurrying.signal.aborted) return;
      group.isProbed = true;
      const call = toCreate({ ...log, spec: { ...log.spec, log: "" } }, LOGS_PER_CAUSE);
      const reply = await this.send(log, () => ({ ...call, query: { dryRun: "All" } }));
      if (reply?.status === 409) group.used = LOGS_PER_CAUSE;
    };
    await Promise.all([...this.unsent].map(probe));
    for (const each of this.unsent) if (!each.slot && each.group.used >= LOGS_PER_CAUSE) this.finish(each, "repeat");
  }

  /** Resolves to whether that got anywhere. */
  private async write(unsent: UnsentLog): Promise<boolean> {
    const { log, group } = unsent;
    if (!unsent.slot && group.used >= LOGS_PER_CAUSE) return true;
    const slot = unsent.slot ?? ++group.used;
    let hasRoom = false;
    const reply = await this.send(log, () => {
      hasRoom = this.claims.take();
      return hasRoom ? toCreate(log, slot) : undefined;
    });
    if (hasRoom && reply?.ok === false && reply.status >= 400 && reply.status < 500) this.claims.giveBack();
    unsent.slot = slot;
    if (!reply || (!reply.ok && (isTransient(reply) || isDenial(reply)))) {
      unsent.mayBeStored ||= reply?.status === 0 || (reply?.status ?? 0) >= 500;
      return false;
    }
    const isTaken = reply.status === 409;
    if (isTaken && !unsent.mayBeStored) unsent.slot = undefined;
    else this.finish(unsent, reply.ok || isTaken ? "kept" : "unsent");
    return true;
  }

  private send({ metadata: { namespace } }: StepLog, prepare: () => Call | undefined): Promise<Reply | undefined> {
    return sendByRoute(this.context.sinks, { route: ROUTE, namespace, priority: "event", rank: Infinity }, prepare);
  }

  private finish(unsent: UnsentLog, outcome: Outcome): void {
    if (!this.unsent.delete(unsent)) return;
    this.count(outcome);
    const { podUid: uid, container, restarts } = unsent.log.spec;
    if (outcome === "kept")
      this.context.sinks.record({ kind: "reported", uid, channel: "log", key: reportKey(container, restarts) });
  }

  private count(outcome: Outcome): void {
    this.context.sinks.metrics.stepLogs.inc({ outcome });
  }
}

function reportKey(container: string, restarts: number): string {
  return `log:${container}:${restarts}`;
}

function toCreate(log: StepLog, slot: number): Call {
  const { name, namespace } = log.metadata;
  const body = { ...log, metadata: { ...log.metadata, name: `${name}-${slot}` } };
  return { verb: "create", resource: STEP_LOGS, namespace, body, metadataOnly: true, timeoutMs: WRITE_TIMEOUT_MS };
}
