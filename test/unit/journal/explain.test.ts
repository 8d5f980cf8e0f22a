import { expect, test } from "bun:test";
import { KINDS } from "../../../agent/catalog.ts";
import { explain } from "../../../agent/cli/explain/explanation.ts";
import { parseTarget } from "../../../agent/cli/explain/target.ts";
import { explainLines } from "../../../agent/cli/view/explain.ts";
import { Terminal } from "../../../agent/cli/view/terminal.ts";

const TIME = "2030-01-01T00:00:00Z";
const OOM = { reason: "InitContainerOOMKilled", message: 'InitContainerOOMKilled: "a.B" hit its limit. Raise it.' };
const WORDING = { summary: '"a.B" hit its limit.', fix: "Raise it." };
const [WORKFLOW, POD] = [KINDS[0], KINDS.at(-1)];

const report = (uid, more) =>
  JSON.stringify({ version: 1, node: "n1", pod: `p-${uid}`, uid, time: TIME, findings: [OOM], ...more });
const result = (uid, more) => ({ metadata: { annotations: { [`stepwarden/pod-${uid}`]: report(uid, more) } } });
const pod = (uid, text) => ({
  metadata: { uid, annotations: { "stepwarden/finding": text } },
  status: { phase: "Pending" },
});
const event = (version, kind, message, details) => ({
  metadata: {
    resourceVersion: String(version),
    annotations: {
      "stepwarden/pod": "p-1",
      "stepwarden/pod-uid": "1",
      "stepwarden/kind": kind,
      "stepwarden/details": JSON.stringify(details),
    },
  },
  source: { host: "n2" },
  lastTimestamp: TIME,
  reason: OOM.reason,
  message: `${message} (pod p-1)`,
});

const explained = (evidence) =>
  explain({ kind: WORKFLOW, name: "etl", pods: [], results: [], events: [], ...evidence }, "ci", true);
const shown = (evidence) =>
  explainLines({ ...explained(evidence), nodes: [] }, new Terminal(80, false), Date.parse(TIME) + 90_000);

test.each([
  [["etl"], "Workflow PipelineRun TaskRun Job Pod"],
  [["pipelinerun.tekton.dev/etl"], "PipelineRun"],
  [["wf/etl"], "Workflow"],
  [["workflow.argoproj.io/etl"], "Workflow"],
  [["Workflows", "etl"], "Workflow"],
  [["taskruns.v1.tekton.dev/etl"], "TaskRun"],
  [[" job.batch/etl\n"], "Job"],
  [["po/etl"], "Pod"],
])("%j names %s", (args, kinds) => {
  const subject = parseTarget(args);
  expect([subject.kinds.map(({ name }) => name).join(" "), subject.name]).toEqual([kinds, "etl"]);
});

test.each([
  ["worklow/etl", "did you mean workflow?"],
  ["staging/etl", "as in etl -n staging"],
  ["ci/pod/etl", "neither NAME nor KIND/NAME"],
  ["etl,x=y", "not the name of a Kubernetes object"],
  ["job/", "not the name of a Kubernetes object"],
])("%j is refused", (text, why) => {
  expect(() => parseTarget([text])).toThrow(why);
});

test("Events alone give the cause, the action and the fix of a deleted pod", () => {
  const events = [
    event(10, "acted", `${OOM.reason}: evict the pod: Argo re-creates it`, {
      decision: { verdict: "act", remedy: "evict", why: "Argo re-creates it" },
    }),
    event(9, "found", OOM.message, WORDING),
  ];
  expect(shown({ events })).toEqual([
    "Workflow ci/etl (pods now: none)",
    "",
    "Pod     p-1 on n2 (deleted; reported 1m30s ago)",
    'Cause   InitContainerOOMKilled: "a.B" hit its limit.',
    "Action  evicted the pod: Argo re-creates it",
    "Fix     Raise it.",
  ]);
});

