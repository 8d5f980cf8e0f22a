import type { NodeStatus, StepStatus } from "../../proto/status.ts";
import { VERSION } from "../base/version.ts";
import { findingsOf } from "../node/findings.ts";
import type { PodState } from "../node/pod-state.ts";
import { type Gauges, standingReasons } from "../report/metrics.ts";
import type { Agent } from "./agent.ts";

/** What a running agent shows of itself. */

export function statusOf(agent: Agent): NodeStatus {
  const { settings, warden, feed, troubles, outlet } = agent;
  const { node, kubeletDir, cgroupDir, dryRun } = settings;
  return {
    version: 1,
    agentVersion: VERSION,
    node,
    kubeletDir,
    cgroupDir,
    dryRun,
    watching: feed.isUp,
    degraded: [...troubles.sentences, ...outlet.denials.sentences],
    finding: warden.nodeFinding,
    steps: [...warden.node.pods.values()].map((state) => stepOf(agent, state)),
  };
}

function stepOf({ warden, progress, outlet }: Agent, state: PodState): StepStatus {
  const { pod, decision, ending } = state;
  const { uid, name, namespace, engine, owner, phase } = pod;
  const wakeAt = decision?.verdict === "wait" ? warden.wakeAtOf(state) : undefined;
  return {
    ...{ uid, name, namespace, engine, owner, phase, decision },
    deleting: !!pod.deletion,
    progress: progress?.statusOf(uid),
    findings: findingsOf(state),
    waitMs: wakeAt === undefined ? undefined : Math.max(0, wakeAt - outlet.clock.now()),
    ended: ending?.status === "done" ? ending.remedy : undefined,
  };
}

export function gaugesOf({ warden, feed, troubles, outlet }: Agent): Gauges {
  const { denials, queue, clock } = outlet;
  const states = [...warden.node.pods.values()];
  return {
    reasons: [...states.flatMap(standingReasons), ...(warden.nodeFinding ? [warden.nodeFinding.reason] : [])],
    engines: states.map((state) => state.pod.engine),
    degraded: [...troubles.parts, ...(["annotation", "event"] as const).filter((route) => denials.count(route) > 0)],
    fallbacks: { finding: denials.count("our-result"), progress: denials.count("executors-result") },
    breakerOpen: warden.nodeFinding !== undefined,
    watchUp: feed.isUp,
    watchAgeMs: clock.now() - feed.heardAt,
    writesQueued: queue.size,
  };
}
