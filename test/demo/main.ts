// `npm run demo`. With `-- --record` it also renews the recording, and the README's picture of it.
import { stepwarden } from "../harness/agent/agent.ts";
import { Cluster } from "../harness/cluster.ts";
import { whyNoCluster } from "../harness/node/layout.ts";
import { messageOf } from "../harness/process.ts";
import { LiveDemo } from "./live.ts";
import { drawPicture } from "./picture.ts";
import { BUNDLE, readTranscript, TRANSCRIPT } from "./recording.ts";
import { Screen } from "./screen.ts";

const screen = new Screen();
const cluster = new Cluster(`demo-${process.pid}`);
const isRecording = process.argv.includes("--record");

async function replay(obstacle: string): Promise<number> {
  if (isRecording) throw new Error(`nothing can be recorded: ${obstacle}`);
  screen.heading("This machine cannot run the live demo");
  for (const line of obstacle.split("\n")) screen.say(line);
  screen.say(
    "The live demo needs Linux and root. It takes Kubernetes from PATH, or installs it with micromamba and apt.",
  );
  screen.heading("Replaying a recording of the demo instead");
  screen.say("This is what it printed on a real cluster. None of it is happening on this machine.");
  for (const { name, text } of await readTranscript()) {
    screen.print(text);
    if (name) await screen.pause();
  }
  screen.heading("Run the agent's rules over the journal of that recording, here and now");
  screen.command("stepwarden replay test/demo/recording.tar.gz");
  return Bun.spawn([...stepwarden, "replay", BUNDLE], { stdio: ["ignore", "inherit", "inherit"] }).exited;
}

async function main(): Promise<number> {
  const reason = whyNoCluster();
  if (reason) return replay(reason);
  screen.heading("1. Start a real one-node Kubernetes cluster");
  screen.say("It lives in private namespaces and goes when the demo ends. The first run downloads its programs.");
  const failure = await cluster.up().then(() => undefined, messageOf);
  if (failure) return stopping ?? replay(failure);
  screen.say(`Kubernetes ${cluster.version} is up.`);
  const demo = new LiveDemo(cluster, screen);
  await demo.play();
  if (isRecording) {
    await demo.saveBundle(BUNDLE);
    await Bun.write(TRANSCRIPT, `${JSON.stringify(screen.transcript, null, 2)}\n`);
    await drawPicture();
  }
  await cluster.down();
  screen.heading("Done. The cluster is gone.");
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
