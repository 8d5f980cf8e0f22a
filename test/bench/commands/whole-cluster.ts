import { join } from "node:path";
import { eventually, ref } from "../../harness/index.ts";
import { IDLE, shell } from "../../interop/argo/workflows.ts";
import { PATIENCE, range, type Section } from "../section.ts";
import { SEED_MARK } from "./copy-objects.ts";
import { compareTenfold, installPrograms, meter, STOCK, startPeer } from "./timing.ts";

const [SMALL, LARGE] = [1000, 10_000];
const PODS_PER_RUN = 5;

/** Copies of five real Workflows that run, of which one has an image that cannot be pulled. It times what npm installs. */
export const wholeCluster: Section = async (t, show) => {
  const peer = await startPeer(t);
  if (!peer) return;
  const { "from npm": program } = await installPrograms(t);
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
  const ours = (command: string, says: string) => [command, { commands: [[program, command, "-A", "--json"]], says }];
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
    compareTenfold(`${command} -A on ${LARGE} runs`, SMALL, small(command), large(command)).forEach(show);
  await copy(["events"], 1, LARGE / 5);
  // The stock commands read no Events, so they are not timed again.
  await compare(LARGE, "every Event", ["stuck"], large(STOCK));
};
