import { expect } from "bun:test";
import { nodeIp } from "../../../harness/node/layout.ts";
import { images } from "../../../harness/workloads/images.ts";
import { oneStep, shell } from "../workflows.ts";
import { fails, inSteps, runs, type Sample, varying } from "./sample.ts";

function s3(bucket: string, key: string, endpoint = "STORE") {
  const secret = { name: "store", key: "key" };
  return {
    s3: {
      endpoint,
      insecure: true,
      region: "us-east-1",
      bucket,
      key,
      accessKeySecret: secret,
      secretKeySecret: secret,
    },
  };
}

const loads = (from: object) =>
  inSteps(runs("true", { inputs: { artifacts: [{ name: "rows", path: "/tmp/rows.csv", ...from }] } }));
const saves = (script: string, to: object) =>
  inSteps(runs(script, { outputs: { artifacts: [{ name: "summary", path: "/tmp/summary.csv", ...to }] } }));
const returns = (script: string) =>
  inSteps(runs(script, { outputs: { parameters: [{ name: "count", valueFrom: { path: "/tmp/count" } }] } }));
const starts = (command: string[]) => inSteps({ container: { image: images.busybox, command } });
const WRITE = "echo ok >/tmp/summary.csv";

/** Its result is 30 MB, which `wait` reads whole. */
function printsMuch(memory: string) {
  const dump = {
    name: "dump",
    script: { image: images.busybox, command: ["sh"], source: "yes $(printf %09999d 0) | head -n 3000" },
  };
  const next = { name: "next", template: "say", when: "{{=len(steps.dump.outputs.result) > 0}}" };
  return {
    entrypoint: "main",
    podSpecPatch: JSON.stringify({ containers: [{ name: "wait", resources: { limits: { memory } } }] }),
    templates: [
      { name: "main", steps: [[{ name: "dump", template: "dump" }], [next]] },
      dump,
      { name: "say", ...runs("true") },
    ],
  };
}

export const executorSamples: Record<string, Sample> = {
  "input-missing": {
    ...varying("daily/30.csv", "present", (key) => loads(s3("data", key))),
    says: fails("ArtifactFailed", "definition", '"rows" does not exist at key "daily/30.csv" of bucket "data"'),
  },
  "input-denied": {
    spec: loads(s3("locked", "present")),
    says: fails("ArtifactFailed", "definition", 'bucket "locked": access was refused'),
  },
  "input-url-missing": {
    spec: loads({ http: { url: "http://STORE/data/absent" } }),
    says: fails("ArtifactFailed", "definition", /does not exist at http:.*absent/),
  },
  "input-repo-missing": {
    spec: loads({ git: { repo: "http://STORE/team/app.git" } }),
    says: fails("ArtifactFailed", "definition", /does not exist at http:.*app.git/),
  },
  "store-unreachable": {
    spec: loads({ http: { url: `http://${nodeIp}:1/rows` } }),
    says: fails("ArtifactFailed", "infrastructure", "cannot be reached"),
  },
  "output-not-written": {
    ...varying("true", WRITE, (script) => saves(script, s3("data", "summary.tgz"))),
    says: fails("OutputMissing", "definition", /summary.csv, .* artifact "summary"/),
  },
  "output-no-bucket": {
    spec: saves(WRITE, s3("typo", "summary.tgz")),
    says: fails("ArtifactFailed", "definition", 'bucket "typo": the bucket does not exist'),
  },
  "output-no-repository": {
    spec: saves(WRITE, {}),
    says: fails("ArtifactFailed", "definition", "no artifact repository"),
  },
  "parameter-not-written": {
    ...varying("true", "echo 1 >/tmp/count", returns),
    says: fails("OutputMissing", "definition", /count, .* parameter "count"/),
  },
  "parameter-too-large": {
    spec: returns("yes | head -c 3000000 >/tmp/count"),
    says: fails("OutputTooLarge", "definition"),
  },
  // Argo 3.5 writes no task result for a step without outputs.
  "no-rights": {
    ...varying("bare", "default", (serviceAccountName) => ({ ...returns("echo 1 >/tmp/count"), serviceAccountName })),
    says: fails("Forbidden", "definition", '"bare" may not write workflowtaskresults'),
  },
  "no-interpreter": {
    ...varying("python3", "sh", (name) =>
      inSteps({ script: { image: images.busybox, command: [name], source: "true" } }),
    ),
    says: fails("CommandNotRun", "definition", 'no "python3", which script.command'),
  },
  "no-such-file": { spec: starts(["/app/run.sh"]), says: fails("CommandNotRun", "definition", 'no "/app/run.sh"') },
  "not-executable": { spec: starts(["/etc/hosts"]), says: fails("CommandNotRun", "definition", "may not be executed") },
  "line-as-command": {
    ...varying(["echo hello"], ["echo", "hello"], starts),
    says: fails("CommandNotRun", "definition", 'no "echo hello"'),
  },
  "evicted-for-executor": {
    ...varying("50Mi", "256Mi", (size) =>
      // The kubelet can take two minutes to measure a volume again.
      inSteps({ container: shell("sleep 150", { resources: { limits: { "ephemeral-storage": size } } }) }),
    ),
    // Argo 4.1 can wait ten minutes for the killed executor's task result before it ends the Workflow.
    says: { cause: fails("PodEvicted", "resources", "Argo's executor").cause },
  },
  "executor-oom": {
    ...varying("64Mi", "128Mi", printsMuch),
    says: { cause: { reason: "ContainerOOMKilled", fix: expect.stringContaining("podSpecPatch") } },
  },
  "own-exit-64": {
    spec: inSteps(runs("echo usage: report DAY; echo no day given >/dev/termination-log; exit 64")),
    says: { ...fails("StepFailed", "step", "so may a program"), steps: [{ log: ["usage: report DAY"] }] },
  },
  "fails-before-output": {
    spec: returns("echo no such table; exit 3"),
    says: { ...fails("ContainerFailed", "step", '"main" exited 3'), steps: [{ log: ["no such table"] }] },
  },
  "set-member-fails": {
    spec: oneStep({
      containerSet: {
        containers: [
          { name: "main", dependencies: ["fetch"], ...shell("true") },
          { name: "fetch", ...shell("exit 3") },
        ],
      },
    }),
    says: fails("ContainerFailed", "step", '"fetch" exited 3'),
  },
};
