import { randomBytes } from "node:crypto";
import { HISTORY_API_VERSION } from "../../proto/history.ts";
import { BINARY } from "../../scripts/build.ts";
import { IMAGE_ENV } from "../../scripts/image.ts";
import { eventually, type Json, ref, type Scene } from "../harness/index.ts";
import { listRecords, startRecorder } from "../harness/recorder.ts";
import { listStepLogs, runOf } from "../harness/step-logs.ts";
import { admitExecutor, loadExecutor, startArgo } from "../interop/argo/install.ts";
import { shell } from "../interop/argo/workflows.ts";
import type { Side } from "../interop/case.ts";
import { findReleases } from "../interop/dist.ts";
import { installCrds, readObjects } from "../interop/install.ts";
import { installTekton } from "../interop/tekton/install.ts";
import { step } from "../interop/tekton/task-runs.ts";
import { percentile } from "./figures.ts";
import { PaperNode } from "./paper-node.ts";
import { launch, PATIENCE, range, type Section, TUNING, tap } from "./section.ts";
import { memoryMiB } from "./usage.ts";

const STEPS = 100;
const SCRIPT = "echo no such table; exit 3";
const WORKFLOWS = 10_000;
const PODS = 8000;
const POD_BYTES = 100_000;
const WRITERS = 8;

function newest(variable: "ARGO_DIST" | "TEKTON_DIST") {
  const dist = process.env[variable];
  if (!dist) console.log(`  ${variable} is not set, so that engine is left out`);
  return dist ? findReleases({ [variable]: dist }).at(-1) : undefined;
}

async function prepareArgo(t: Scene) {
  const release = newest("ARGO_DIST");
  if (!release) return undefined;
  await t.cluster.api.create(ref("Namespace", "argo"));
  await installCrds(t.cluster, await readObjects(release.dir, "crds/*.yaml", "CustomResourceDefinition"));
  await loadExecutor(t.cluster, release);
  await admitExecutor(t as unknown as Side);
  return release;
}

const record = (t: Scene) =>
  startRecorder(t.cluster, t.namespace, { namespaces: [] }, { program: [BINARY], env: { ...IMAGE_ENV, ...TUNING } });

/** Failed steps whose runs and pods are deleted as soon as they end. Tekton has no TTL, so a pruner is played. */
export const shortLived: Section = async (t, show) => {
  const [argo, tekton] = [await prepareArgo(t), newest("TEKTON_DIST")];
  if (argo) await startArgo(t.cluster, argo);
  if (tekton) await installTekton(t.cluster, tekton);
  await record(t);
  await launch(t, { config: { history: { logs: true } }, env: { STEPWARDEN_RECORDER_LEASE: "recorder" } });
  const workflow = {
    ...{ entrypoint: "main", templates: [{ name: "main", container: shell(SCRIPT) }] },
    ...{
      podGC: { strategy: "OnPodCompletion", deleteDelayDuration: "0s" },
      ttlStrategy: { secondsAfterCompletion: 0 },
    },
  };
  const engines = Object.entries({
    Job: (name: string) => t.job({ name, script: SCRIPT, job: { ttlSecondsAfterFinished: 0 } }),
    ...(argo && { Workflow: (name: string) => t.api.create({ ...ref("Workflow", name), spec: workflow }) }),
    ...(tekton && {
      TaskRun: (name: string) =>
        t.api.create({ ...ref("TaskRun", name), spec: { taskSpec: { steps: [step("main", SCRIPT)] } } }),
    }),
  });
  const [endedAt, recordedAt] = [new Map<string, number>(), new Map<string, number>()];
  const hasEnded = ({ status }: Json) =>
    status?.finishedAt || status?.completionTime || status?.conditions?.some(({ type }: Json) => type === "Failed");
  for (const [kind] of engines) {
    await tap(t, kind, (run, atMs) => {
      if (!hasEnded(run) || endedAt.has(run.metadata.name)) return;
      endedAt.set(run.metadata.name, atMs);
      if (kind === "TaskRun") void t.api.delete(run);
    });
  }
  await tap(t, { apiVersion: HISTORY_API_VERSION, kind: "RunRecord" }, ({ spec }, atMs) =>
    recordedAt.set(spec.name, atMs),
  );
  for (const index of range(STEPS)) {
    // A few at a time, so that the node's two cores are not what is measured.
    await eventually(() => index - endedAt.size < 20, PATIENCE);
    await engines[index % engines.length]?.[1](`run-${index}`);
  }
  await eventually(() => endedAt.size === STEPS, PATIENCE);
  await Bun.sleep(15_000);
  const records = await listRecords(t.api);
  const right = records.filter(
    ({ spec, answer }) => spec.reason === "ContainerFailed" && answer.steps[0].exitCode === 3,
  );
  const logs = await Promise.all((await t.api.list("Pod")).map((pod) => t.api.logs(pod).catch(() => "")));
  const lags = [...endedAt].map(([name, atMs]) => ((recordedAt.get(name) ?? Infinity) - atMs) / 1000);
  const what = `${STEPS} failed steps of ${engines.map(([kind]) => kind).join(", ")}`;
  show({ measure: `${what}: verdicts missing`, value: STEPS - right.length, unit: "runs", target: 0 });
  show({
    measure: "  with their usage",
    value: right.filter(({ answer }) => answer.steps[0].usage).length,
    unit: "runs",
  });
  const kept = (await listStepLogs(t.api)).filter(({ text }) => text.includes("no such table"));
  show({ measure: "  logs missing", value: STEPS - new Set(kept.map(runOf)).size, unit: "logs", target: 0 });
  show({ measure: "  logs that kubectl logs still has", value: logs.filter(Boolean).length, unit: "logs" });
  show({ measure: "  from a run's end to its record, median", value: percentile(lags, 50), unit: "s" });
  show({ measure: "  the same, slowest", value: percentile(lags, 100), unit: "s", target: 10 });
};

