import { afterAll } from "bun:test";
import { mkdtempSync, readdirSync, rmSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { Alarm } from "../../../agent/base/clock.ts";
import { CATALOG } from "../../../agent/node/catalog.ts";
import { Evaluator } from "../../../agent/node/core/evaluator.ts";
import { Journal } from "../../../agent/node/journal/journal.ts";
import { parseConfig } from "../../harness/parse-config.ts";
import { VirtualClock } from "../virtual-clock.ts";

export const DEFAULTS = await parseConfig({});

/** Gives a function that makes folders, all of which go when the test file ends. */
export function scratchFolders() {
  const root = mkdtempSync(join(tmpdir(), "stepwarden-journal-"));
  afterAll(() => rmSync(root, { recursive: true, force: true }));
  return () => mkdtempSync(join(root, "state-"));
}

export function journalFiles(stateDir, lane = "") {
  const dir = join(stateDir, "journal");
  return readdirSync(dir)
    .filter((name) => name.startsWith(lane))
    .sort()
    .map((name) => join(dir, name));
}

export function journalBytes(stateDir) {
  return journalFiles(stateDir).reduce((sum, path) => sum + statSync(path).size, 0);
}

/** The real rules and the real journal, driven as the agent drives them, on virtual time. */
export class Recorder {
  problems = [];
  conclusions = [];
  /** What a read of each fact gives. */
  facts = { evictions: [], events: { pulling: false }, processes: "none", progressFault: null, mounts: [] };
  /** How an attempt to end a pod comes out; with nothing, it never does. */
  outcome = "done";

  constructor(stateDir, { config = DEFAULTS, dryRun = false, wall = Date.UTC(2030, 0, 1), pods = [] } = {}) {
    this.clock = new VirtualClock(wall);
    const start = { agentVersion: "0.1.0", node: "node-1", config, dryRun };
    this.journal = new Journal({ stateDir, clock: this.clock, start, onDegraded: (p) => this.problems.push(p) });
    this.evaluator = new Evaluator(CATALOG, config, dryRun, this.journal.restored, 0);
    this.alarm = new Alarm(this.clock, () => this.observe());
    this.observe({ kind: "node", ageMs: 3_600_000 });
    this.observe(...pods.map(seen), { kind: "view", fresh: true, serverTime: wall });
  }

  observe(...observations) {
    const now = this.clock.now();
    for (const observation of observations) {
      this.journal.append(observation, now);
      this.evaluator.observe(observation, now);
    }
    const { conclusions, pods } = this.evaluator.pass(now);
    for (const conclusion of conclusions) this.journal.append(conclusion, now);
    this.conclusions.push(...conclusions);
    for (const { uid, decision } of conclusions) {
      const { outcome } = this;
      if (decision?.verdict !== "act" || !outcome) continue;
      const action = { kind: "action", uid, reason: decision.reason, remedy: decision.remedy, outcome };
      this.clock.after(40, () => this.observe(action));
    }
    for (const { pod, needs } of pods) {
      for (const name of new Set(needs)) this.clock.after(20, () => this.fact(pod.uid, name, this.facts[name]));
    }
    this.alarm.set(this.evaluator.wakeAt);
  }

  see(pod) {
    this.observe(seen(pod));
  }

  fact(uid, name, value) {
    this.observe({ kind: "fact", uid, name, value });
  }

  /** Takes a pod through an init container's OOM kill, up to its removal after the eviction. */
  evictDeadPod(name, more = {}) {
    this.see(initialising(name, more));
    this.clock.advance(2000);
    this.see(dead(name, more));
    this.clock.advance(6000);
    this.see({ ...dead(name, more), deletion: { deadline: this.clock.wall(), graceSeconds: 0, finalizers: [] } });
    this.observe({ kind: "gone", uid: `uid-${name}` });
  }
}

export function seen(pod) {
  return { kind: "pod", uid: pod.uid, pod };
}

export function running(name, more = {}) {
  return {
    uid: `uid-${name}`,
    name,
    namespace: "ci",
    engine: "argo",
    owner: { apiVersion: "argoproj.io/v1alpha1", kind: "Workflow", name: "etl", uid: "uid-etl" },
    step: `step-${name}`,
    phase: "Running",
    restartPolicy: "Never",
    sandboxReady: true,
    hasAddress: true,
    runtime: "containerd",
    hasRuntimeClass: false,
    keep: false,
    paused: false,
    containers: [{ name: "main", role: "main", state: "running", id: "a1" }],
    argo: { nodeId: name, template: "plain", completed: false, labelKeys: [] },
    ...more,
  };
}

const MAIN_WAITS = { name: "main", role: "main", state: "waiting", reason: "PodInitializing" };
const PREPARE = { name: "prepare", role: "init", id: "b2", memoryLimit: "32Mi" };

export function initialising(name, more = {}) {
  return running(name, { phase: "Pending", containers: [{ ...PREPARE, state: "running" }, MAIN_WAITS], ...more });
}

export function dead(name, more = {}) {
  const containers = [{ ...PREPARE, state: "terminated", reason: "OOMKilled", exitCode: 0 }, MAIN_WAITS];
  return running(name, { phase: "Pending", sandboxReady: false, containers, ...more });
}
