import { expect, test } from "bun:test";
import { ask, at, cause, event, exited, meta, pod, running, show, waiting } from "./objects.ts";

const OOM = { reason: "InitContainerOOMKilled", message: 'InitContainerOOMKilled: "a.B" hit its limit. Raise it.' };
const WORDING = { summary: '"a.B" hit its limit.', fix: "Raise it." };
const workflows = [{ metadata: meta("etl") }];

const report = (uid, more) =>
  JSON.stringify({ version: 1, node: "n1", pod: uid, uid, time: at(0), findings: [OOM], ...more });
const result = (uid, more) => ({
  metadata: meta(uid, "Workflow/etl", {
    labels: { "stepwarden/workflow": "etl" },
    annotations: { [`stepwarden/pod-${uid}`]: report(uid, more) },
  }),
});
const annotated = (uid, text, phase = "Pending", main = waiting("PodInitializing")) =>
  pod(meta(uid, "Workflow/etl", { annotations: { "stepwarden/finding": text } }), phase, { main });
const ours = (version, kind, message, details) => ({
  ...event("Workflow/etl", OOM.reason, `${message} (pod p1)`, 0),
  source: { component: "stepwarden", host: "n2" },
  metadata: {
    resourceVersion: String(version),
    annotations: {
      "stepwarden/pod": "p1",
      "stepwarden/pod-uid": "1",
      "stepwarden/kind": kind,
      "stepwarden/details": JSON.stringify(details),
    },
  },
});

const explained = (objects) => ask("etl", { workflows, ...objects });
const shown = (objects) => show("etl", { workflows, ...objects });

test("Events alone give the cause, the action and the fix of a deleted run", async () => {
  const decision = { verdict: "act", remedy: "evict", why: "Argo re-creates it" };
  const events = [
    ours(10, "acted", `${OOM.reason}: evict the pod: Argo re-creates it`, { decision }),
    ours(9, "found", OOM.message, WORDING),
  ];
  expect(await show("etl", { events })).toEqual([
    "Workflow ci/etl: failed 1m30s ago (it has been deleted)",
    'Cause   InitContainerOOMKilled: "a.B" hit its limit.',
    "Step    p1: failed 1m30s ago (on n2; deleted)",
    "Action  evicted the pod: Argo re-creates it",
    "Fix     Raise it.",
  ]);
});

test("a run that exists is not given the Events of an earlier one of its name, nor is its pod", async () => {
  const [found] = [ours(1, "found", OOM.message, WORDING)];
  found.metadata.annotations["stepwarden/pod"] = "etl";
  const objects = {
    workflows: [{ metadata: meta("etl", undefined, { uid: "now" }), status: { phase: "Succeeded" } }],
    pods: [pod(meta("etl", "Workflow/etl/now", { uid: "2" }), "Succeeded", { main: exited(0) })],
    events: [found],
  };
  for (const target of ["etl", "pod/etl"]) {
    expect(await ask(target, objects)).toMatchObject({ verdict: "succeeded", trouble: false, pods: [], history: [] });
  }
});

test("a later Event revises the finding on its own container alone", async () => {
  const about = (name, what) => `${OOM.reason}: init container "${name}" ${what}.`;
  const messages = [about("a", "lost a process"), about("b", "lost a process"), about("a", "exited 0")];
  const events = messages.map((message, index) =>
    ours(index, "found", message, { summary: message.split(": ")[1], container: "aba"[index] }),
  );
  const standing = async () => (await explained({ events })).pods[0].findings.map(({ message }) => message);
  expect(await standing()).toEqual(messages.slice(1));
  events.push(ours(3, "cleared", `${OOM.reason}: this has healed in container "b".`, { container: "b" }));
  expect(await standing()).toEqual(messages.slice(2));
});

test("a finding that has healed is not given as a cause", async () => {
  const events = [ours(10, "cleared", "it has healed"), ours(9, "found", OOM.message)];
  for (const objects of [{ events }, { workflowtaskresults: [result("1", { findings: [], cleared: [OOM] })] }]) {
    const answer = await explained(objects);
    expect(answer.pods).toMatchObject([{ findings: [], cleared: [OOM], ended: false }]);
    expect(answer.cause.reason).not.toBe(OOM.reason);
  }
});

test("the reports of several nodes are gathered, and pods with one cause are told together", async () => {
  const names = [1, 2, 3, 4, 5, 6, 7].map((n) => `p${n}`);
  const workflowtaskresults = names.map((name) => result(name, { node: `node-${name}` }));
  const text = (await shown({ workflowtaskresults, pods: names.map((name) => annotated(name, "")) })).join("\n");
  expect(text.match(/InitContainerOOMKilled/g)).toHaveLength(1);
  expect(text).toMatch(/p1: stuck.*p5: stuck.*and 2 more/s);
  expect((await ask("pod/p2", { workflowtaskresults })).pods).toMatchObject([{ uid: "p2", node: "node-p2" }]);
});

test("of two reports the newer is believed", async () => {
  const pods = [annotated("1", report("1", { time: at(60), ended: "fail" }))];
  expect((await explained({ workflowtaskresults: [result("1")], pods })).pods).toMatchObject([
    { state: "Pending", ended: true },
  ]);
});

test("an annotation that is malformed, or another pod's, is passed over; one with escapes stays text", async () => {
  const texts = ["{", "null", report("2", { findings: [7] }), report("another")];
  expect((await explained({ pods: texts.map((text, uid) => annotated(`${uid}`, text)) })).pods).toEqual([]);
  const findings = [{ reason: "\r", message: "a\nFix  b\x1b]0;" }];
  const text = (await shown({ pods: [annotated("1", report("1", { node: "\x1b[2J", findings }))] })).join("");
  expect(text).toContain("a Fix  b");
  expect(text).not.toMatch(/\p{Cc}/u);
});

