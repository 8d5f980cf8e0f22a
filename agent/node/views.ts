import type { NodeStatus, StepStatus } from "../../proto/status.ts";
import { VERSION } from "../base/version.ts";
import { isLive } from "../model/pod.ts";
import type { Agent } from "./agent.ts";
import { findingsOf } from "./core/findings.ts";
import type { PodState } from "./core/pod-state.ts";
import { activeReasons, type Gauges } from "./sinks/metrics/metrics.ts";

/** The running agent's state, as `status` and the metrics show it. */

export function statusOf(agent: Agent): NodeStatus {
  const { settings, evaluator, feed, degraded, sinks } = agent;
  const { node, kubeletDir, podLogsDir, procDir, cgroupDir, dryRun, landlock } = settings;
  return {
    version: 1,
    agentVersion: VERSION,
    node,
    kubeletDir,
    podLogsDir,
    procDir,
    cgroupDir,
    dryRun,
    landlock,
    watching: feed.isUp,
    degraded: [...degraded.sentences, ...sinks.denials.sentences],
    finding: evaluator.nodeFinding,
    steps: [...evaluator.node.pods.values()].map((state) => stepOf(agent, state)),
  };
}

function stepOf({ evaluator, readers, sinks }: Agent, state: PodState): StepStatus {
  const { pod, decision, ending } = state;
  const { uid, name, namespace, engine, owner, phase } = pod;
  const wakeAt = decision?.verdict === "wait" ? evaluator.wakeAtOf(state) : undefined;
  return {
    ...{ uid, name, namespace, engine, owner, phase, decision },
    deleting: !!pod.deletion,
    ...Object.assign({}, ...readers.map((reader) => reader.statusOf?.(uid))),
    findings: findingsOf(state),
    waitMs: wakeAt === undefined ? undefined : Math.max(0, wakeAt - sinks.clock.now()),
    ended: ending?.status === "done" ? ending.remedy : undefined,
  };
}

function isDead({ pod, tracked }: PodState): boolean {
  return isLive(pod) && tracked.values().some(({ finding, symptom }) => finding && symptom?.prognosis === "dead");
}

export function gaugesOf({ evaluator, feed, degraded, sinks }: Agent): Gauges {
  const { denials, queue, clock } = sinks;
  const { closed } = denials;
  const fallingBack = (kind: string): number => closed.filter(({ fallback }) => fallback === kind).length;
  const states = [...evaluator.node.pods.values()];
  return {
    reasons: [...states.flatMap(activeReasons), ...(evaluator.nodeFinding ? [evaluator.nodeFinding.reason] : [])],
    engines: states.map((state) => state.pod.engine),
    degraded: [...degraded.parts, ...new Set(closed.flatMap(({ name, fallback }) => (fallback ? [] : name)))],
    deadPods: states.filter(isDead).length,
    fallbacks: { finding: fallingBack("finding"), progress: fallingBack("progress") },
    breakerOpen: evaluator.nodeFinding !== undefined,
    watchUp: feed.isUp,
    watchAgeMs: clock.now() - feed.heardAt,
    writesQueued: queue.size,
  };
}
