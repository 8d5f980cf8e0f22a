import type { ContainerSnapshot } from "../../../proto/snapshot.ts";
import { SECOND } from "../../base/clock.ts";
import { plural } from "../../base/text.ts";
import { readerFor } from "../../engines/readers.ts";
import type { Api } from "../../kube/api.ts";
import { findLatestOutput, type LatestOutput } from "../../model/log/latest-output.ts";
import { isRunning, withRole } from "../../model/pod.ts";
import { hasEnded, type RunPod } from "../../model/run.ts";
import type { Judgement } from "../../runs/verdict.ts";
import type { IndexFiller } from "../index-filler.ts";
import { type LogSource, readLogText } from "../log-tail.ts";

const MOST_PODS = 20;
/** Of a pod whose main containers run side by side, or wait for their turn. */
const MOST_CONTAINERS = 3;
/** Enough to see an outer bar behind the updates of an inner one. */
const LINES = 500;
/** The answer is whole without these logs, so a node that is down must not hold it up for long. */
const OPTIONS = { timestamps: true, timeoutMs: 2 * SECOND };

/** Reads what each running step has logged last. Resolves to one warning at most. */
export async function fillLatestOutput({ cluster, index }: IndexFiller, judgement: Judgement): Promise<string[]> {
  const noise = readerFor(judgement.evidence.id.kind)?.logNoise;
  const problems = new Map<RunPod, string>();
  const read = async (pod: RunPod, { name: container }: ContainerSnapshot): Promise<LatestOutput[]> => {
    const source = { namespace: pod.snapshot.namespace, pod: pod.snapshot.name, container };
    const { output, problem } = await readLatestOutput(cluster.api, source, LINES, noise);
    if (problem) problems.set(pod, problem);
    return output ? [output] : [];
  };
  const active = judgement.steps.filter(
    ({ step, pod }) => !step.isDaemon && !step.passedOn && pod && atWork(pod).length,
  );
  const pods = active
    .toSorted((a, b) => Number(!a.cause && a.findings.length === 0) - Number(!b.cause && b.findings.length === 0))
    .flatMap((step) => (step.pod && !hasEnded(step) ? step.pod : []))
    .slice(0, MOST_PODS);
  await Promise.all(
    pods.map(async (pod) => {
      const outputs = (await Promise.all(atWork(pod).map((container) => read(pod, container)))).flat();
      const [latest] = outputs.sort((a, b) => (b.writtenMs ?? 0) - (a.writtenMs ?? 0));
      if (latest) index.addOutput(pod, latest);
    }),
  );
  const [problem] = pods.flatMap((pod) => problems.get(pod) ?? []);
  return problem ? [`the last line of ${plural(problems.size, "running step")} cannot be read: ${problem}`] : [];
}

export async function readLatestOutput(
  api: Pick<Api, "send">,
  source: LogSource,
  lines: number,
  noise?: RegExp,
): Promise<{ output?: LatestOutput; problem?: string }> {
  const { text = "", problem } = await readLogText(api, source, lines, OPTIONS);
  if (problem) return { problem };
  const output = findLatestOutput(source.container, text, noise);
  if (!output.isOpen) return { output };
  // The kubelet stamps a line with the time of its first part, and counts each part as a line.
  const { text: lastPart = "" } = await readLogText(api, source, 1, OPTIONS);
  return { output: { ...output, writtenMs: findLatestOutput(source.container, lastPart).writtenMs } };
}

function atWork({ snapshot }: RunPod): ContainerSnapshot[] {
  const running = [...withRole(snapshot, "init"), ...withRole(snapshot, "main")].filter(isRunning);
  return running.slice(0, MOST_CONTAINERS);
}
