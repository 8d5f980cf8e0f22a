import { IDLE, shell } from "./workflows.ts";

const progress = (value: string) => `echo ${value} >$ARGO_PROGRESS_FILE`;
const takes = { inputs: { parameters: [{ name: "in" }] } };
const gives = { outputs: { parameters: [{ name: "out", valueFrom: { path: "/tmp/out" } }] } };
const given = (value: string) => ({ arguments: { parameters: [{ name: "in", value }] } });
const outOf = (task: string) => `{{tasks.${task}.outputs.parameters.out}}`;

const templates = [
  // Progress is written up to the last moment, so that the agent's patches meet the executor's own.
  {
    name: "append",
    ...takes,
    ...gives,
    container: shell(
      `for n in 1 2 3; do sleep 1; ${progress("$n/3")}; done; printf {{inputs.parameters.in}}+ >/tmp/out`,
    ),
  },
  { name: "list", script: { ...shell(""), command: ["sh"], source: `${progress("1/2")}; echo '["a","b","c"]'` } },
  { name: "server", daemon: true, container: shell(IDLE) },
  {
    name: "flaky",
    retryStrategy: { limit: "2" },
    ...gives,
    container: shell("printf {{retries}} >/tmp/out; [ {{retries}} = 1 ]"),
  },
  { name: "exit", ...takes, container: shell(`${progress("1/4")}; exit {{inputs.parameters.in}}`) },
  { name: "with-sidecar", container: shell("sleep 2"), sidecars: [shell(IDLE, { name: "proxy" })] },
  {
    name: "slow-init",
    initContainers: [shell("sleep 15", { name: "slow" })],
    metadata: { annotations: { "workflows.argoproj.io/progress": "0/100" } },
    container: shell(`${progress("50/100")}; sleep 2`),
  },
  // Raises a finding, and so makes a task result of ours, on a step that is well.
  { name: "bad-progress", ...gives, container: shell(`${progress("11/10")}; sleep 6; printf kept >/tmp/out`) },
  {
    name: "set",
    ...gives,
    volumes: [{ name: "tmp", emptyDir: {} }],
    containerSet: {
      volumeMounts: [{ name: "tmp", mountPath: "/tmp" }],
      containers: [
        shell(`${progress("1/3")}; printf left >/tmp/left`, { name: "left" }),
        shell("sleep 2; printf right >/tmp/right", { name: "right" }),
        shell("cat /tmp/left /tmp/right >/tmp/out", { name: "main", dependencies: ["left", "right"] }),
      ],
    },
  },
  { name: "farewell", ...gives, container: shell("printf {{workflow.status}} >/tmp/out") },
];

/** Seventeen pods, one of them a containerSet. Where `fails`, a failed step fails the workflow. */
export function mix(seed: string, fails: boolean) {
  const tasks = [
    { name: "server", template: "server" },
    { name: "start", template: "append", ...given(seed) },
    { name: "second", template: "append", dependencies: ["start", "server"], ...given(outOf("start")) },
    { name: "list", template: "list" },
    {
      name: "each",
      template: "append",
      dependencies: ["list"],
      withParam: "{{tasks.list.outputs.result}}",
      ...given("{{item}}"),
    },
    { name: "flaky", template: "flaky" },
    { name: "with-sidecar", template: "with-sidecar" },
    { name: "slow-init", template: "slow-init" },
    { name: "bad-progress", template: "bad-progress" },
    { name: "set", template: "set" },
    { name: "after-set", template: "append", dependencies: ["set"], ...given(outOf("set")) },
    {
      name: "merge",
      template: "append",
      dependencies: ["second", "flaky"],
      ...given(`${outOf("second")}${outOf("flaky")}`),
    },
    { name: "verdict", template: "exit", ...given(fails ? "3" : "0") },
    { name: "never", template: "list", dependencies: ["verdict"], when: "false" },
  ];
  return {
    entrypoint: "main",
    onExit: "farewell",
    templates: [{ name: "main", dag: { failFast: false, tasks } }, ...templates],
  };
}
