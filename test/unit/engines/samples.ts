import { podObject, runs } from "../rules/objects.ts";

export const AIRFLOW_RUN_ID = "scheduled__2023-03-08T01:30:00+00:00";
/** As Airflow labels a pod of that run. */
export const AIRFLOW_RUN_LABEL = "scheduled__2023-03-08T0130000000-77fa57adf";

const ownedBy = (apiVersion, kind, name) => [{ apiVersion, kind, name, uid: name, controller: true }];
const dagRun = { dag_id: "etl", run_id: AIRFLOW_RUN_LABEL, task_id: "load", try_number: "1" };

/** A pod of each shipped engine, and what must be read from it: `[run, step shown, template, step]`. */
export const SAMPLES = [
  {
    engine: "airflow",
    labels: { ...dagRun, kubernetes_pod_operator: "True", map_index: "3" },
    roles: { base: "main", "airflow-xcom-sidecar": "sidecar", logshipper: "sidecar" },
    names: [`etl/${AIRFLOW_RUN_LABEL}`, "load(3)", "etl", "load"],
  },
  {
    engine: "airflow",
    labels: { ...dagRun, kubernetes_executor: "True" },
    roles: { base: "main" },
    names: [`etl/${AIRFLOW_RUN_LABEL}`, "load", "etl", "load"],
  },
  {
    engine: "flyte",
    labels: { "execution-id": "f8a2", "workflow-name": "ml-wf", "node-id": "n1", "task-name": "ml-train" },
    annotations: { primary_container_name: "f8a2-n1-0" },
    ownerReferences: ownedBy("flyte.lyft.com/v1alpha1", "flyteworkflow", "f8a2"),
    roles: { cache: "sidecar", "f8a2-n1-0": "main", "flyte-copilot-uploader": "helper" },
    names: ["f8a2", "ml-train(n1)", "ml-wf", "ml-train"],
  },
  {
    engine: "spark",
    labels: { "spark-app-selector": "spark-9c1", "spark-app-name": "pi", "spark-role": "driver" },
    roles: { "spark-kubernetes-driver": "main", logshipper: "sidecar" },
    names: ["spark-9c1", "driver", "pi", "driver"],
  },
  {
    engine: "spark",
    labels: { "spark-app-selector": "spark-9c1", "spark-role": "executor", "spark-exec-id": "7" },
    ownerReferences: ownedBy("v1", "Pod", "pi-driver"),
    roles: { "spark-kubernetes-executor": "main" },
    names: ["spark-9c1", "executor(7)", "spark", "executor"],
  },
  {
    engine: "nextflow",
    labels: {
      "nextflow.io/app": "nextflow",
      "nextflow.io/runName": "crazy_darwin",
      "nextflow.io/processName": "ALIGN",
      "nextflow.io/taskName": "ALIGN_2",
    },
    roles: { "nf-4be1": "main", logshipper: "sidecar" },
    names: ["crazy_darwin", "ALIGN_2", "crazy_darwin", "ALIGN"],
  },
  {
    engine: "gitlab",
    labels: {
      "job.runner.gitlab.com/pod": "runner-x-project-42-concurrent-0",
      "project.runner.gitlab.com/name": "shop",
    },
    annotations: { "job.runner.gitlab.com/id": "9838", "job.runner.gitlab.com/name": "unit tests" },
    roles: { build: "main", helper: "helper", "svc-0": "sidecar" },
    names: ["9838", "unit tests", "shop", "unit tests"],
  },
  {
    engine: "arc",
    labels: { "actions-ephemeral-runner": "True", "actions.github.com/scale-set-name": "linux" },
    ownerReferences: ownedBy("actions.github.com/v1alpha1", "EphemeralRunner", "linux-runner-1"),
    roles: { runner: "main", dind: "sidecar" },
    names: ["linux", undefined, "linux", "linux"],
  },
  ...[{ jenkins: "slave" }, { "jenkins/jenkins-jenkins-agent": "true" }].map((own) => ({
    engine: "jenkins",
    labels: { ...own, "jenkins/label": "deploy_17-xsc01" },
    annotations: { runUrl: "job/deploy/17/" },
    roles: { jnlp: "main", maven: "main" },
    names: ["job/deploy/17", "deploy_17-xsc01", "job/deploy", "job/deploy"],
  })),
];

const inJob = { ownerReferences: ownedBy("batch/v1", "Job", "step-0a1b2c") };

export const HOSTED_SAMPLES = [
  {
    engine: "kubeflow",
    labels: { "pipeline/runid": "5d1c" },
    annotations: { "workflows.argoproj.io/node-name": "iris-x7k2p.root.train.executor" },
    ownerReferences: ownedBy("argoproj.io/v1alpha1", "Workflow", "iris-x7k2p"),
    env: [{ name: "ARGO_TEMPLATE", value: '{"name": "system-container-impl"}' }],
    roles: { wait: "helper", main: "main" },
    names: ["5d1c", undefined, "iris", "train"],
  },
  {
    engine: "kubeflow",
    labels: { "pipeline/runid": "5d1c" },
    annotations: { "pipelines.kubeflow.org/task_display_name": "Train it" },
    ownerReferences: ownedBy("argoproj.io/v1alpha1", "Workflow", "iris-x7k2p"),
    roles: { wait: "helper", main: "main" },
    names: ["5d1c", "Train it", "iris", "Train it"],
  },
  {
    engine: "prefect",
    labels: { "prefect.io/flow-run-id": "77ab", "prefect.io/flow-run-name": "red-fox", "prefect.io/flow-name": "etl" },
    ...inJob,
    roles: { "prefect-job": "main", logshipper: "sidecar" },
    names: ["red-fox/77ab", "etl", "etl", "etl"],
  },
  {
    engine: "dagster",
    labels: { "dagster/run-id": "c0de", "dagster/job": "etl", "dagster/op": "load_users" },
    ...inJob,
    roles: { dagster: "main", logshipper: "sidecar" },
    names: ["etl/c0de", "load_users", "etl", "load_users"],
  },
  {
    engine: "metaflow",
    labels: { "app.kubernetes.io/name": "metaflow-task" },
    annotations: { "metaflow/flow_name": "Train", "metaflow/run_id": "12", "metaflow/step_name": "fit_all" },
    ...inJob,
    roles: { "fit-all": "main", logshipper: "sidecar" },
    names: ["Train/12", "fit_all", "Train", "fit_all"],
  },
  {
    engine: "jobset",
    labels: {
      "jobset.sigs.k8s.io/jobset-name": "llm",
      "jobset.sigs.k8s.io/replicatedjob-name": "workers",
      "jobset.sigs.k8s.io/job-index": "0",
    },
    annotations: { "batch.kubernetes.io/job-completion-index": "2" },
    ...inJob,
    roles: { trainer: "main", loader: "main" },
    names: ["llm", "workers(0/2)", "llm", "workers"],
  },
];

export const ownerIn = ({ labels, annotations, ownerReferences }) => ({ labels, annotations, ownerReferences });

export function samplePod(sample, shape = {}, uid = "a") {
  const containers = Object.keys(sample.roles).map((name) => runs(name, { env: sample.env }));
  return podObject({ phase: "Running", containers, ...shape }, ownerIn(sample), uid);
}
