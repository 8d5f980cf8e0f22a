import { expect, test } from "bun:test";
import { engineOf, snapshotOf, snapshotsWith } from "../../../agent/engines/catalog.ts";
import { HOSTED, SHIPPED } from "../../../agent/engines/declared/shipped.ts";
import { readRecording } from "../../../agent/node/journal/read.ts";
import { summarize } from "../../../agent/node/sources/usage/summary.ts";
import { parseConfig } from "../../harness/parse-config.ts";
import { DEFAULTS, Recorder, scratchFolders } from "../journal/recorder.ts";
import { replay } from "../journal/replayed.ts";
import { ended, OWNERS, podObject, runs, waits } from "../rules/objects.ts";
import { ENDS_ALL, HOUR, Rig } from "../rules/rig.ts";
import { HOSTED_SAMPLES, SAMPLES, samplePod } from "./samples.ts";

const [AIRFLOW] = SAMPLES;
const byEngine = (samples) => samples.map((sample) => [sample.engine, sample]);
const rolesOf = ({ containers }) => Object.fromEntries(containers.map(({ name, role }) => [name, role]));
const namesOf = ({ run, names }) => [run.name, run.step, names.template, names.step];
const seenWith = async (engines, pod) => snapshotsWith((await parseConfig({ engines })).engines)(pod);

const deadPod = (sample, uid?) =>
  samplePod(
    sample,
    {
      phase: "Pending",
      sandbox: false,
      init: [ended("prepare", 0, "OOMKilled")],
      containers: Object.keys(sample.roles).map((name) => waits(name)),
    },
    uid,
  );

test("there is a sample of every engine", () => {
  const enginesIn = (samples) => [...new Set(samples.map(({ engine }) => engine))];
  expect(enginesIn(SAMPLES)).toEqual(SHIPPED.map(({ name }) => name));
  expect(enginesIn(HOSTED_SAMPLES)).toEqual(HOSTED.map(({ name }) => name));
});

test.each(byEngine(SAMPLES))(
  "a pod of %s has its names and roles, and is watched only if listed",
  async (engine, sample) => {
    const pod = await seenWith([engine], samplePod(sample));
    expect([pod.engine, pod.run.engine, namesOf(pod), rolesOf(pod)]).toEqual([
      engine,
      engine,
      sample.names,
      sample.roles,
    ]);
    expect(engineOf(pod).mayIdle(pod)).toBe(["spark", "arc", "jenkins"].includes(engine));
    const others = SHIPPED.map(({ name }) => name).filter((name) => name !== engine);
    expect(await seenWith(others, samplePod(sample))).toBeUndefined();
    expect(snapshotOf(samplePod(sample))).toBeUndefined();
  },
);

test.each(byEngine(HOSTED_SAMPLES))("a pod of %s has its own names, and stays its host's", (engine, sample) => {
  const pod = snapshotOf(samplePod(sample));
  expect([pod.run.engine, namesOf(pod), rolesOf(pod)]).toEqual([engine, sample.names, sample.roles]);
  expect([pod.engine, pod.declared]).toEqual([engine === "kubeflow" ? "argo" : "job", undefined]);
});

test.each([
  ["airflow", "its scheduler", { component: "scheduler", tier: "airflow" }],
  ["airflow", "a pod with another value", { kubernetes_pod_operator: "False" }],
  ["nextflow", "the pod that runs Nextflow", { "nextflow.io/runName": "crazy_darwin" }],
  ["arc", "its listener", { "actions.github.com/scale-set-name": "linux" }],
])("with %s listed, %s is not a step", async (engine, _, labels) => {
  expect(await seenWith([engine], samplePod({ labels, roles: { main: "main" } }))).toBeUndefined();
});

test("a pod that lacks a part of its run's name is a run of its own, and its name is in no metric", async () => {
  const pod = await seenWith(
    ["airflow"],
    samplePod({ ...AIRFLOW, labels: { kubernetes_executor: "True", run_id: "1" } }),
  );
  expect(namesOf(pod)).toEqual(["pod-a-1", undefined, "airflow", "airflow"]);
});