async function addWorkflow(t: Scene, node: PaperNode, index: number) {
  const [name, time] = [`flow-${index}`, new Date().toISOString()];
  const isRunning = index < PODS;
  const times = { startedAt: time, finishedAt: isRunning ? undefined : time };
  const phase = isRunning ? "Running" : "Succeeded";
  const labels = { "workflows.argoproj.io/phase": phase, "workflows.argoproj.io/completed": String(!isRunning) };
  const nodes = { [name]: { id: name, name, displayName: name, type: "Pod", templateName: "main", phase, ...times } };
  const spec = { entrypoint: "main", templates: [{ name: "main", container: shell("sleep 9000") }] };
  const metadata = { name, labels, generateName: "flow-" };
  const {
    metadata: { uid },
  } = await t.api.create({ kind: "Workflow", metadata, spec, status: { phase, nodes, ...times } });
  if (!isRunning) return;
  const env = [{ name: "PAYLOAD", value: randomBytes(POD_BYTES / 2).toString("hex") }];
  await t.api.create({
    kind: "Pod",
    metadata: {
      name,
      labels: { "workflows.argoproj.io/workflow": name, "workflows.argoproj.io/completed": "false" },
      annotations: { "workflows.argoproj.io/node-id": name, "workflows.argoproj.io/node-name": name },
      ownerReferences: [{ apiVersion: "argoproj.io/v1alpha1", kind: "Workflow", name, uid, controller: true }],
    },
    spec: {
      ...{ nodeName: node.name, restartPolicy: "Never", automountServiceAccountToken: false },
      containers: [
        { name: "wait", ...shell("true") },
        { name: "main", ...shell("sleep 9000", { env }) },
      ],
    },
  });
}

/** The recorder and then Argo's controller start on the same objects. The pods have no containers. */
export const recorderMemory: Section = async (t, show) => {
  // These would only hold copies of the pods.
  for (const daemon of ["controller-manager", "scheduler"] as const) await t.cluster.stop(daemon);
  const argo = await prepareArgo(t);
  const node = await new PaperNode(t, "paper-recorder").create();
  await Promise.all(
    range(WRITERS).map(async (first) => {
      for (let index = first; index < WORKFLOWS; index += WRITERS) await addWorkflow(t, node, index);
    }),
  );
  const startedAt = performance.now();
  const recorder = await record(t);
  const readySeconds = (performance.now() - startedAt) / 1000;
  await eventually(() => recorder.logs("run").length >= 500, PATIENCE);
  const value = memoryMiB(recorder.pid() as number, "VmHWM");
  await recorder.kill("SIGKILL");
  const what = `the recorder on ${WORKFLOWS} Workflows and ${PODS} pods of ${POD_BYTES / 1000} KB`;
  show({ measure: `${what}: start to ready`, value: readySeconds, unit: "s" });
  show({ measure: "  peak memory", value, unit: "MiB", target: 256 });
  if (!argo) return;
  const { child, log } = await startArgo(t.cluster, argo);
  await eventually(async () => /Processing workflow/i.test(await Bun.file(log).text()), PATIENCE);
  const peer = { name: `Argo ${argo.version}`, value: memoryMiB(child.pid() as number, "VmHWM") };
  await child.kill("SIGKILL");
  show({
    measure: "  the same, beside Argo's controller",
    value,
    unit: "MiB",
    target: Math.floor(peer.value / 2),
    peer,
  });
};
