import { describe, expect, test } from "bun:test";
import * as fc from "fast-check";
import { MINUTE, SECOND } from "../../../agent/base/clock.ts";
import { describeDecision } from "../../../agent/model/describe-decision.ts";
import { configFor, isWatchedNamespace } from "../../../agent/model/policy.ts";
import { readRecording } from "../../../agent/node/journal/read.ts";
import { unreadableMounts } from "../../../agent/node/sources/volumes/mounts.ts";
import { parseConfig } from "../../harness/parse-config.ts";
import { DEFAULTS, dead, Recorder, scratchFolders } from "../journal/recorder.ts";
import { replay } from "../journal/replayed.ts";
import { ENDS_ALL, HOUR, Rig } from "./rig.ts";
import { argo, DEAD_BY_OOM, deleting, exited, pod, QUIET, running, SUCCEEDED, working } from "./snapshots.ts";

const folder = scratchFolders();
const oom = (action: string) => ({ InitContainerOOMKilled: { action } });
const deadIn = (namespace: string) => pod(namespace, argo({}, namespace), DEAD_BY_OOM, { namespace });
const LIFELESS = { events: QUIET, processes: 0 };
const lastDecision = (rig: Rig, uid: string) => rig.conclusions.findLast((c) => c.decision && c.uid === uid)?.decision;

test("the first policy that matches applies, and a decision names it", () => {
  const rig = new Rig({
    policies: [
      { namespaces: ["ci-prod"], rules: oom("report") },
      { name: "quiet", namespaces: ["*-dev"], rules: oom("off") },
      { name: "ci", namespaces: ["ci-*", "team-a"], rules: oom("end") },
      { name: "unrelated", namespaces: ["other"], rules: { StepIdle: { action: "off" } } },
    ],
  });
  for (const namespace of ["ci-prod", "ci-dev", "ci-1", "other"]) rig.see(deadIn(namespace), LIFELESS);
  rig.wait(HOUR);
  expect(rig.acts.map(({ uid }) => uid).sort()).toEqual(["ci-1", "other"]);
  expect(rig.history("ci-dev")).not.toContain("found InitContainerOOMKilled");
  expect(lastDecision(rig, "ci-prod")).toMatchObject({ code: "report-only", policy: "ci-prod" });
  expect(describeDecision(lastDecision(rig, "ci-1"))).toMatch(/^evict the pod: .* \(policy "ci"\)$/);
  expect(lastDecision(rig, "other").policy).toBeUndefined();
});

test("a dry run under a policy decides once, as it does without one", () => {
  const decisions = (config) =>
    new Rig(config, { dryRun: true })
      .see(deadIn("ci"), LIFELESS)
      .wait(HOUR)
      .conclusions.flatMap(({ decision }) => decision?.code ?? []);
  expect(decisions({})).toContain("dry-run");
  expect(decisions({ policies: [{ namespaces: ["ci"], rules: oom("end") }] })).toEqual(decisions({}));
});

test.each([
  [{ action: "report", after: "1s" }, { action: "end" }, { action: "end", endAfterMs: 15 * MINUTE }],
  [{ action: "end", after: "1h" }, { action: "report" }, { action: "report", reportAfterMs: 2 * MINUTE }],
  [{ action: "end", after: "1h" }, { action: "end" }, { action: "end", endAfterMs: HOUR }],
  [{ action: "end" }, { after: "5s" }, { action: "end", endAfterMs: 5 * SECOND }],
  [{ action: "end", after: "1h" }, null, { action: "end", endAfterMs: HOUR }],
])("a wait is inherited only with its action: %j under %j", async (above, own, expected) => {
  const policies = [{ namespaces: ["ci"], rules: { ImagePullFailed: own } }];
  const config = await parseConfig({ rules: { ImagePullFailed: above }, policies });
  expect(configFor(config, "ci").rules.ImagePullFailed).toMatchObject(expected);
});

test("a pattern matches what the chart's regular expression matches", () => {
  const text = (...units) => fc.string({ unit: fc.constantFrom(...units), minLength: 1, maxLength: 6 });
  const property = fc.property(text("a", "b", "*"), text("a", "b"), (pattern, name) => {
    const isExcluded = !isWatchedNamespace({ namespaces: [], excludeNamespaces: [pattern] }, name);
    expect(isExcluded).toBe(new RegExp(`^(${pattern.replaceAll("*", ".*")})$`).test(name));
  });
  fc.assert(property, { seed: 15, numRuns: 3000 });
});