test("an annotation's text is made safe, and a key is never read from a prototype", async () => {
  const own = { name: "own", match: [{ app: "*" }], run: ["id"], step: ["toString"] };
  const sample = { labels: { app: "" }, annotations: { id: `a\n\x1b[2Jb${"c".repeat(999)}` }, roles: { main: "main" } };
  const { run } = await seenWith([own], samplePod(sample));
  expect(run).toEqual({ engine: "own", name: expect.stringMatching(/^a \[2Jbc{100,115}\.\.\.$/) });
  expect(await seenWith([{ ...own, match: [{ toString: "*" }] }], samplePod(sample))).toBeUndefined();
});

test.each(byEngine(SAMPLES))(
  "a dead pod of %s is reported and not ended, even with our label",
  async (engine, sample) => {
    const labels = { ...sample.labels, "stepwarden/watch": "true" };
    const rig = new Rig(ENDS_ALL).see(await seenWith([engine], deadPod({ ...sample, labels }))).wait(HOUR);
    expect([rig.reasons("a"), rig.verdict("a"), rig.remedies]).toEqual([
      ["InitContainerOOMKilled"],
      "refuse:engine-cannot-take-it",
      [],
    ]);
  },
);

test.each([
  ["fail", ["fail", "fail", "fail"]],
  ["evict", ["evict", "evict"]],
])("with the remedy %s, three dead pods of a step get %j, and a healthy one nothing", async (remedy, remedies) => {
  const engines = [{ name: "airflow", remedy }];
  const rig = new Rig(ENDS_ALL).see(await seenWith(engines, samplePod(AIRFLOW, {}, "well")));
  for (const uid of ["a", "b", "c"]) rig.see(await seenWith(engines, deadPod(AIRFLOW, uid))).wait(HOUR);
  expect([rig.remedies, rig.verdict("well")]).toEqual([remedies, "none"]);
});

test("the eviction budget holds for a declaration that names no step", async () => {
  const engines = [{ name: "own", match: [AIRFLOW.labels], run: ["run_id"], remedy: "evict" }];
  const rig = new Rig();
  for (const uid of ["a", "b", "c"]) rig.see(await seenWith(engines, deadPod(AIRFLOW, uid))).wait(HOUR);
  expect([rig.remedies, rig.verdict("c")]).toEqual([["evict", "evict"], "refuse:engine-cannot-take-it"]);
});

const lingering = (owner, annotation?) =>
  podObject(
    {
      phase: "Running",
      containers: [ended("work"), runs("logshipper")],
      annotations: annotation === undefined ? {} : { "stepwarden/main-containers": annotation },
    },
    owner,
  );

test.each(["job", "labelled"])("stepwarden/main-containers shows the sidecar of a %s pod", (kind) => {
  const outcomeOf = (annotation?) => {
    const rig = new Rig(ENDS_ALL).show(lingering(OWNERS[kind]("o"), annotation)).wait(HOUR);
    return [...rig.reasons("a"), ...rig.remedies];
  };
  expect(outcomeOf(" work ")).toEqual(["SidecarOutlivesStep", "fail"]);
  for (const annotation of [undefined, "work, logshipper", "wrok", "work,logshiper", "", ","])
    expect([annotation, outcomeOf(annotation)]).toEqual([annotation, []]);
});

test("a pod whose annotation names a container that it lacks is never ended", () => {
  const verdictOf = (annotation) => {
    const annotations = { "stepwarden/main-containers": annotation };
    const pod = deadPod({ ...OWNERS.labelled(), annotations, roles: { work: "main" } });
    return new Rig(ENDS_ALL).show(pod).wait(HOUR).verdict("a");
  };
  expect(["work", "prepare,work", "wrok", "prepare"].map(verdictOf)).toEqual([
    "fail",
    "fail",
    "refuse:work-in-progress",
    "refuse:work-in-progress",
  ]);
});

test("the annotation comes before an engine's convention, and Argo and Tekton need none", async () => {
  const annotations = { "stepwarden/main-containers": "logshipper" };
  const pod = await seenWith(["airflow"], samplePod({ ...AIRFLOW, annotations }));
  expect(rolesOf(pod)).toMatchObject({ base: "sidecar", logshipper: "main" });
  for (const [kind, main] of [
    ["argo", "main"],
    ["tekton", "step-a"],
  ]) {
    const shape = { containers: [runs(main), runs("logshipper")], annotations };
    expect(rolesOf(snapshotOf(podObject(shape, OWNERS[kind]("o"))))).toEqual({ [main]: "main", logshipper: "sidecar" });
  }
});

test("a convention that does not fit a pod makes none of its containers a sidecar", async () => {
  const roles = { renamed: "main", uploader: "main" };
  const misspelt = { name: "airflow", mainContainers: ["renamed", "uplaoder"] };
  for (const entry of ["airflow", misspelt])
    expect(rolesOf(await seenWith([entry], samplePod({ ...AIRFLOW, roles })))).toEqual(roles);
});

test.each([
  [ended("base"), false, { succeeded: true, exit: undefined }],
  [ended("base", 3), false, { succeeded: false, exit: { container: "base", code: 3, reason: "Error" } }],
  [ended("base", 143), true, { succeeded: false, exit: undefined }],
  [runs("base"), false, { succeeded: false, exit: undefined }],
])("usage says how the work ended though a sidecar still runs: %#", async (base, interrupted, expected) => {
  const pod = await seenWith(["airflow"], samplePod(AIRFLOW, { containers: [base, runs("logshipper")] }));
  const { succeeded, exit, run } = summarize({ pod, facts: {}, interrupted }, [{ name: "base", samples: 1 }]);
  expect({ succeeded, exit, run }).toEqual({ ...expected, run: pod.run });
});

const folder = scratchFolders();

test("replay decides as the agent did, and tries a remedy or a shorter list", async () => {
  const own = { name: "own", match: [AIRFLOW.labels], run: ["run_id"] };
  const [dir, config] = [folder(), await parseConfig({ engines: [own] })];
  const live = new Recorder(dir, { config, pods: [snapshotsWith(config.engines)(deadPod(AIRFLOW))] });
  live.clock.advance(HOUR);
  live.fact("a", "processes", "none");
  live.journal.close();
  const decided = async (file?) => {
    const { steps, differences } = replay(await readRecording(dir), DEFAULTS, file && (await parseConfig(file)));
    const { code, remedy } = steps.findLast(({ decision }) => decision)?.decision ?? {};
    return [remedy ?? code, differences.length > 0];
  };
  expect(await decided()).toEqual(["engine-cannot-take-it", false]);
  expect(await decided({ engines: [{ ...own, remedy: "fail" }] })).toEqual(["fail", true]);
  expect(await decided({})).toEqual([undefined, true]);
});

test.each([
  [undefined, []],
  ["evict", []],
  ["fail", ["fail"]],
])("with the remedy %s, `action: fail` gets a pod with an invalid image %j", async (remedy, remedies) => {
  const pod = samplePod(AIRFLOW, { phase: "Pending", containers: [waits("base", "InvalidImageName")] });
  const rig = new Rig({ rules: { ImagePullFailed: { action: "fail" } } });
  rig
    .see(await seenWith([{ name: "airflow", remedy }], pod), { events: { pulling: false, failureAgeMs: 0 } })
    .wait(HOUR);
  expect([rig.reasons("a"), rig.remedies]).toEqual([["ImagePullFailed"], remedies]);
});
