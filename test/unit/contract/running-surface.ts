import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { cli, spawnCli } from "../journal/cli.ts";
import { objectStore, serveApi } from "../mock-api.ts";
import { ended, limited, OWNERS, podObject, runs, template, waits } from "../rules/objects.ts";
import { keysOf } from "./surface.ts";

/** The parts of the surface that show only while an agent runs. Its node's pods use every name that users write. */

const CONFIG = {
  rules: { InitContainerOOMKilled: { after: "0s" } },
  limits: { nodeWarmup: "0s", endsPerMinute: 1 },
  hold: { enabled: true },
  progress: { interval: "1s" },
};
const DEAD = { init: [ended("prepare", 0, "OOMKilled", limited("32Mi"))], containers: [waits("main")], sandbox: false };
const ARGO = "workflows.argoproj.io";

function clusterObjects() {
  let steps = 1;
  const pod = (uid, shape, owner) => podObject({ ...shape, spec: { nodeName: "n1", ...shape.spec } }, owner, uid);
  const step = (uid, shape) =>
    pod(
      uid,
      { ...shape, annotations: { [`${ARGO}/node-id`]: `owner-${steps++}`, ...shape.annotations } },
      OWNERS.argo("owner-uid"),
    );
  const labelled = (uid, shape) => pod(uid, shape, { labels: { "stepwarden/watch": "true" } });
  const scratch = { volumeMounts: [{ name: "scratch", mountPath: "/scratch" }] };
  const working = (annotations) => ({
    phase: "Running",
    containers: [runs("main", scratch)],
    spec: { volumes: [{ name: "scratch", emptyDir: {} }] },
    annotations: { "stepwarden/progress-file": "/scratch/progress", ...annotations },
  });
  const containerSet = template({ containerSet: { containers: [{ name: "main" }] } });
  const executor = { image: "argoexec:v3.4.0", ...containerSet };
  return {
    nodes: [{ metadata: { name: "n1", creationTimestamp: "2020-01-01T00:00:00Z" } }],
    workflows: [
      { metadata: { name: "owner", namespace: "ci", uid: "owner-uid", creationTimestamp: "2020-01-01T00:00:00Z" } },
    ],
    pods: [
      step("dead", DEAD),
      step("next", DEAD),
      step("moving", working()),
      step("held", { phase: "Running", containers: [runs("wait", executor), runs("main", containerSet)] }),
      labelled("kept", { ...DEAD, annotations: { "stepwarden/keep": "true" } }),
      labelled("counting", working()),
      labelled("stalled", working({ "stepwarden/stall-after": "1s" })),
    ],
  };
}

export async function startAgent(dir) {
  const objects = clusterObjects();
  const store = objectStore(objects);
  const api = await serveApi(dir, store.fetch);
  const writeProgress = (uid, done) => {
    const folder = join(dir, "pods", uid, "volumes/kubernetes.io~empty-dir/scratch");
    mkdirSync(folder, { recursive: true });
    writeFileSync(join(folder, "progress"), `${done}/10000\n`);
  };
  let done = 1;
  const advance = () => {
    for (const uid of ["moving", "counting"]) writeProgress(uid, done++);
  };
  advance();
  writeProgress("stalled", 1);
  const timer = setInterval(advance, 500);
  writeFileSync(join(dir, "config.json"), JSON.stringify(CONFIG));
  const env = { KUBECONFIG: api.kubeconfig, NODE_NAME: "n1" };
  const state = ["--state-dir", join(dir, "state")];
  const flags = ["--kubelet-dir", dir, "--cgroup-dir", dir, "--config", join(dir, "config.json"), ...state];
  const agent = spawnCli(["run", ...flags, "--listen", "127.0.0.1:0"], { env, stderr: "inherit" });
  const started = Promise.withResolvers();
  void (async () => {
    for await (const chunk of agent.stdout) {
      const [, address] = /"listen":"(.+?)"/.exec(Buffer.from(chunk).toString()) ?? [];
      if (address) started.resolve(`http://${address}`);
    }
    started.reject(new Error("the agent has stopped"));
  })();
  const stop = async () => {
    clearInterval(timer);
    agent.kill("SIGKILL");
    await Promise.all([agent.exited, api.stop()]);
  };
  const url = await started.promise;
  const json = async (...args) => {
    const { stdout, stderr } = await cli([...args, "--json"], { env });
    if (!stdout) throw new Error(stderr);
    return JSON.parse(stdout);
  };

  const readers = {
    routes: () =>
      Promise.all(
        ["/metrics", "/healthz", "/readyz"].map(async (path) => `${path} ${(await fetch(url + path)).status}`),
      ),
    metrics: async () => metricNames(await (await fetch(`${url}/metrics`)).text()),
    "finding reasons": async () => (await (await fetch(`${url}/metrics`)).text()).match(/(?<=reason=")\w+/g),
    "names written": () => store.writes.flatMap(namesIn),
    "names obeyed": async () => {
      const { steps } = await json("status", ...state);
      const step = (uid) => steps.find((one) => one.uid === uid);
      const effects = {
        "stepwarden/watch": step("kept"),
        "stepwarden/keep": step("kept")?.decision?.code === "kept",
        "stepwarden/progress-file": step("counting")?.progress,
        "stepwarden/stall-after": step("stalled")?.findings.some(({ reason }) => reason === "ProgressStalled"),
      };
      return Object.keys(effects).filter((name) => effects[name]);
    },
    "explain --json": async () => keysOf(await json("explain", "workflow/owner", "-n", "ci")),
    "stuck --json": async () => keysOf(await json("stuck", "-n", "ci")),
  };
  return { readers, stop };
}

function metricNames(text) {
  const types = [...text.matchAll(/^# TYPE (\w+) (\w+)/gm)].map(([, name, type]) => `${name}: ${type}`);
  const labels = [...text.matchAll(/^(\w+)\{(.*)\}/gm)].flatMap(([, name, pairs]) =>
    [...pairs.matchAll(/(\w+)="/g)].map(([, label]) => `${name}{${label}}`),
  );
  return [...types, ...labels];
}

function namesIn({ resource, body: { metadata = {} } }) {
  const { labels = {}, annotations = {}, finalizers = [] } = metadata;
  const names = [
    ...Object.keys(labels).map((name) => `label ${name}`),
    ...Object.keys(annotations).map((name) => `annotation ${name}`),
    ...finalizers.map((name) => `finalizer ${name}`),
    ...(resource === "workflowtaskresults" && metadata.name ? [`name ${metadata.name}`] : []),
  ];
  return names.map((name) => `${resource} ${name.replace(/\b(dead|next|owner-\d)\b/, "ID")}`);
}
