import type { EngineDeclaration } from "../../../proto/engines.ts";

/** The engines that the configuration may list by name. None has a remedy: each can lose work when a pod is ended. */
export const SHIPPED: readonly EngineDeclaration[] = [
  {
    name: "airflow",
    match: [{ kubernetes_pod_operator: "True" }, { kubernetes_executor: "True" }],
    // Every DAG on one schedule has the same run ids.
    run: ["dag_id", "run_id"],
    template: ["dag_id"],
    step: ["task_id"],
    index: ["map_index"],
    mainContainers: ["base"],
  },
  {
    name: "flyte",
    match: [{ "execution-id": "*", "node-id": "*" }],
    run: ["execution-id"],
    template: ["workflow-name"],
    step: ["task-name"],
    index: ["node-id"],
    mainContainerKey: "primary_container_name",
    helperContainers: ["flyte-copilot-*"],
  },
  {
    name: "spark",
    match: [{ "spark-app-selector": "*", "spark-role": "*" }],
    run: ["spark-app-selector"],
    template: ["spark-app-name"],
    step: ["spark-role"],
    index: ["spark-exec-id"],
    mainContainers: ["spark-kubernetes-*"],
    // The driver waits for its executors, and they for their next task.
    mayIdle: true,
  },
  {
    name: "nextflow",
    // The pod in which Nextflow itself runs has no process name.
    match: [{ "nextflow.io/runName": "*", "nextflow.io/processName": "*" }],
    run: ["nextflow.io/runName"],
    // No label names the pipeline, and two pipelines may each have a process of one name.
    template: ["nextflow.io/runName"],
    step: ["nextflow.io/processName"],
    index: ["nextflow.io/taskName"],
    mainContainers: ["nf-*"],
  },
  {
    name: "gitlab",
    match: [{ "job.runner.gitlab.com/pod": "*" }],
    run: ["job.runner.gitlab.com/id"],
    template: ["project.runner.gitlab.com/name"],
    step: ["job.runner.gitlab.com/name"],
    mainContainers: ["build"],
    helperContainers: ["helper"],
  },
  {
    name: "arc",
    // A runner's pod is made before it has a job, so it names neither a workflow nor a step.
    match: [{ "actions-ephemeral-runner": "True" }],
    run: ["actions.github.com/scale-set-name"],
    template: ["actions.github.com/scale-set-name"],
    mainContainers: ["runner"],
    mayIdle: true,
  },
  {
    name: "jenkins",
    // Jenkins's Helm chart replaces the first label. A pipeline may run its commands in any container.
    match: [{ jenkins: "slave" }, { "jenkins/label": "*" }],
    run: ["runUrl"],
    template: ["runUrl"],
    index: ["jenkins/label"],
    mayIdle: true,
  },
];

/** These run their steps as Jobs or in Argo, so their pods are watched anyway, and only their names are needed. */
export const HOSTED: readonly EngineDeclaration[] = [
  {
    name: "kubeflow",
    match: [{ "pipeline/runid": "*" }],
    run: ["pipeline/runid"],
    step: ["pipelines.kubeflow.org/task_display_name"],
  },
  {
    name: "prefect",
    match: [{ "prefect.io/flow-run-id": "*" }],
    run: ["prefect.io/flow-run-name", "prefect.io/flow-run-id"],
    template: ["prefect.io/flow-name"],
    step: ["prefect.io/flow-name"],
    mainContainers: ["prefect-job"],
  },
  {
    name: "dagster",
    match: [{ "dagster/run-id": "*" }],
    run: ["dagster/job", "dagster/run-id"],
    template: ["dagster/job"],
    step: ["dagster/op"],
    mainContainers: ["dagster"],
  },
  {
    name: "metaflow",
    match: [{ "app.kubernetes.io/name": "metaflow-task" }],
    run: ["metaflow/flow_name", "metaflow/run_id"],
    template: ["metaflow/flow_name"],
    step: ["metaflow/step_name"],
    index: ["metaflow/task_id"],
    mainContainerKey: "metaflow/step_name",
  },
  {
    name: "jobset",
    match: [{ "jobset.sigs.k8s.io/jobset-name": "*" }],
    run: ["jobset.sigs.k8s.io/jobset-name"],
    template: ["jobset.sigs.k8s.io/jobset-name"],
    step: ["jobset.sigs.k8s.io/replicatedjob-name"],
    index: ["jobset.sigs.k8s.io/job-index", "batch.kubernetes.io/job-completion-index"],
  },
];
