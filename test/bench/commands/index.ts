import { existsSync } from "node:fs";
import { join, resolve } from "node:path";
import { BINARY } from "../../../scripts/build.ts";
import { eventually, ref, run, type Scene } from "../../harness/index.ts";
import { recordOf, startRecorder } from "../../harness/recorder.ts";
import { IDLE, shell } from "../../interop/argo/workflows.ts";
import { startArgoPeer } from "../argo-peer.ts";
import { percentile } from "../figures.ts";
import { PATIENCE, range, type Section } from "../section.ts";
import { SEED_MARK } from "./copy-objects.ts";
import type { Plan, Samples } from "./meter.ts";

const STOCK = "stock commands";
const [SMALL, LARGE] = [1000, 10_000];
const PODS_PER_RUN = 5;

async function meter(t: Scene, contenders: Plan["contenders"], rounds: number, more: Partial<Plan> = {}) {
  const plan: Plan = { contenders, rounds, delayMs: 0, warmsUp: true, dir: t.dir, ...more };
  const samples: Samples = JSON.parse(
    await t.node.run([process.execPath, join(import.meta.dir, "meter.ts"), JSON.stringify(plan)]),
  );
  const median = (name: string, figure: "ms" | "maxRss") =>
    percentile(
      samples[name].map((sample) => sample[figure]),
      50,
    );
  return (name: string) => ({ seconds: median(name, "ms") / 1000, mebibytes: median(name, "maxRss") / 2 ** 20 });
}

async function startPeer(t: Scene) {
  const peer = await startArgoPeer(t, ({ dir }) => existsSync(join(dir, "argo")));
  if (!peer) console.log("  no release in ARGO_DIST has the argo command, so there is nothing to stand beside");
  return peer && { ...peer, argo: join(peer.release.dir, "argo") };
}

async function installWithNpm(t: Scene): Promise<string> {
  const quiet = ["--prefer-offline", "--no-audit", "--no-fund", "--loglevel=error"];
  const root = resolve(import.meta.dir, "../../..");
  const file = await run(["npm", "pack", `--pack-destination=${t.dir}`, ...quiet], { cwd: root });
  await run(["npm", "install", "--global", `--prefix=${t.dir}`, join(t.dir, file.trim()), ...quiet], { cwd: t.dir });
  return join(t.dir, "bin/stepwarden");
}

/** `explain` on a real Workflow that has failed after a good run, with history on. */
export const explain: Section = async (t, show) => {
  const peer = await startPeer(t);
  if (!peer) return;
  const programs = { compiled: BINARY, "from npm": await installWithNpm(t) };
  const recorder = await startRecorder(t.cluster, t.namespace, {}, { program: [BINARY] });
  t.defer(() => recorder.kill("SIGKILL"));
  let name = "";
  for (const script of ["true", "seq 300; echo no such table; exit 3"]) {
    const steps = ["extract", "load"].map((step) => [{ name: step, template: step }]);
    const templates = [
      { name: "main", steps },
      { name: "extract", container: shell("true") },
      { name: "load", container: shell(script) },
    ];
    const metadata = { generateName: "etl-" };
    ({ name } = (
      await t.api.create({ ...ref("Workflow"), metadata, spec: { entrypoint: "main", templates } })
    ).metadata);
    await recordOf(t.api, name, 1, PATIENCE);
  }
  const pod = (await t.api.list("Pod", { fieldSelector: "status.phase=Failed" }))[0].metadata.name;
  const here = (...command: string[]) => [...command, "-n", t.namespace];
  const stock = [here(peer.argo, "get", name), here("kubectl", "describe", "pod", pod), here("kubectl", "logs", pod)];
  const says = "no such table";
  const contenders = Object.fromEntries([
    [STOCK, { commands: stock, says }],
    ...Object.entries(programs).map(([how, program]) => [how, { commands: [here(program, "explain", name)], says }]),
  ]);
  for (const delayMs of [0, 50]) {
    const median = await meter(t, contenders, 15, { delayMs });
    const { seconds: value } = median(STOCK);
    for (const how of Object.keys(programs)) {
      const measure = `explain, ${how}, ${delayMs} ms a round trip, median of 15`;
      show({ measure, value: median(how).seconds, unit: "s", target: value / 2, peer: { name: STOCK, value } });
    }
  }
  const others = [
    ...[
      ["explain", name, "--time"],
      ["explain", name, "--html=-"],
      ["logs", name],
    ],
    ...[["runs"], ["stuck"], ["usage"], ["report"]],
  ];
  for (const args of others) {
    const each = Object.entries(programs).map(([how, program]) => [
      how,
      { commands: [here(program, ...args)], says: "" },
    ]);
    const median = await meter(t, Object.fromEntries(each), 5);
    const measure = `${args.filter((word) => word !== name).join(" ")}, from npm, median of 5`;
    show({
      measure,
      value: median("from npm").seconds,
      unit: "s",
      peer: { name: "compiled", value: median("compiled").seconds },
    });
  }
};

