import { expect } from "bun:test";
import { nodeIp } from "../../../harness/node/layout.ts";
import { shell } from "../workflows.ts";
import { fails, inSteps, runs, type Sample, stuck, varying } from "./sample.ts";

const calls = (url: string, serviceAccountName: string) =>
  inSteps({ http: { url, timeoutSeconds: 10 } }, {}, { serviceAccountName });
const JOB_ENDS = { successCondition: "status.succeeded > 0", failureCondition: "status.failed > 0" };
const WORKFLOW_ENDS = {
  successCondition: "status.phase == Succeeded",
  failureCondition: "status.phase in (Failed, Error)",
};
const NO_SECRET = shell("true", { envFrom: [{ secretRef: { name: "token" } }] });

function makes(manifest: object, more: object, serviceAccountName = "maker") {
  return inSteps(
    { resource: { action: "create", manifest: JSON.stringify(manifest), ...more } },
    {},
    { serviceAccountName },
  );
}

function job(metadata: object, container: object) {
  const template = { spec: { restartPolicy: "Never", containers: [{ name: "work", ...container }] } };
  return { apiVersion: "batch/v1", kind: "Job", metadata, spec: { backoffLimit: 0, template } };
}

const workflow = (metadata: object, spec?: object) => ({
  apiVersion: "argoproj.io/v1alpha1",
  kind: "Workflow",
  metadata,
  spec,
});

/** In Argo 3.5, kubectl ends the executor before it can leave a message. */
const onlyLogged = (words: string) => ({
  "3.5": {
    ...fails("ResourceFailed", "definition", "only in the step's log"),
    steps: [{ log: expect.arrayContaining([expect.stringContaining(words)]) }],
  },
});

export const referenceSamples: Record<string, Sample> = {
  "agent-no-token": {
    ...varying("default", "caller", (account) => calls("http://STORE/data/present", account)),
    says: stuck("VolumeStuck", 'Secret "default.service-account-token"', "-agent"),
  },
  "agent-no-rights": {
    spec: calls("http://STORE/data/present", "bare"),
    says: stuck("Forbidden", '"bare" may not use workflowtasksets'),
  },
  "http-not-found": { spec: calls("http://STORE/data/absent", "caller"), says: fails("RequestFailed", "step", "404") },
  "http-unreachable": { spec: calls(`http://${nodeIp}:1/`, "caller"), says: fails("RequestFailed", "infrastructure") },
  "no-plugin": {
    spec: inSteps({ plugin: { slack: {} } }, {}, { serviceAccountName: "caller" }),
    says: fails("InvalidDefinition", "definition", "plugin"),
  },
  "may-not-create": {
    ...varying("default", "maker", (account) =>
      makes(job({ generateName: "may-not-create-" }, shell("true")), JOB_ENDS, account),
    ),
    says: fails("Forbidden", "definition", '"default" may not create jobs'),
    on: onlyLogged("cannot create"),
  },
  "unknown-kind": {
    spec: makes({ apiVersion: "sparkoperator.k8s.io/v1beta2", kind: "SparkApplication", metadata: { name: "pi" } }, {}),
    says: fails("ResourceFailed", "definition", "no kind SparkApplication"),
    on: onlyLogged("error validating"),
  },
  "exists-already": {
    ...varying("create", "apply", (action) =>
      makes({ apiVersion: "v1", kind: "ServiceAccount", metadata: { name: "bare" } }, { action }),
    ),
    says: fails("ResourceFailed", "definition", "exists already"),
    on: onlyLogged("already exists"),
  },
  "job-fails": {
    spec: makes(job({ generateName: "job-fails-" }, shell("echo no such table; exit 3")), JOB_ENDS),
    says: { ...fails("ContainerFailed", "step", '"work" exited 3'), steps: [{ log: ["no such table"] }] },
  },
  "job-stuck": {
    spec: makes(job({ generateName: "job-stuck-" }, NO_SECRET), { ...JOB_ENDS, setOwnerReference: true }),
    says: stuck("ContainerNotStarted", 'Secret "token"', 'Job "job-stuck-'),
  },
  "job-fails-unnoticed": {
    spec: makes(job({ name: "job-fails-unnoticed-1" }, shell("exit 3")), {
      successCondition: JOB_ENDS.successCondition,
    }),
    says: stuck("ContainerFailed", "exited 3", 'Job "job-fails-unnoticed-1"'),
  },
  "job-ends-unnoticed": {
    spec: makes(job({ generateName: "job-ends-unnoticed-" }, shell("true")), {
      successCondition: "status.phase == Succeeded",
    }),
    says: stuck("ResourceFailed", "does not meet its successCondition"),
  },
  "job-runs": {
    spec: makes(job({ generateName: "job-runs-" }, shell("sleep 9000")), JOB_ENDS),
    says: { verdict: "running", trouble: false },
  },
  "child-fails": {
    spec: makes(workflow({ generateName: "child-fails-" }, inSteps(runs("exit 4"))), WORKFLOW_ENDS),
    says: fails("ContainerFailed", "step", "exited 4"),
  },
  "child-stuck": {
    spec: makes(workflow({ generateName: "child-stuck-" }, inSteps({ container: NO_SECRET })), WORKFLOW_ENDS),
    says: stuck("ContainerNotStarted", 'Secret "token"', 'Workflow "child-stuck-'),
  },
  "awaits-itself": {
    spec: makes(workflow({ name: "awaits-itself" }), { ...WORKFLOW_ENDS, action: "get" }),
    says: { verdict: "running" },
  },
};