test.each([
  [{ verdict: "wait", why: "it is ended once this has lasted 10m" }, "waiting"],
  [{ verdict: "act", remedy: "fail", why: "it can never start" }, "about to fail the pod"],
])("what an agent meant to do is given with its age, and not promised: %j", async (decision, intent) => {
  const workflowtaskresults = [result("1", { decision })];
  expect(await shown({ workflowtaskresults, pods: [annotated("1", "")] })).toContain(
    `Action  none so far; the agent was ${intent} when it last reported, 1m30s ago`,
  );
  expect(await shown({ workflowtaskresults })).toContain(
    `Action  none on record; the pod was deleted while the agent was ${intent}`,
  );
});

test("a report that nobody took back does not make a pod that has started stuck", async () => {
  const findings = [{ reason: "ImagePullFailed", message: "ImagePullFailed: no." }];
  const answerIn = (phase, state) => explained({ pods: [annotated("1", report("1", { findings }), phase, state)] });
  expect(await answerIn("Pending")).toMatchObject({ verdict: "stuck", cause: cause("ImagePullFailed") });
  expect(await answerIn("Running", running)).toMatchObject({
    verdict: "running",
    trouble: false,
    steps: [{ healed: [cause("ImagePullFailed")] }],
  });
});

test.each([
  ["ProcessOOMKilled", "running", true],
  ["ProgressStalled", "stuck", true],
  ["ProgressInvalid", "running", false],
])("a running step with %s is %s", async (reason, verdict, trouble) => {
  const objects = {
    pods: [annotated("1", report("1", { findings: [{ reason, message: "so." }] }), "Running", running)],
  };
  expect(await explained(objects)).toMatchObject({ verdict, trouble });
  expect((await shown(objects)).join()).toContain(`${reason}: so.`);
});

test("a quoted error's own sentences are part of the cause, not of the fix", async () => {
  const summary = "the network plugin fails (add (cilium): no such file. Is the agent running?).";
  const findings = [
    {
      reason: "SandboxFailed",
      message: `SandboxFailed: ${summary} Check the plugin.`,
      summary,
      fix: "Check the plugin.",
    },
  ];
  const { pods } = await explained({ workflowtaskresults: [result("1", { findings })] });
  expect(pods[0].findings).toMatchObject([{ cause: summary, fix: "Check the plugin." }]);
});

test("reports and Events of version 0.1.0, which have only a message, read as they did", async () => {
  const cause = "the network plugin fails (add (cilium): no such file. Is the agent running?).";
  const findings = [{ reason: "SandboxFailed", message: `SandboxFailed: ${cause} Check the plugin.` }];
  expect((await explained({ workflowtaskresults: [result("1", { findings })] })).pods[0].findings).toMatchObject([
    { cause, fix: "Check the plugin." },
  ]);

  const about = (name) => `${OOM.reason}: init container "${name}" hit its limit. Raise it.`;
  const events = [
    ours(1, "found", about("a")),
    ours(2, "found", about("b")),
    ours(3, "cleared", `${OOM.reason}: this has healed in container "b".`),
    ours(4, "acted", `${OOM.reason}: evict the pod: why`),
  ];
  expect((await explained({ events })).pods).toMatchObject([
    {
      findings: [{ message: about("a"), fix: "Raise it." }],
      cleared: [{ message: about("b") }],
      done: "evicted the pod: why",
    },
  ]);
});

test("the report of a pod from before argo retry is history, though the new pod had its name and is gone", async () => {
  const answerAt = (second) => {
    const node = { id: "etl", name: "etl", type: "Pod", phase: "Succeeded", startedAt: at(second) };
    const workflows = [{ metadata: meta("etl"), status: { phase: "Succeeded", nodes: { etl: node } } }];
    return explained({ workflows, workflowtaskresults: [result("1", { pod: "etl" })] });
  };
  expect(await answerAt(60)).toMatchObject({ trouble: false, history: [{ cause: cause(OOM.reason) }] });
  expect(await answerAt(-60)).toMatchObject({ trouble: true, cause: cause(OOM.reason), history: [] });
});

test("where pods may not be read, a Job's standing finding is not taken for history", async () => {
  const jobs = [{ metadata: meta("load"), status: { startTime: at(0), active: 1 } }];
  const about = (version, kind) => ({
    ...ours(version, kind, "ImagePullFailed: no."),
    reason: "ImagePullFailed",
    involvedObject: { kind: "Job", name: "load", uid: "load" },
  });
  const events = [about(1, "found")];
  expect(await ask("load", { jobs, events, pods: 403 })).toMatchObject({ verdict: "stuck", history: [] });
  expect(await ask("load", { jobs, events })).toMatchObject({ verdict: "running" });
  events.push(about(2, "cleared"));
  expect(await ask("load", { jobs, events, pods: 403 })).toMatchObject({ verdict: "running" });
});

test("a finding on a step that nothing holds up is shown as a finding, not as a further cause", async () => {
  const findings = [{ reason: "MemoryNearLimit", message: "MemoryNearLimit: it was raised." }];
  const lines = await shown({ pods: [annotated("1", report("1", { findings }), "Running", running)] });
  expect(lines.filter((line) => line.includes("MemoryNearLimit"))).toEqual(["Finding MemoryNearLimit: it was raised."]);
});
