import { mkdir } from "node:fs/promises";
import { dirname, join, resolve } from "node:path";
import { build } from "../../scripts/build.ts";
import { buildImage } from "../../scripts/image.ts";
import type { Json } from "../harness/api.ts";
import type { Cluster } from "../harness/cluster.ts";
import { emptyRegistry } from "../harness/explainer.ts";
import { recordOf } from "../harness/recorder.ts";
import { Scene } from "../harness/scene.ts";
import { eventually } from "../harness/wait.ts";
import { follow } from "./follow.ts";
import { COLUMNS } from "./recording.ts";
import { loseFirstPod, overnight, type Run, troubled, working } from "./runs.ts";
import type { Screen } from "./screen.ts";

const chart = resolve(import.meta.dir, "../../deploy/chart");
const PAGE = "dist/demo.html";
const config = {
  rules: { MemoryNearLimit: { action: "raise" }, SandboxLost: { after: "15s" } },
  history: { logs: true },
  // The host may have only just booted.
  limits: { nodeWarmup: "0s" },
};

/** The demo on a running cluster. It throws if anything turns out otherwise than it says. */
export class LiveDemo {
  private readonly t: Scene;

  constructor(
    cluster: Cluster,
    private readonly screen: Screen,
  ) {
    this.t = new Scene(cluster, "ci", true);
  }

  async play(): Promise<void> {
    await this.t.open();
    await this.everydayTrouble();
    await this.install();
    await this.watchSteps();
    this.screen.heading("5. Ask what happened, and what to request next time");
    for (const name of ["index", "twin", "backup"]) await this.show(`stepwarden explain ${name} -n ci`);
    await this.show("stepwarden usage train -n ci");
    await this.show("stepwarden usage -n ci");
    await this.nextMorning();
  }

  async saveBundle(path: string): Promise<void> {
    await this.t.node.run([
      "sh",
      "-c",
      'kubectl exec -n stepwarden ds/stepwarden -- stepwarden bundle -o - >"$0"',
      path,
    ]);
  }

  /** On the node's PATH. */
  private get binary(): string {
    return join(this.t.cluster.dir, "bin/stepwarden");
  }

  private async everydayTrouble(): Promise<void> {
    const { t, screen } = this;
    screen.heading("2. Ask about everyday trouble, with no agent installed");
    screen.say("The runs are Jobs, since this cluster has no Argo or Tekton controller.");
    const registry = await emptyRegistry(t.node, t.dir);
    const jobs = await this.launch(troubled(registry.host));
    await build(this.binary);
    await t.api.waitFor(jobs.migrate, ({ status }) => status.failed);
    await t.waitForEvent(await t.podOf(jobs.report), "FailedMount", { component: "kubelet" });
    const isStuck = ({ verdict }: Json): boolean => verdict === "stuck";
    const survey = async (): Promise<Json> => JSON.parse(await t.node.run([this.binary, "stuck", "-A", "--json"]));
    await eventually(async () => (await survey()).runs.filter(isStuck).length === 3, { what: "three stuck runs" });
    await this.show("stepwarden stuck -n ci");
    for (const name of ["deploy", "migrate"]) await this.show(`stepwarden explain ${name} -n ci`);
    await Promise.all(Object.values(jobs).map((job) => t.api.delete(job)));
    await registry.stop();
  }

  private async install(): Promise<void> {
    const { t, screen } = this;
    screen.heading("3. Install the agent");
    screen.say(
      "The values switch on memory raises and kept logs, and cut the wait before a dead pod is ended from 1m to 15s.",
    );
    const image = join(t.dir, "image.tar");
    await buildImage(this.binary, image);
    await t.cluster.loadImage(image);
    screen.command("helm install stepwarden deploy/chart -n stepwarden --create-namespace -f values.yaml");
    const helm = ["helm", "install", "stepwarden", chart, "-n", "stepwarden", "--create-namespace", "-f", "-"];
    await t.node.run(helm, { input: JSON.stringify({ config, readinessProbe: { periodSeconds: 1 } }) });
    const api = t.api.in("stepwarden");
    const pod = await eventually(
      async () => (await api.list("Pod", { labelSelector: "app.kubernetes.io/component=agent" }))[0],
      { what: "the agent's pod" },
    );
    await api.waitFor(pod, ({ status }) => status.containerStatuses?.[0].ready, { what: "the agent to be ready" });
  }

  private async watchSteps(): Promise<void> {
    const { t, screen } = this;
    screen.heading("4. Watch four steps: their progress, and the agent's Events");
    const jobs = await this.launch(working);
    screen.gap();
    await Promise.all([loseFirstPod(t, jobs.backup), follow(t, Object.keys(jobs), screen)]);
    for (const [name, job] of Object.entries(jobs)) {
      const { status } = await t.api.waitFor(job, ({ status }) => status.succeeded || status.failed);
      if (Boolean(status.failed) !== (name === "twin"))
        throw new Error(`${name} ${status.failed ? "failed" : "was not killed"}`);
      await t.usageOf(await t.podOf(job));
    }
  }

  private async nextMorning(): Promise<void> {
    const { t, screen } = this;
    screen.heading("6. Ask again the next morning, when the Jobs and their pods are gone");
    screen.say("One more Job fails in the night, and deletes itself at once.");
    await this.launch([overnight]);
    for (const { name } of [...working, overnight]) await recordOf(t.api, name);
    await t.node.run(["kubectl", "delete", "jobs,events", "--all", "--cascade=foreground", "-n", "ci"]);
    await eventually(async () => (await t.api.list("Pod")).length === 0, { what: "the pods to go" });
    await this.show("kubectl get jobs,pods -n ci", "No resources");
    await this.show("stepwarden runs -n ci", "ContainerOOMKilled");
    await this.show(`stepwarden explain ${overnight.name} -n ci`, "connection refused");
    await mkdir(dirname(PAGE), { recursive: true });
    await this.show(`stepwarden explain twin -n ci --html ${PAGE}`);
    if (!(await Bun.file(PAGE).text()).includes("was OOM-killed")) throw new Error(`${PAGE} lacks the OOM kill`);
    screen.say("Open that file in a browser.");
  }

  private async launch(runs: Run[]): Promise<Record<string, Json>> {
    for (const { name, about } of runs) this.screen.item(name, about);
    return Object.fromEntries(await Promise.all(runs.map(async (run) => [run.name, await this.t.job(run)])));
  }

  /** Runs the command in a terminal of its own, so that it prints what a user would see. */
  private async show(command: string, says: string = ""): Promise<void> {
    const chunks: Buffer[] = [];
    const closed = Promise.withResolvers<void>();
    const child = Bun.spawn(this.t.node.command(command.split(" ")), {
      terminal: { cols: COLUMNS, data: (_, bytes) => chunks.push(Buffer.from(bytes)), exit: () => closed.resolve() },
    });
    const [code] = await Promise.all([child.exited, closed.promise]);
    this.screen.command(command, Buffer.concat(chunks).toString().replaceAll("\r\n", "\n"));
    if (code !== 0) throw new Error(`${command} exited ${code}`);
    if (!Buffer.concat(chunks).includes(says)) throw new Error(`${command} does not say "${says}"`);
    await this.screen.pause();
  }
}
