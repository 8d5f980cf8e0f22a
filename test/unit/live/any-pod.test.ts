import { expect, test } from "bun:test";
import * as fc from "fast-check";
import { created, ended, OWNERS, podObject, runs, waits } from "../rules/objects.ts";
import { ok, refusal } from "./fake-sinks.ts";
import { DEAD, liveAgents } from "./live-agent.ts";

const liveAgent = liveAgents();
const one = fc.constantFrom;
const some = (fields) => fc.record(fields, { requiredKeys: [] });
const text = fc.oneof(
  one("", "true", "1ms", "30s", `${"9".repeat(60)}d`, "__proto__", "/work/p", "a\0b", "../..", "x".repeat(5000)),
  fc.string({ unit: "binary" }),
);
const templates = one("null", '{"containerSet":{}}', '{"containerSet":{"containers":[{"name":{}}]}}', '{"daemon":{}}');
const spec = fc.record({
  image: one("e", "e:v3.5.1", "e:v4.1.2", "e:v01.02.03", `e:v${"9".repeat(30)}.0.0`),
  workingDir: text,
  env: fc.tuple(
    fc.record({ name: one("ARGO_TEMPLATE"), value: templates }),
    fc.record({ name: one("ARGO_PROGRESS_FILE"), value: text }),
  ),
  volumeMounts: fc.tuple(fc.record({ name: one("work"), mountPath: one("/", "/work"), subPath: text })),
});
const status = one(
  (name) => runs(name),
  (name) => created(name),
  (name) => ended(name),
  (name) => ended(name, 137, "OOMKilled"),
  (name) => waits(name),
  (name) => waits(name, "ErrImagePull"),
);
const containers = (...names) =>
  fc.tuple(...names.map((name) => fc.tuple(status, spec).map(([make, spec]) => ({ ...make(name), spec }))));
const shape = fc.record({
  init: fc.oneof(containers(), containers("init", "constructor"), one(DEAD.init)),
  containers: fc.oneof(containers("wait", "main"), containers("step-a", "step-b", "sidecar"), one(DEAD.containers)),
  phase: one("Pending", "Pending", "Running", "Failed", "Succeeded"),
  sandbox: one(true, false, null),
  spec: one({ volumes: [{ name: "work", emptyDir: {} }] }),
  metadata: some({ deletionTimestamp: one("2030-01-01T00:00:00Z", "2318-01-01T00:00:00Z") }),
  annotations: some({
    "stepwarden/progress-file": text,
    "stepwarden/stall-after": text,
    "workflows.argoproj.io/node-name": text,
    "batch.kubernetes.io/job-completion-index": text,
  }),
});
const pods = fc.array(fc.tuple(one("a", "b", "c"), shape), { minLength: 1, maxLength: 6 });
const replies = fc.array(one(undefined, undefined, ...[0, 400, 403, 404, 409, 429, 500].map((code) => refusal(code))), {
  minLength: 1,
  maxLength: 4,
});
const reason = one("FailedCreatePodSandBox", "FailedMount", "Pulling", undefined);
const events = fc.array(some({ reason, message: text, lastTimestamp: one(null, "2030-01-01T00:00:00Z") }));

test("whatever the pods and the server's replies, nothing throws or spins, and nothing outlives its pod", async () => {
  const property = fc.asyncProperty(
    one(OWNERS.argo, ...Object.values(OWNERS)),
    pods,
    replies,
    events,
    async (owner, ...rest) => {
      const [changes, answers, items] = rest;
      let turn = 0;
      const answer = ({ verb, resource }) => {
        if (verb !== "list") return answers[turn++ % answers.length];
        return resource.plural === "events"
          ? ok({ items: items.map((item) => ({ metadata: {}, ...item })) })
          : undefined;
      };
      const rules = { SandboxFailed: { action: "end", after: "10s" }, ExecutorHung: { action: "end" } };
      const node = await liveAgent(answer, { rules, hold: { enabled: true }, readWorkflows: true });
      const objects = changes.map(([uid, shape]) => podObject(shape, owner("owner-uid"), uid));
      for (const object of objects) {
        await node.put(object);
        await node.clock.advanceAsync(20_000);
      }
      await node.clock.advanceAsync(120_000);
      expect(node.calls.length).toBeLessThan(500);
      for (const object of objects) await node.remove(object);
      await node.clock.advanceAsync(700_000);
      expect(node.lines.filter(({ level }) => level === "error")).toEqual([]);
      // The two timers are the watch's, at either end.
      expect([node.agent().evaluator.node.pods.size, node.clock.pending]).toEqual([0, 2]);
    },
  );
  await fc.assert(property, { seed: 1, numRuns: 60, endOnFailure: true });
}, 120_000);
