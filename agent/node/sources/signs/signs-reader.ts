import type { ContainerSigns, Signs } from "../../../../proto/observation.ts";
import { SECOND } from "../../../base/clock.ts";
import { orUndefined } from "../../../base/errors.ts";
import { isRunning, withRole } from "../../../model/pod.ts";
import { expectedAtWork } from "../../../rules/shared/at-work.ts";
import type { PodState } from "../../core/pod-state.ts";
import { currentLogPath } from "../logs/paths.ts";
import type { SourceContext } from "../source.ts";
import { type Output, readOutput } from "./output.ts";
import { listPodProcesses, type PodProcess } from "./pod-processes.ts";
import { ProcessWatch, type Sight } from "./process-watch.ts";
import { readLockWaits } from "./processes.ts";

export interface Timing {
  /** The rule's wait, and the time between two reads. */
  waitMs: number;
  gapMs: number;
  /** The finding stands. */
  isReported: boolean;
}

/** What is known of one spell in which the same containers have been quiet. */
interface Spell {
  ids: string;
  readAt: number;
  aliveAt?: number;
  outputs: Map<string, Output | undefined>;
  watch?: ProcessWatch;
  lookedAt: number;
  sight?: Sight;
}

type Context = Pick<SourceContext, "config" | "podLogsDir" | "procDir" | "sinks">;

/** Reads a quiet step's signs of life. Of its log, only times leave this folder. */
export class SignsReader {
  private readonly spells = new WeakMap<PodState, Spell>();
  private node = { at: -Infinity, processes: new Map<string, PodProcess[]>(), lockWaits: new Map<number, number>() };

  constructor(private readonly context: Context) {}

  read(state: PodState, timing: Timing): Signs {
    const { config, podLogsDir, sinks } = this.context;
    const now = sinks.clock.now();
    const quiet = expectedAtWork(state).map(({ id = "", ...container }) => ({ id, ...container }));
    const spell = this.findSpell(state, quiet.map(({ id }) => id).join(), timing);
    const noteLife = (at: number): void => {
      spell.aliveAt = Math.max(spell.aliveAt ?? -Infinity, Math.min(now, Math.round(at)));
    };

    const repeating = new Set<string>();
    const isRetrying = (id: string): boolean => repeating.has(id) && !!spell.outputs.get(id)?.retries;
    for (const container of config.readPodLogs ? quiet : []) {
      const before = spell.outputs.get(container.id);
      const output = readOutput(currentLogPath(podLogsDir, state.pod, container), before);
      spell.outputs.set(container.id, output);
      const ageMs = (atMs: number = -Infinity): number => sinks.clock.wall() - atMs;
      if (output?.newAtMs && output.newAtMs !== before?.newAtMs) noteLife(now - ageMs(output.newAtMs));
      if (output?.repeats && ageMs(output.lastAtMs) < timing.waitMs) repeating.add(container.id);
    }

    // A rate needs time, and a read that the rule asks for can follow another at once.
    if (spell.watch && now - spell.lookedAt >= timing.gapMs / 2) {
      spell.lookedAt = now;
      spell.sight = this.look(state, spell.watch, quiet, timing);
      const traffic = spell.sight?.traffic;
      // A loop that asks a server the same thing and logs that it must ask again is a wait.
      if (traffic === "heavy" || (traffic === "light" && !repeating.values().some(isRetrying))) noteLife(now);
      // Nothing is known of the traffic before the first look, so the wait begins there.
      if (!spell.sight && !timing.isReported) noteLife(now);
    }

    const describe = (id: string): ContainerSigns => {
      const wait = spell.sight?.waits.get(id);
      const output = spell.outputs.get(id) && (repeating.has(id) ? "repeats" : "quiet");
      return { ...(output && { output }), ...(isRetrying(id) && { isRetrying: true }), ...(wait && { wait }) };
    };
    return {
      ...(spell.aliveAt !== undefined && { aliveAt: spell.aliveAt }),
      ...(spell.sight?.traffic && { seesNetwork: true }),
      ...(spell.watch && !spell.sight && { isPartial: true }),
      containers: Object.fromEntries(quiet.map(({ id }) => [id, describe(id)])),
    };
  }

  private findSpell(state: PodState, ids: string, { gapMs }: Timing): Spell {
    const { procDir, sinks } = this.context;
    const now = sinks.clock.now();
    const known = this.spells.get(state);
    const isUnbroken = known?.ids === ids && now - known.readAt <= Math.max(3 * gapMs, 30 * SECOND);
    const watch = procDir ? new ProcessWatch(procDir) : undefined;
    const spell = isUnbroken ? known : { ids, readAt: now, outputs: new Map(), watch, lookedAt: -Infinity };
    spell.readAt = now;
    this.spells.set(state, spell);
    return spell;
  }

  private look(
    { pod }: PodState,
    watch: ProcessWatch,
    quiet: { id: string }[],
    { waitMs, gapMs }: Timing,
  ): Sight | undefined {
    const { procDir = "", sinks } = this.context;
    const now = sinks.clock.now();
    // One reading of the node's processes serves all the pods that are looked at together.
    if (now - this.node.at >= gapMs / 4) {
      const processes = Map.groupBy(orUndefined(() => listPodProcesses(procDir)) ?? [], ({ uid }) => uid);
      this.node = { at: sinks.clock.now(), processes, lockWaits: readLockWaits(procDir) };
    }
    const own = this.node.processes.get(pod.uid) ?? [];
    const pidsIn = (id: string): number[] => own.flatMap(({ pid, containerId }) => (containerId === id ? pid : []));
    // An engine's helper keeps a connection to the API server.
    const helperPeer = withRole(pod, "helper").some(isRunning) ? apiServerPeer() : undefined;
    return watch.look({
      ...{ now, waitMs, lockWaits: this.node.lockWaits, hasOwnNetwork: pod.hasAddress },
      pids: new Map(quiet.map(({ id }) => [id, pidsIn(id)])),
      isOwnPeer: (peer) => peer !== helperPeer,
    });
  }
}

function apiServerPeer(): string {
  const { KUBERNETES_SERVICE_HOST: host = "", KUBERNETES_SERVICE_PORT: port } = process.env;
  return `${host.includes(":") ? `[${host}]` : host}:${port}`;
}
