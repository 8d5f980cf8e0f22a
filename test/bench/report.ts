import { PaperHistory } from "../harness/paper-history.ts";
import { installHistoryCrds } from "../harness/recorder.ts";
import { inLanes } from "../harness/suite.ts";
import { timeCommand } from "./history.ts";
import { range, type Section } from "./section.ts";

const TEMPLATES = 5000;
const DAYS = 30;
const RUNS_A_DAY = 4;
export const STEPS_A_RUN = 5;
/** The others are copies of these. */
const ORIGINALS = 10;

export async function simulateTemplates() {
  const paper = await new PaperHistory({}, Date.now() - DAYS * 86_400_000).start();
  const everySeconds = 86_400 / RUNS_A_DAY / ORIGINALS;
  for (const n of range(DAYS * RUNS_A_DAY * ORIGINALS)) {
    const noise = Bun.hash.xxHash32(String(n));
    const run = paper.run(`pipeline-${n % ORIGINALS}`, {
      reason: noise % 10 ? undefined : "ContainerFailed",
      steps: STEPS_A_RUN,
    });
    run.record.spec.seconds += noise % 300;
    await paper.store.add(run);
    await paper.pass(everySeconds, everySeconds);
  }
  const originals = paper.all("templaterecords");
  return range(TEMPLATES).map((n) => {
    const { metadata, spec, ...record } = originals[n % ORIGINALS];
    const template = `pipeline-${n}`;
    return { ...record, metadata: { name: template, annotations: metadata.annotations }, spec: { ...spec, template } };
  });
}

export const report: Section = async (t, show) => {
  await installHistoryCrds(t.cluster);
  await inLanes(await simulateTemplates(), 8, (record) => t.api.create(record));
  for (const flags of [[], ["--since", "30d"], ["--json"]]) {
    const value = await timeCommand(t, ["report", ...flags]);
    show({ measure: `${["report", ...flags].join(" ")}, on ${TEMPLATES} templates`, value, unit: "s", target: 2 });
  }
};
