// `npm run demo`. With `-- --record` it also renews the recording that machines without a cluster replay.
import { join, resolve } from "node:path";
import { stepwarden } from "../harness/agent/agent.ts";
import { loadAgentImage } from "../harness/agent/image.ts";
import { Cluster } from "../harness/cluster.ts";
import { whyNoCluster } from "../harness/node/layout.ts";
import { messageOf } from "../harness/process.ts";
import { Scene } from "../harness/scene.ts";
import { eventually } from "../harness/wait.ts";
import { follow } from "./follow.ts";
import { Screen } from "./screen.ts";
import { launch } from "./steps.ts";

const recording = join(import.meta.dir, "recording.tar.gz");
const chart = resolve(import.meta.dir, "../../deploy/chart");
const inAgentPod = ["kubectl", "exec", "-n", "stepwarden", "daemonset/stepwarden", "--", "stepwarden"];
const screen = new Screen();
const cluster = new Cluster(`demo-${process.pid}`);

function replay(obstacle: string): Promise<number> {
  screen.heading("This machine cannot run the live demo");
  for (const line of obstacle.split("\n")) screen.say(line);
  screen.say(
    "The live demo needs Linux and root. It takes Kubernetes from PATH, or installs it with micromamba and apt.",
  );
  screen.heading("Replaying a recording of the demo instead");
  screen.say("The agent's real rules run now, over what it saw then. Nothing below is happening on this machine.");
  screen.command("stepwarden replay test/demo/recording.tar.gz");
  return Bun.spawn([...stepwarden, "replay", recording], { stdio: ["ignore", "inherit", "inherit"] }).exited;
}

async function install(): Promise<void> {
  screen.heading("2. Build the agent and install its chart");
  await loadAgentImage(cluster);
  screen.command("helm install stepwarden deploy/chart -n stepwarden --create-namespace");
  await cluster.node.run(["helm", "install", "stepwarden", chart, "-n", "stepwarden", "--create-namespace"]);
  const api = cluster.api.in("stepwarden");
  const pod = await eventually(async () => (await api.list("Pod"))[0], { what: "the agent's pod" });
  await api.waitFor(pod, ({ status }) => status.containerStatuses?.[0].ready, { what: "the agent to be ready" });
  screen.say(`The agent runs as the pod ${pod.metadata.name}, unprivileged and with its default rules.`);
}

async function investigate(t: Scene): Promise<void> {
  screen.heading("5. Ask why, after the pod is gone");
  screen.command("stepwarden explain etl -n demo");
  await screen.relay(t.node.command([...stepwarden, "explain", "etl", "-n", t.namespace]));
  screen.command("kubectl exec -n stepwarden daemonset/stepwarden -- stepwarden timeline --workflow etl");
  screen.quote(await t.node.run([...inAgentPod, "timeline", "--workflow", "etl"]));
}

async function live(): Promise<void> {
  await install();
  const t = await new Scene(cluster, "demo", true).open();
  screen.heading("3. Launch four steps");
  screen.say(
    "The pods, the kubelet and the faults are real. The Argo pods are shaped as Argo's controller makes them; that controller is not running.",
  );
  const steps = await launch(t);
  for (const { name, plot } of steps) screen.item(name, plot);
  screen.heading("4. Watch what the agent reports to the API");
  await follow(t, steps, screen);
  await investigate(t);
  if (!process.argv.includes("--record")) return;
  await t.node.run(["sh", "-c", '"$@" >"$0"', recording, ...inAgentPod, "bundle", "-o", "-"]);
}

async function main(): Promise<number> {
  const reason = whyNoCluster();
  if (reason) return replay(reason);
  screen.heading("1. Start a real one-node Kubernetes cluster");
  screen.say("It lives in private namespaces and goes when the demo ends. The first run downloads its programs.");
  const failure = await cluster.up().then(() => undefined, messageOf);
  if (failure) return stopping ?? replay(failure);
  screen.say(`Kubernetes ${cluster.version} is up.`);
  await live();
  await cluster.down();
  screen.heading("Done");
  screen.say(
    "The agent named each fault, evicted the two dead pods and left the healthy work alone. The cluster is gone.",
  );
  return 0;
}

let stopping: Promise<never> | undefined;
function stop(code: number, message: string): Promise<never> {
  const leave = async (): Promise<never> => {
    console.error(`\n${message}`);
    if (!whyNoCluster()) await cluster.down();
    process.exit(code);
  };
  stopping ??= leave();
  return stopping;
}

for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => stop(130, "Stopping the cluster."));
process.exit(await main().catch((error) => stop(1, `The demo failed: ${messageOf(error)}`)));
