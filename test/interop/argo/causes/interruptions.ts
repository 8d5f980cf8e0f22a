import { expect } from "bun:test";
import { cause } from "../../../harness/explainer.ts";
import { IDLE, shell } from "../workflows.ts";
import { fails, inSteps, runs, type Sample, stuck } from "./sample.ts";

const LOCKED = { synchronization: { mutexes: [{ name: "deploy" }] } };
const HUGE = { container: shell("true", { resources: { requests: { memory: "900Gi" } } }) };
const OVER_QUOTA = runs("true", { priorityClassName: "rationed" });
const DEADLINE = { activeDeadlineSeconds: 20 };
/** Some versions may forget which lock a step waited for once it fails. */
const MAY_FORGET = { cause: { reason: expect.stringMatching(/^(NoPod|WaitingForLock)$/) } };
/** Argo 3.5 does not end an HTTP step that its agent has not taken up. */
const AWAITS_AGENT = { "3.5": stuck("VolumeStuck", "Argo's agent pod") };
const TERMINATE = { shutdown: "Terminate" };

function withExitHandler(script: string) {
  const spec = inSteps({ suspend: {} }, {}, { onExit: "bye" });
  return { ...spec, templates: [...spec.templates, { name: "bye", ...runs(script) }] };
}

export const interruptionSamples: Record<string, Sample> = {
  holder: { spec: inSteps({ suspend: {} }, {}, LOCKED), says: { verdict: "waiting", cause: cause("Suspended") } },
  "late-for-lock": {
    spec: inSteps(runs("true", LOCKED), {}, DEADLINE),
    on: { "3.5": MAY_FORGET, "4.1": MAY_FORGET },
    says: { cause: cause("WaitingForLock", "deploy") },
  },
  "step-late-for-lock": {
    spec: inSteps(runs("true", { ...LOCKED, timeout: "15s" })),
    on: { "4.1": MAY_FORGET },
    says: { cause: cause("WaitingForLock", "deploy") },
  },
  "run-late-for-lock": {
    spec: inSteps(runs("true"), {}, { ...LOCKED, ...DEADLINE }),
    says: { cause: cause("WaitingForLock", "deploy") },
  },
  "late-for-quota": { spec: inSteps(OVER_QUOTA, {}, DEADLINE), says: fails("NoPod", "resources", "never ran") },
  "step-late-for-quota": {
    spec: inSteps({ ...OVER_QUOTA, timeout: "15s" }),
    says: fails("NoPod", "resources", "never ran"),
  },
  "late-for-node": {
    spec: inSteps(HUGE, {}, DEADLINE),
    says: { cause: cause("Unschedulable", "Insufficient memory") },
  },
  "late-for-approval": {
    spec: inSteps({ suspend: {} }, {}, DEADLINE),
    says: fails("TimedOut", "cancelled", "nobody resumed"),
  },
  "late-for-agent": {
    spec: inSteps({ http: { url: "http://STORE/data/present" } }, {}, DEADLINE),
    says: fails("VolumeStuck", "definition", "Argo's agent pod"),
    on: AWAITS_AGENT,
  },
  "stop-misspelt": {
    spec: inSteps(runs(IDLE)),
    command: { shutdown: "terminate" },
    says: stuck("CommandIgnored", '"terminate", which stops nothing'),
  },
  "stop-suspended": {
    spec: inSteps(runs("true"), {}, { suspend: true }),
    command: TERMINATE,
    says: stuck("CommandIgnored", "while it is suspended"),
    cure: { suspend: false },
  },
  "stop-in-line": {
    spec: inSteps(runs("true"), {}, LOCKED),
    command: { shutdown: "Stop" },
    says: stuck("CommandIgnored", "waiting for a lock"),
    cure: TERMINATE,
  },
  "stop-step-in-line": {
    spec: inSteps(runs("true", LOCKED)),
    command: TERMINATE,
    says: stuck("CommandIgnored", "waiting for a lock"),
    on: { "4.1": fails("Stopped", "cancelled") },
  },
  "stop-no-agent": {
    spec: inSteps({ http: { url: "http://STORE/data/present" } }),
    command: TERMINATE,
    says: fails("Stopped", "cancelled"),
    on: AWAITS_AGENT,
  },
  "stop-with-exit-handler": {
    spec: withExitHandler(IDLE),
    command: { shutdown: "Stop" },
    says: { verdict: "running", cause: cause("Stopped"), notes: [cause("Stopped", "exit handler")] },
    cure: TERMINATE,
  },
};
