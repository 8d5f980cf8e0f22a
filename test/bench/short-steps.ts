import { nodeName } from "../harness/index.ts";
import { inLanes } from "../harness/suite.ts";
import { launch, PATIENCE, range, type Section } from "./section.ts";

const STEPS = 100;
const SCRAPE_MS = 15_000;
const MiB = 2 ** 20;
const WORKING_SET = /^container_memory_working_set_bytes\{container="main",.*?pod="([^"]+)".*?\} (\S+)/gm;

/** Steps that hold 50 to 200 MiB for 1 to 10 s, measured by the agent and by the kubelet's cAdvisor. */
export const shortSteps: Section = async (t, show) => {
  const { agent } = await launch(t);
  const scraped = new Map<string, number>();
  const scrapes: Promise<void>[] = [];
  const scrape = async () => {
    const text = await t.api.request("GET", `/api/v1/nodes/${nodeName}/proxy/metrics/cadvisor`);
    for (const [, pod, bytes] of text.matchAll(WORKING_SET))
      scraped.set(pod, Math.max(scraped.get(pod) ?? 0, Number(bytes)));
  };
  const timer = setInterval(() => scrapes.push(scrape()), SCRAPE_MS);
  t.defer(() => clearInterval(timer));

  const startedAt = Date.now();
  const steps: { name: string; bytes: number; measured: number }[] = [];
  await inLanes(range(STEPS), 6, async (index) => {
    const [mib, seconds] = [50 + 25 * (index % 7), 1 + (index % 10)];
    const pod = await t.argoPod({ step: `s${index}`, script: `dd if=/dev/zero bs=${mib}M count=1 | sleep ${seconds}` });
    await t.waitForPhase(pod, "Succeeded", PATIENCE);
    steps.push({ name: pod.metadata.name, bytes: mib * MiB, measured: (await t.usageOf(pod)).peakBytes });
  });
  await Bun.sleep(5000);
  clearInterval(timer);
  await Promise.all(scrapes);

  const misses = (peakOf) => steps.filter((step) => !(Math.abs(peakOf(step) / step.bytes - 1) <= 0.1)).length;
  const unit = `of ${STEPS}`;
  show({
    measure: "Short steps whose peak is not within 10%",
    value: misses(({ measured }) => measured),
    unit,
    target: 0,
  });
  show({ measure: "  by cAdvisor, scraped every 15 s", value: misses(({ name }) => scraped.get(name)), unit });
  show({
    measure: "  with no sample of cAdvisor's at all",
    value: steps.filter(({ name }) => !scraped.has(name)).length,
    unit,
  });
  const calls = agent.calls().filter(({ time }) => Date.parse(time) >= startedAt);
  show({ measure: "API calls for each healthy step", value: calls.length / STEPS, unit: "calls", target: 2 });
};
