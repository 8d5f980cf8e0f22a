import { BINARY } from "../../scripts/build.ts";
import { type Json, ref, type Scene } from "../harness/index.ts";
import { PaperNode } from "./paper-node.ts";
import { range, type Section } from "./section.ts";

const RUNS = 1000;
const PODS_PER_RUN = 5;
const NAMESPACES = 10;
const TRIES = 5;
/** One run in this many has a pod whose image cannot be pulled. */
const STUCK_EVERY = 5;
const POD_EVENTS = ["Scheduled", "Pulled", "Created", "Started"];

/** Runs the command under a parent that prints what the kernel counted for it. */
const METER = `
  const start = performance.now();
  const { stdout, resourceUsage } = Bun.spawnSync(process.argv.slice(1), { stderr: "inherit" });
  const { unfinished, runs } = JSON.parse(stdout);
  console.log(JSON.stringify({ ms: performance.now() - start, maxRss: resourceUsage.maxRSS, unfinished, held: runs.length }));`;

async function addRun(t: Scene, api: Scene["api"], node: PaperNode, index: number) {
  const workflow = `flow-${index}`;
  const nodes: Record<string, object> = {};
  for (const step of range(PODS_PER_RUN)) {
    const pod = await t.argoPod({ workflow, step: `step-${step}`, spec: { nodeName: node.name } }, api);
    const isStuck = step === 0 && index % STUCK_EVERY === 0;
    const { name, namespace, uid, annotations, creationTimestamp: startedAt } = pod.metadata;
    const status = (state: object) => (container: Json) => ({ name: container.name, image: container.image, state });
    const statuses = {
      phase: isStuck ? "Pending" : "Running",
      initContainerStatuses: pod.spec.initContainers.map(status({ terminated: { exitCode: 0, reason: "Completed" } })),
      containerStatuses: pod.spec.containers.map(
        status(isStuck ? { waiting: { reason: "ImagePullBackOff" } } : { running: { startedAt } }),
      ),
    };
    await api.patch(pod, { status: statuses }, { subresource: "status" });
    const involvedObject = { kind: "Pod", name, namespace, uid };
    const event = (reason: string) => ({
      ...ref("Event", `${name}.${reason.toLowerCase()}`),
      involvedObject,
      reason,
      type: "Normal",
      lastTimestamp: startedAt,
    });
    await Promise.all(POD_EVENTS.map((reason) => api.create(event(reason))));
    const id = annotations["workflows.argoproj.io/node-id"];
    nodes[id] = {
      id,
      name: `${workflow}.step-${step}`,
      displayName: `step-${step}`,
      type: "Pod",
      phase: statuses.phase,
      startedAt,
    };
  }
  await api.patch(ref("Workflow", workflow), { status: { phase: "Running", nodes } });
}

/** `stepwarden stuck -A` on real API objects that have no containers. */
export const stuck: Section = async (t, show) => {
  const node = await new PaperNode(t, "paper-stuck").create();
  await addRun(t, t.api, node, 0);
  await Promise.all(
    range(NAMESPACES).map(async (first) => {
      const api = await t.addNamespace(`${t.namespace}-${first}`);
      for (let index = first + 1; index < RUNS; index += NAMESPACES) await addRun(t, api, node, index);
    }),
  );
  const samples = [];
  for (const _ of range(TRIES)) {
    const sample = JSON.parse(await t.node.run([process.execPath, "-e", METER, BINARY, "stuck", "-A", "--json"]));
    if (sample.unfinished !== RUNS || sample.held !== RUNS / STUCK_EVERY)
      throw new Error(`stuck miscounts: ${JSON.stringify(sample)}`);
    samples.push(sample);
  }
  const what = `stuck -A, ${RUNS} runs and ${RUNS * PODS_PER_RUN} pods`;
  show({
    measure: `${what}, slowest of ${TRIES}`,
    value: Math.max(...samples.map(({ ms }) => ms)) / 1000,
    unit: "s",
    target: 5,
  });
  show({
    measure: `${what}, peak memory`,
    value: Math.max(...samples.map(({ maxRss }) => maxRss)) / 2 ** 20,
    unit: "MiB",
    target: 200,
  });
};