test("a later Event revises the finding on its own container alone", () => {
  const about = (name, what) => `${OOM.reason}: init container "${name}" ${what}.`;
  const messages = [about("a", "lost a process"), about("b", "lost a process"), about("a", "exited 0")];
  const events = messages.map((message, index) =>
    event(index, "found", message, { summary: message, container: "aba"[index] }),
  );
  const standing = () => explained({ events }).pods[0].findings.map(({ message }) => message);
  expect(standing()).toEqual(messages.slice(1));
  events.push(event(3, "cleared", `${OOM.reason}: this has healed in container "b".`, { container: "b" }));
  expect(standing()).toEqual(messages.slice(2));
});

test("a finding that has healed is not given as a cause", () => {
  const events = [event(10, "cleared", "it has healed"), event(9, "found", OOM.message)];
  for (const evidence of [{ events }, { results: [result("1", { findings: [], cleared: [OOM] })] }]) {
    expect(explained(evidence).pods).toMatchObject([{ findings: [], cleared: [OOM], ended: false }]);
  }
});

test("the reports of several nodes are gathered, and pods with one cause are told together", () => {
  const results = [1, 2, 3, 4, 5, 6, 7].map((n) => result(String(n), { node: `n${n}` }));
  const text = shown({ results }).join("\n");
  expect(text.match(/Cause/g)).toHaveLength(1);
  expect(text).toMatch(/on n3.*on n7.*and 2 earlier pods/s);
  expect(explained({ kind: POD, name: "p-2", results }).pods).toMatchObject([{ uid: "2", node: "n2" }]);
});

test("of two reports the newer is believed", () => {
  const newer = pod("1", report("1", { time: "2030-01-01T00:01:00Z", ended: "fail" }));
  expect(explained({ results: [result("1")], pods: [newer] }).pods).toMatchObject([{ state: "Pending", ended: true }]);
});

test("an annotation that is malformed, or another pod's, is passed over; one with escapes stays text", () => {
  const pods = [pod("1", "{"), pod("2", "null"), pod("3", report("3", { findings: [7] })), pod("4", report("5"))];
  expect(shown({ pods }).join(" ")).toContain("stepwarden has reported nothing");
  const loud = pod("1", report("1", { node: "\x1b[2J", findings: [{ reason: "\r", message: "a\nFix  b\x1b]0;" }] }));
  expect(shown({ pods: [loud] }).join("")).not.toMatch(/\p{Cc}/u);
});

test("a wait is given as the action only while the pod is there", () => {
  const waits = { decision: { verdict: "wait", why: "it is ended once this has lasted 10m" } };
  const results = [result("1", waits)];
  expect(shown({ results, pods: [pod("1")] })).toContain("Action  wait: it is ended once this has lasted 10m");
  expect(shown({ results })).toContain("Action  none; the pod was deleted while the agent waited");
});

test("a quoted error's own sentences are part of the cause, not of the fix", () => {
  const cause = "the network plugin fails (add (cilium): no such file. Is the agent running?).";
  const findings = [
    {
      reason: "SandboxFailed",
      message: `SandboxFailed: ${cause} Check the plugin.`,
      summary: cause,
      fix: "Check the plugin.",
    },
  ];
  const { pods } = explained({ results: [result("1", { findings })] });
  expect(pods[0].findings).toMatchObject([{ cause, fix: "Check the plugin." }]);
});

test("reports and Events of version 0.1.0, which have only a message, read as they did", () => {
  const cause = "the network plugin fails (add (cilium): no such file. Is the agent running?).";
  const findings = [{ reason: "SandboxFailed", message: `SandboxFailed: ${cause} Check the plugin.` }];
  expect(explained({ results: [result("1", { findings })] }).pods[0].findings).toMatchObject([
    { cause, fix: "Check the plugin." },
  ]);

  const about = (name) => `${OOM.reason}: init container "${name}" hit its limit. Raise it.`;
  const events = [
    event(1, "found", about("a")),
    event(2, "found", about("b")),
    event(3, "cleared", `${OOM.reason}: this has healed in container "b".`),
    event(4, "acted", `${OOM.reason}: evict the pod: why`),
  ];
  expect(explained({ events }).pods).toMatchObject([
    {
      findings: [{ message: about("a"), fix: "Raise it." }],
      cleared: [{ message: about("b") }],
      done: "evicted the pod: why",
    },
  ]);
});