/** Copies of five real Workflows that run, of which one has an image that cannot be pulled. */
export const wholeCluster: Section = async (t, show) => {
  const peer = await startPeer(t);
  if (!peer) return;
  for (const kind of range(5)) {
    const tasks = range(PODS_PER_RUN).map((step) => ({ name: `step-${step}`, template: kind + step ? "work" : "bad" }));
    const templates = [
      { name: "main", dag: { tasks } },
      { name: "work", container: shell(IDLE) },
      { name: "bad", container: shell(IDLE, { image: "test.invalid/missing:1", imagePullPolicy: "Never" }) },
    ];
    await t.api.create({ ...ref("Workflow", `flow-${kind}-${SEED_MARK}`), spec: { entrypoint: "main", templates } });
  }
  const countRunning = (workflows) =>
    workflows
      .flatMap(({ status }) => Object.values(status?.nodes ?? {}))
      .filter(({ type, phase }) => type === "Pod" && phase === "Running").length;
  await eventually(async () => countRunning(await t.api.list("Workflow")) === 5 * PODS_PER_RUN - 1, PATIENCE);
  // They would act on the copies.
  await peer.controller.child.kill("SIGKILL");
  for (const daemon of ["kubelet", "scheduler", "controller-manager"] as const) await t.cluster.stop(daemon);

  const copy = (resources: string[], from: number, to: number) =>
    t.node.run([
      process.execPath,
      join(import.meta.dir, "copy-objects.ts"),
      JSON.stringify({ namespace: t.namespace, resources, from, to }),
    ]);
  const grow = async (from: number, runs: number) => {
    await copy(["argoproj.io/workflows", "pods"], from / 5 || 1, runs / 5);
    // A list waits until the API server's cache has caught up.
    for (const kind of ["Workflow", "Pod"])
      await eventually(() => t.api.list(kind, { fieldSelector: "metadata.name=none" }), PATIENCE);
  };
  const stock = {
    commands: [
      [peer.argo, "list", "-A"],
      ["kubectl", "get", "pods", "-A"],
    ],
    says: "ErrImageNeverPull",
  };
  const ours = (command: string, says: string) => [command, { commands: [[BINARY, command, "-A", "--json"]], says }];
  const compare = async (runs: number, what: string, commands: string[], known?) => {
    const says = { stuck: `"unfinished": ${runs},`, runs: "flow-", usage: "" };
    const contenders = [...(known ? [] : [[STOCK, stock]]), ...commands.map((command) => ours(command, says[command]))];
    const median = await meter(t, Object.fromEntries(contenders), 1, { warmsUp: runs === SMALL });
    const [stuck, peers] = [median("stuck"), known ?? median(STOCK)];
    const measure = `stuck -A, ${runs} runs and ${runs * PODS_PER_RUN} pods, ${what}`;
    show({
      measure,
      value: stuck.seconds,
      unit: "s",
      target: peers.seconds,
      peer: { name: STOCK, value: peers.seconds },
    });
    show({
      measure: "  peak memory",
      value: stuck.mebibytes,
      unit: "MiB",
      target: 256,
      peer: { name: STOCK, value: peers.mebibytes },
    });
    return median;
  };
  const commands = ["stuck", "runs", "usage"];
  await grow(0, SMALL);
  const small = await compare(SMALL, "Events expired", commands);
  await grow(SMALL, LARGE);
  const large = await compare(LARGE, "Events expired", commands);
  for (const command of commands)
    for (const [figure, unit] of [
      ["seconds", "s"],
      ["mebibytes", "MiB"],
    ]) {
      const value = small(command)[figure];
      show({
        measure: `${command} -A on ${LARGE} runs`,
        value: large(command)[figure],
        unit,
        target: 10 * value,
        peer: { name: `on ${SMALL}`, value },
      });
    }
  await copy(["events"], 1, LARGE / 5);
  // The stock commands read no Events, so they are not timed again.
  await compare(LARGE, "every Event", ["stuck"], large(STOCK));
};
