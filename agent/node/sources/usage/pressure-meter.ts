import type { ContainerRunUsage, Pace } from "../../../../proto/observation.ts";
import { WAITS, type Wait } from "../../../../proto/usage.ts";
import { SECOND } from "../../../base/clock.ts";
import type { Counters } from "./counters.ts";
import { judgeShare, PACE_WINDOW_MS } from "./pace.ts";
import type { Pressure } from "./pressure.ts";

/** Throttling is counted when a period ends and pressure as it goes, so either can be this far ahead of the other. */
const SKEW_SECONDS = 0.25;

type Runs = ReadonlyMap<string, { usage: ContainerRunUsage }>;
/** The pod's own and its running containers'. */
type Cgroups = ReadonlyMap<string, Pick<Counters, "cappedMs">>;

interface Reading {
  pressure: Pressure;
  at: number;
  cgroups: Cgroups;
  /** By container id. */
  runs: Map<string, { cpuSeconds: number; throttledMs: number }>;
}

/**
 * Gives each interval's waits to the container that worked most in it. They are read from the pod's cgroup, where its
 * containers do not count as each other's competition, and which outlives them.
 */
export class PressureMeter {
  /** The container that has lately waited for CPU for much of the time. */
  starved: { id: string; pace: NonNullable<Pace["starved"]> } | undefined;
  private last: Reading | undefined;
  private window = { seconds: 0, waitSeconds: 0 };
  private cpuShare = 0;
  /** Throttling that the pressure has yet to show, as a negative number. */
  private skewSeconds = 0;

  add(pressure: Pressure, runs: Runs, cgroups: Cgroups, at: number): void {
    const before = this.last;
    const all = [...runs].map(([id, { usage }]) => {
      const { cpuSeconds = 0, throttledMs } = usage;
      return { id, usage, now: { cpuSeconds, throttledMs }, from: before?.runs.get(id) };
    });
    this.last = { pressure, at, cgroups, runs: new Map(all.map(({ id, now }) => [id, now])) };
    if (!before || at <= before.at) return;

    const gains = all.map(({ id, usage, now, from }) => ({
      ...{ id, usage, cpuSeconds: now.cpuSeconds - (from?.cpuSeconds ?? 0) },
      throttledSeconds: (now.throttledMs - (from?.throttledMs ?? 0)) / SECOND,
    }));
    const [busiest] = gains.sort((a, b) => b.cpuSeconds - a.cpuSeconds);
    if (!busiest) return;
    const seconds = (at - before.at) / SECOND;
    const gained = (wait: Wait): number => Math.max(0, (pressure[wait] ?? 0) - (before.pressure[wait] ?? 0));
    // In a period in which it got all that its limit allows, a calm node would not have made it faster.
    const capped = [...cgroups].map(
      ([id, { cappedMs = 0 }]) => (cappedMs - (before.cgroups.get(id)?.cappedMs ?? 0)) / SECOND,
    );
    const throttledSeconds = Math.max(...capped, ...gains.map((gain) => gain.throttledSeconds));
    const unexplained = this.skewSeconds + gained("cpuWaitSeconds") - throttledSeconds;
    this.skewSeconds = Math.max(-SKEW_SECONDS, Math.min(0, unexplained));
    // A container's count of throttling goes with its cgroup, so a new wait in its last interval may be its own limit's.
    const cpuWait = Math.max(0, Math.min(unexplained, busiest.usage.ended ? this.cpuShare * seconds : seconds));
    this.cpuShare = cpuWait / seconds;

    for (const wait of WAITS.filter((each) => each in pressure))
      busiest.usage[wait] = (busiest.usage[wait] ?? 0) + (wait === "cpuWaitSeconds" ? cpuWait : gained(wait));
    this.judge(busiest.id, seconds, cpuWait);
  }

  private judge(id: string, seconds: number, waitSeconds: number): void {
    const { window } = this;
    window.seconds += seconds;
    window.waitSeconds += waitSeconds;
    if (window.seconds * SECOND < PACE_WINDOW_MS) return;
    const pace = judgeShare(window.waitSeconds / window.seconds, this.starved?.pace);
    this.starved = pace && { id, pace };
    this.window = { seconds: 0, waitSeconds: 0 };
  }
}