test.each([
  [{ policies: [{ rules: {} }] }, '"policies.0" needs the key "namespaces"'],
  [{ policies: [{ namespaces: [] }] }, "at least one namespace"],
  [{ policies: [{ namespaces: "ci-*" }] }, "did you mean [ci-*]?"],
  [{ policies: [{ namespaces: ["ci-.*"] }] }, "in which * stands for any text"],
  [{ policies: [{ namespaces: ["a"], limits: {} }] }, "it applies to the whole node"],
  [{ policies: [{ namespaces: ["a"], rules: { NodeUnhealthy: {} } }] }, "it applies to the whole node"],
  [{ policies: [{ namespaces: ["a"], rules: { StepIdel: {} } }] }, 'did you mean "StepIdle"?'],
  [{ policies: { namespaces: ["a"] } }, '"policies" must be a list'],
  [{ excludeNamespaces: ["Prod"] }, "did you mean prod?"],
])("%j is refused with its cause", async (config, words) => {
  await expect(parseConfig(config)).rejects.toThrow(words);
});

test("replay honours the policies and exclusions of the configuration that it tries", async () => {
  const dir = folder();
  const live = new Recorder(dir, { pods: ["a", "b", "c"].map((name) => ({ ...dead(name), namespace: name })) });
  live.clock.advance(10 * MINUTE);
  live.journal.close();
  const rules = { ...oom("report"), SandboxLost: { action: "report" } };
  const config = await parseConfig({ excludeNamespaces: ["c*"], policies: [{ namespaces: ["b"], rules }] });
  const { steps } = replay(await readRecording(dir), DEFAULTS, config);
  const decided = new Map(steps.flatMap(({ uid, decision }) => (decision ? [[uid, decision]] : [])));
  expect(Object.fromEntries(decided)).toEqual({
    "uid-a": expect.objectContaining({ verdict: "act" }),
    "uid-b": expect.objectContaining({ code: "report-only", policy: "b" }),
  });
});

describe("without the kubelet's folder, missing evidence is no fault", () => {
  const both = (show) => [true, false].map((readKubeletDir) => show(new Rig({ ...ENDS_ALL, readKubeletDir })));

  test("a step that promises progress has not stalled", () => {
    const step = pod("a", { stallAfterMs: MINUTE, progressFile: { volume: "scratch", path: ["progress"] } });
    const [read, unread] = both((rig) => rig.see(step, { progressFault: null }).wait(HOUR).history("a"));
    expect([read, unread]).toEqual([["found ProgressStalled"], []]);
  });

  test("an executor is not hung", () => {
    const step = pod("a", argo(), working(exited("main", "main", 137), running("wait", "helper")));
    const [read, unread] = both((rig) =>
      rig
        .see(step, { missingExitFiles: ["main"] })
        .wait(HOUR)
        .history("a"),
    );
    expect([read, unread]).toEqual([["found ExecutorHung"], []]);
  });

  test.each([
    ["ProcessOOMKilled", [running("main", "main")]],
    ["SidecarOutlivesStep", [exited("main", "main", 0), running("upload", "sidecar")]],
  ])("%s ends no step that may be making progress", (reason, containers) => {
    const verdicts = (traits) =>
      both((rig) => {
        const oomKills = reason === "ProcessOOMKilled" ? { [containers[0].id]: { count: 1 } } : {};
        rig.see(pod("a", working(...containers), traits), { oomKills, progressFault: null }).wait(HOUR);
        return [...rig.reasons("a"), rig.verdict("a")].join(" ");
      });
    const [ended, spared] = [`${reason} fail`, `${reason} refuse:work-in-progress`];
    expect(verdicts({ progressFile: { volume: "scratch", path: ["progress"] } })).toEqual([ended, spared]);
    expect(verdicts({})).toEqual([ended, ended]);
  });

  test("the runtime is not blamed for a pod that a mount may hold", () => {
    const rig = new Rig({ readKubeletDir: false });
    rig.see(pod("a", SUCCEEDED, deleting(rig.clock.wall())), { mounts: unreadableMounts.read });
    expect(rig.wait(HOUR).findings("a")).toMatchObject([{ reason: "StuckTerminating", cause: "unknown" }]);
  });
});
